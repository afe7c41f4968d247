"""Neighbourhood attention with its bias table.

A program takes one head of an 8x8 tile of queries. Their keys lie within 16 columns and 16 rows, which it
goes through four rows at a time with a running softmax.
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
    dot,
    inlined,
    inverse_length,
    launch,
    read,
)
from ssrt.model.neighbourhood import HEAD_WIDTH

HEAD = tl.constexpr(HEAD_WIDTH)


@inlined
def _first_key(place: Block, length: Index, SIDE: tl.constexpr) -> Block:
    return tl.maximum(tl.minimum(place - SIDE // 2, length - SIDE), 0)


@inlined
def _tile(height: Index, width: Index) -> Any:
    """Return the first pixel of this program's view, and the corner of its tile."""
    across, down = tl.cdiv(width, 8), tl.cdiv(height, 8)
    tile = tl.program_id(0)
    return (
        (tile // (across * down)).to(tl.int64) * height * width,
        tile // across % down * 8,
        tile % across * 8,
    )


@inlined
def _square(top: Index, left: Index, height: Index, width: Index, COLUMNS: tl.constexpr) -> Any:
    """Return the rows and columns of 64 pixels, and which of them exist."""
    y, x = top + tl.arange(0, 64) // COLUMNS, left + tl.arange(0, 64) % COLUMNS
    return y, x, (y < height) & (x < width)


@inlined
def _vectors(pixel: Block, stride: Index) -> Block:
    """Return the offsets of this program's head."""
    return pixel[:, None] * stride + tl.program_id(1) * HEAD + tl.arange(0, HEAD)[None, :]


@inlined
def _units(pointers: Block, exists: Block) -> Any:
    vectors = read(pointers, exists[:, None])
    inverse = inverse_length(tl.sum(vectors * vectors, 1))[:, None]
    return vectors * inverse, inverse


@inlined
def _pairs(
    y: Block, x: Block, key_y: Block, key_x: Block, height: Index, width: Index, SIDE: tl.constexpr
) -> Any:
    """For (queries, keys): the place in this head's table, and whether the key is within reach."""
    down = key_y[None, :] - _first_key(y, height, SIDE)[:, None]
    across = key_x[None, :] - _first_key(x, width, SIDE)[:, None]
    near = (down >= 0) & (down < SIDE) & (across >= 0) & (across < SIDE)
    row = key_y[None, :] - y[:, None] + SIDE - 1
    column = key_x[None, :] - x[:, None] + SIDE - 1
    return (tl.program_id(1) * (2 * SIDE - 1) + row) * (2 * SIDE - 1) + column, near


@triton.jit
def _forward(
    qkv: Pointer,
    table: Pointer,
    temperatures: Pointer,
    target: Pointer,
    log_sums: Pointer,
    height: Index,
    width: Index,
    HEADS: tl.constexpr,
    SIDE: tl.constexpr,
) -> None:
    dtype: tl.constexpr = qkv.dtype.element_ty
    channels: tl.constexpr = HEADS * HEAD
    origin, top, left = _tile(height, width)
    y, x, exists = _square(top, left, height, width, 8)
    pixel = origin + y * width + x
    q = _units(qkv + _vectors(pixel, 3 * channels), exists)[0]
    temperature = tl.load(temperatures + tl.program_id(1))
    first_y, first_x = _first_key(top, height, SIDE), _first_key(left, width, SIDE)
    most = tl.full((64,), -1e30, tl.float32)
    total = tl.zeros((64,), tl.float32)
    result = tl.zeros((64, HEAD), tl.float32)
    for rows in range(0, SIDE + 7, 4):
        key_y, key_x, known = _square(first_y + rows, first_x, height, width, 16)
        keys = qkv + channels + _vectors(origin + key_y * width + key_x, 3 * channels)
        place, near = _pairs(y, x, key_y, key_x, height, width, SIDE)
        near = near & exists[:, None] & known[None, :]
        logits = dot(q, tl.trans(_units(keys, known)[0]), dtype) + read(table + place, near)
        logits = tl.where(near, logits * temperature, -float("inf"))
        higher = tl.maximum(most, tl.max(logits, 1))
        weights = tl.exp(logits - higher[:, None])
        fading = tl.exp(most - higher)
        most = higher
        total = total * fading + tl.sum(weights, 1)
        result = result * fading[:, None] + dot(weights, read(keys + channels, known[:, None]), dtype)
    total = tl.where(exists, total, 1.0)
    tl.store(target + _vectors(pixel, channels), result / total[:, None], exists[:, None])
    tl.store(log_sums + pixel * HEADS + tl.program_id(1), most + tl.log(total), exists)


@inlined
def _through_norm(d_units: Block, units: Block, inverse: Block) -> Block:
    return (d_units - units * tl.sum(d_units * units, 1)[:, None]) * inverse


@triton.jit
def _backward(
    qkv: Pointer,
    table: Pointer,
    temperatures: Pointer,
    target: Pointer,
    log_sums: Pointer,
    d_target: Pointer,
    d_qkv: Pointer,
    d_tables: Pointer,
    d_temperatures: Pointer,
    height: Index,
    width: Index,
    HEADS: tl.constexpr,
    SIDE: tl.constexpr,
) -> None:
    """Tiles share keys, so their gradients are added atomically. Each tile has a table of its own."""
    dtype: tl.constexpr = qkv.dtype.element_ty
    channels: tl.constexpr = HEADS * HEAD
    origin, top, left = _tile(height, width)
    y, x, exists = _square(top, left, height, width, 8)
    pixel = origin + y * width + x
    slot = tl.program_id(0).to(tl.int64) * HEADS
    q, q_inverse = _units(qkv + _vectors(pixel, 3 * channels), exists)
    temperature = tl.load(temperatures + tl.program_id(1))
    d = read(d_target + _vectors(pixel, channels), exists[:, None])
    mean = tl.sum(d * read(target + _vectors(pixel, channels), exists[:, None]), 1)[:, None]
    log_sum = read(log_sums + pixel * HEADS + tl.program_id(1), exists)[:, None]
    first_y, first_x = _first_key(top, height, SIDE), _first_key(left, width, SIDE)
    d_q = tl.zeros((64, HEAD), tl.float32)
    d_temperature = tl.zeros((64,), tl.float32)
    for rows in range(0, SIDE + 7, 4):
        key_y, key_x, known = _square(first_y + rows, first_x, height, width, 16)
        keys = channels + _vectors(origin + key_y * width + key_x, 3 * channels)
        k, k_inverse = _units(qkv + keys, known)
        place, near = _pairs(y, x, key_y, key_x, height, width, SIDE)
        near = near & exists[:, None] & known[None, :]
        cold = dot(q, tl.trans(k), dtype) + read(table + place, near)
        weights = tl.exp(tl.where(near, cold * temperature - log_sum, -float("inf")))
        d_logits = weights * (dot(d, tl.trans(read(qkv + keys + channels, known[:, None])), dtype) - mean)
        d_temperature += tl.sum(d_logits * cold, 1)
        d_cold = d_logits * temperature
        d_q += dot(d_cold, k, dtype)
        d_k = _through_norm(dot(tl.trans(d_cold), q, dtype), k, k_inverse)
        tl.atomic_add(d_qkv + keys, d_k, known[:, None], sem="relaxed")
        tl.atomic_add(
            d_qkv + keys + channels, dot(tl.trans(weights), d, dtype), known[:, None], sem="relaxed"
        )
        tl.atomic_add(d_tables + slot * (2 * SIDE - 1) * (2 * SIDE - 1) + place, d_cold, near, sem="relaxed")
    tl.store(d_qkv + _vectors(pixel, 3 * channels), _through_norm(d_q, q, q_inverse), exists[:, None])
    tl.store(d_temperatures + slot + tl.program_id(1), tl.sum(d_temperature, 0))


def _grid(qkv: Tensor, table: Tensor) -> tuple[int, int]:
    views, height, width, _ = qkv.shape
    return views * triton.cdiv(height, 8) * triton.cdiv(width, 8), len(table)


def _run(kernel: Any, qkv: Tensor, table: Tensor, *others: Tensor) -> None:
    tensors = (each.contiguous() for each in (qkv, table, *others))
    side = (table.shape[-1] + 1) // 2
    launch(kernel, _grid(qkv, table), *tensors, *qkv.shape[1:3], HEADS=len(table), SIDE=side, num_stages=1)


def _results(qkv: Tensor, table: Tensor, temperature: Tensor) -> tuple[Tensor, Tensor]:
    return qkv.new_empty(*qkv.shape[:3], qkv.shape[3] // 3), table.new_empty(*qkv.shape[:3], table.shape[0])


@torch.library.custom_op("ssrt::neighbourhood", mutates_args=())
def neighbourhood(qkv: Tensor, table: Tensor, temperature: Tensor) -> tuple[Tensor, Tensor]:
    """Return the model's `neighbourhood_attention`, and the log of each softmax's sum, with no gradient."""
    results = _results(qkv, table, temperature)
    _run(_forward, qkv, table, temperature, *results)
    return results


@torch.library.custom_op("ssrt::neighbourhood_backward", mutates_args=())
def _gradients(
    qkv: Tensor, table: Tensor, temperature: Tensor, target: Tensor, log_sums: Tensor, d_target: Tensor
) -> tuple[Tensor, Tensor, Tensor]:
    tiles, heads = _grid(qkv, table)
    d_qkv, d_tables, d_temperatures = map(table.new_zeros, (qkv.shape, (tiles, *table.shape), (tiles, heads)))
    _run(_backward, qkv, table, temperature, target, log_sums, d_target, d_qkv, d_tables, d_temperatures)
    return d_qkv.to(qkv.dtype), d_tables.sum(0), d_temperatures.sum(0)


def _keep(ctx: Any, inputs: tuple[Tensor, ...], output: tuple[Tensor, ...]) -> None:
    ctx.save_for_backward(*inputs, *output)
    ctx.mark_non_differentiable(output[1])


neighbourhood.register_fake(_results)
neighbourhood.register_autograd(lambda ctx, d, _: _gradients(*ctx.saved_tensors, d), setup_context=_keep)
_gradients.register_fake(lambda *inputs: tuple(each.new_empty(each.shape) for each in inputs[:3]))
