"""Patch matching, which keeps only each query's best cosine so far, always in float32.

Cells are (views, height, width / 2, channels): the sum of the 2x2 pixels that start at each row. The tables
are those of `Candidates`. A program takes up to 32 cells of one row of one tile.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ssrt.engines.triton.kernels.common import (
    Block,
    Index,
    Pointer,
    block_for,
    dot,
    inlined,
    inverse_length,
    launch,
    read,
)

QUERIES = tl.constexpr(32)
KEYS = tl.constexpr(64)


@inlined
def _mirrored(place: Block, length: Index) -> Block:
    return length - 1 - tl.abs(length - 1 - tl.abs(place))


@inlined
def _cells(
    tap: Index,
    shift: Block,
    column: Block,
    exists: Block,
    height: Index,
    width: Index,
    CHANNELS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> Any:
    """Return the offsets and the mask of one row of patches around this program's, in padded `column`s."""
    view = tl.program_id(0) // (height // 2)
    row = tl.program_id(0) % (height // 2)
    y = ((2 * _mirrored(row + tap // 3 - 1, height // 2) + shift) % height + height) % height
    cell = (view.to(tl.int64) * height + y) * width + _mirrored(column - 1, width)
    channel = tl.arange(0, BLOCK)[None, :]
    return cell[:, None] * CHANNELS + channel, exists[:, None] & (channel < CHANNELS)


@inlined
def _patch_parts(
    tap: Index,
    x: Block,
    exists: Block,
    entry: Block,
    known: Block,
    shifts: Pointer,
    columns: Pointer,
    height: Index,
    width: Index,
    CHANNELS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> Any:
    """Return one of the nine cells of the patches of queries `x`, and of candidates `entry`."""
    own, own_mask = _cells(tap, x * 0, x + tap % 3, exists, height, width, CHANNELS, BLOCK)
    shift = tl.load(shifts + entry + tap % 3, known, 0)
    column = tl.load(columns + entry + tap % 3, known, 0)
    other, other_mask = _cells(tap, shift, column, known, height, width, CHANNELS, BLOCK)
    return own, own_mask, other, other_mask


@triton.jit
def _forward(
    own: Pointer,
    other: Pointer,
    shifts: Pointer,
    columns: Pointer,
    starts: Pointer,
    scores: Pointer,
    winners: Pointer,
    height: Index,
    width: Index,
    runs: Index,
    span: Index,
    tile_height: Index,
    tile_width: Index,
    CHANNELS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    tile = tl.program_id(1)
    within = tl.program_id(2) * QUERIES + tl.arange(0, QUERIES)
    x = tile * tile_width + within
    exists = (within < tile_width) & (x < width)
    starts += (tl.program_id(0) % (height // 2) // tile_height * tl.num_programs(1) + tile) * runs
    best = tl.full((QUERIES,), -2.0, tl.float32)
    winner = tl.zeros((QUERIES,), tl.int32)
    first = 0
    while first < runs * span:
        number = first + tl.arange(0, KEYS)
        known = number < runs * span
        entry = tl.load(starts + number // span, known, 0) + number % span
        products = tl.zeros((QUERIES, KEYS), tl.float32)
        q_squares = tl.zeros((QUERIES,), tl.float32)
        k_squares = tl.zeros((KEYS,), tl.float32)
        for tap in range(9):
            a, a_mask, b, b_mask = _patch_parts(
                tap, x, exists, entry, known, shifts, columns, height, width, CHANNELS, BLOCK
            )
            q, k = read(own + a, a_mask), read(other + b, b_mask)
            products += dot(q, tl.trans(k), tl.float32)
            q_squares += tl.sum(q * q, 1)
            k_squares += tl.sum(k * k, 1)
        cosines = products * inverse_length(q_squares)[:, None] * inverse_length(k_squares)[None, :]
        highest, place = tl.max(tl.where(known[None, :], cosines, -2.0), 1, return_indices=True)
        winner = tl.where(highest > best, first + place, winner)
        best = tl.maximum(best, highest)
        first += KEYS
    at = tl.program_id(0).to(tl.int64) * width + x
    tl.store(scores + at, best, exists)
    tl.store(winners + at, tl.load(starts + winner // span, exists, 0) + winner % span, exists)


@triton.jit
def _backward(
    own: Pointer,
    other: Pointer,
    shifts: Pointer,
    columns: Pointer,
    scores: Pointer,
    winners: Pointer,
    d_scores: Pointer,
    d_own: Pointer,
    d_other: Pointer,
    height: Index,
    width: Index,
    CHANNELS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    x = tl.program_id(1) * QUERIES + tl.arange(0, QUERIES)
    at = tl.program_id(0).to(tl.int64) * width + x
    exists = x < width
    entry = tl.load(winners + at, exists, 0)
    score = read(scores + at, exists)[:, None]
    d = read(d_scores + at, exists)[:, None]
    q_squares = tl.zeros((QUERIES,), tl.float32)
    k_squares = tl.zeros((QUERIES,), tl.float32)
    for tap in range(9):
        a, mask, b, _ = _patch_parts(
            tap, x, exists, entry, exists, shifts, columns, height, width, CHANNELS, BLOCK
        )
        q, k = read(own + a, mask), read(other + b, mask)
        q_squares += tl.sum(q * q, 1)
        k_squares += tl.sum(k * k, 1)
    q_inverse = inverse_length(q_squares)[:, None]
    k_inverse = inverse_length(k_squares)[:, None]
    for tap in range(9):
        a, mask, b, _ = _patch_parts(
            tap, x, exists, entry, exists, shifts, columns, height, width, CHANNELS, BLOCK
        )
        q, k = read(own + a, mask) * q_inverse, read(other + b, mask) * k_inverse
        tl.atomic_add(d_own + a, d * (k - score * q) * q_inverse, mask, sem="relaxed")
        tl.atomic_add(d_other + b, d * (q - score * k) * k_inverse, mask, sem="relaxed")


def _run(kernel: Any, grid: tuple[int, ...], tensors: tuple[Tensor, ...], *sizes: int) -> None:
    views, height, width, channels = tensors[0].shape
    settings = {"CHANNELS": channels, "BLOCK": block_for(channels), "num_stages": 1}
    dense = (each.contiguous() for each in tensors)
    launch(kernel, (views * height // 2, *grid), *dense, height, width, *sizes, **settings)


def _results(own: Tensor, *_: object) -> tuple[Tensor, Tensor]:
    shape = own.shape[0], own.shape[1] // 2, own.shape[2]
    return own.new_empty(shape), own.new_empty(shape, dtype=torch.int32)


@torch.library.custom_op("ssrt::match", mutates_args=())
def match(
    own: Tensor,
    other: Tensor,
    shifts: Tensor,
    columns: Tensor,
    starts: Tensor,
    span: int,
    tile_height: int,
    tile_width: int,
) -> tuple[Tensor, Tensor]:
    """For each of (views, rows, columns) cells: its highest cosine, and the candidate that has it."""
    results = _results(own)
    _, across, runs = starts.shape
    grid = (across, triton.cdiv(tile_width, QUERIES.value))
    tensors = (own, other, shifts, columns, starts, *results)
    _run(_forward, grid, tensors, runs, span, tile_height, tile_width)
    return results


@torch.library.custom_op("ssrt::match_backward", mutates_args=())
def _gradients(
    own: Tensor,
    other: Tensor,
    shifts: Tensor,
    columns: Tensor,
    scores: Tensor,
    winners: Tensor,
    d_scores: Tensor,
) -> tuple[Tensor, Tensor]:
    results = own.new_zeros(own.shape), own.new_zeros(own.shape)
    grid = (triton.cdiv(own.shape[2], QUERIES.value),)
    _run(_backward, grid, (own, other, shifts, columns, scores, winners, d_scores, *results))
    return results


def _keep(ctx: Any, inputs: tuple[Any, ...], output: tuple[Tensor, ...]) -> None:
    ctx.save_for_backward(*inputs[:4], *output)


match.register_fake(_results)
match.register_autograd(
    lambda ctx, d, _: (*_gradients(*ctx.saved_tensors, d), *[None] * 6), setup_context=_keep
)
_gradients.register_fake(lambda *inputs: tuple(each.new_empty(each.shape) for each in inputs[:2]))
