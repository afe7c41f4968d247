"""Dual-window channel attention. A program takes one head of one window, and reads its pixels twice.

The second half of the heads has the shifted grid. Square matrices are (query's channel, key's channel).
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ssrt.engines.triton.kernels.common import (
    INTERPRETED,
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

PIXELS = tl.constexpr(128 if INTERPRETED else 32)


@inlined
def _offsets(
    first: Index,
    height: Index,
    width: Index,
    HEADS: tl.constexpr,
    HEAD: tl.constexpr,
    BLOCK: tl.constexpr,
    SIDE: tl.constexpr,
) -> Any:
    """For a run of the window's pixels: those of the queries, those of the result, and which exist."""
    across = width // SIDE
    down = height // SIDE
    window = tl.program_id(0)
    head = tl.program_id(1)
    shifted = head // (HEADS // 2)
    index = first + tl.arange(0, PIXELS)[:, None]
    channel = tl.arange(0, BLOCK)[None, :]
    y = (window // across % down * SIDE + index // SIDE + shifted * (SIDE // 2)) % height
    x = (window % across * SIDE + index % SIDE + shifted * (SIDE // 2)) % width
    at = (((window // (across * down)).to(tl.int64) * height + y) * width + x) * (HEADS * HEAD)
    own = head * HEAD + channel
    return 3 * at + shifted * (HEADS * HEAD) + own, at + own, (index < SIDE * SIDE) & (channel < HEAD)


@inlined
def _attention(
    qkv: Pointer,
    temperature: Block,
    height: Index,
    width: Index,
    HEADS: tl.constexpr,
    HEAD: tl.constexpr,
    BLOCK: tl.constexpr,
    SIDE: tl.constexpr,
) -> Any:
    """Return the softmax, the cosines under it, and the inverse lengths of the queries and the keys."""
    products = tl.zeros((BLOCK, BLOCK), tl.float32)
    q_squares = tl.zeros((BLOCK,), tl.float32)
    k_squares = tl.zeros((BLOCK,), tl.float32)
    for first in range(0, SIDE * SIDE, PIXELS):
        queries, _, mask = _offsets(first, height, width, HEADS, HEAD, BLOCK, SIDE)
        q, k = read(qkv + queries, mask), read(qkv + queries + HEADS * HEAD // 2, mask)
        products += dot(tl.trans(q), k, qkv.dtype.element_ty)
        q_squares += tl.sum(q * q, 0)
        k_squares += tl.sum(k * k, 0)
    q_inverse = inverse_length(q_squares)
    k_inverse = inverse_length(k_squares)
    cosines = products * q_inverse[:, None] * k_inverse[None, :]
    logits = tl.where(tl.arange(0, BLOCK)[None, :] < HEAD, cosines * temperature, -float("inf"))
    weights = tl.exp(logits - tl.max(logits, 1)[:, None])
    return weights / tl.sum(weights, 1)[:, None], cosines, q_inverse, k_inverse


@triton.jit
def _forward(
    qkv: Pointer,
    temperatures: Pointer,
    target: Pointer,
    height: Index,
    width: Index,
    HEADS: tl.constexpr,
    HEAD: tl.constexpr,
    BLOCK: tl.constexpr,
    SIDE: tl.constexpr,
) -> None:
    temperature = tl.load(temperatures + tl.program_id(1))
    weights = _attention(qkv, temperature, height, width, HEADS, HEAD, BLOCK, SIDE)[0]
    for first in range(0, SIDE * SIDE, PIXELS):
        queries, results, mask = _offsets(first, height, width, HEADS, HEAD, BLOCK, SIDE)
        v = read(qkv + queries + HEADS * HEAD, mask)
        tl.store(target + results, dot(v, tl.trans(weights), qkv.dtype.element_ty), mask)


@triton.jit
def _backward(
    qkv: Pointer,
    temperatures: Pointer,
    d_target: Pointer,
    d_qkv: Pointer,
    d_temperatures: Pointer,
    height: Index,
    width: Index,
    HEADS: tl.constexpr,
    HEAD: tl.constexpr,
    BLOCK: tl.constexpr,
    SIDE: tl.constexpr,
) -> None:
    dtype: tl.constexpr = qkv.dtype.element_ty
    half: tl.constexpr = HEADS * HEAD // 2
    temperature = tl.load(temperatures + tl.program_id(1))
    weights, cosines, q_inverse, k_inverse = _attention(
        qkv, temperature, height, width, HEADS, HEAD, BLOCK, SIDE
    )
    d_weights = tl.zeros((BLOCK, BLOCK), tl.float32)
    for first in range(0, SIDE * SIDE, PIXELS):
        queries, results, mask = _offsets(first, height, width, HEADS, HEAD, BLOCK, SIDE)
        d = read(d_target + results, mask)
        d_weights += dot(tl.trans(d), read(qkv + queries + 2 * half, mask), dtype)
        tl.store(d_qkv + queries + 2 * half, dot(d, weights, dtype), mask)
    d_logits = weights * (d_weights - tl.sum(weights * d_weights, 1)[:, None])
    along = d_logits * cosines
    tl.store(d_temperatures + tl.program_id(0) * HEADS + tl.program_id(1), tl.sum(along))
    q_back = (temperature * tl.sum(along, 1) * q_inverse * q_inverse)[None, :]
    k_back = (temperature * tl.sum(along, 0) * k_inverse * k_inverse)[None, :]
    d_products = d_logits * temperature * q_inverse[:, None] * k_inverse[None, :]
    for first in range(0, SIDE * SIDE, PIXELS):
        queries, _, mask = _offsets(first, height, width, HEADS, HEAD, BLOCK, SIDE)
        q, k = read(qkv + queries, mask), read(qkv + queries + half, mask)
        tl.store(d_qkv + queries, tl.trans(dot(d_products, tl.trans(k), dtype)) - q * q_back, mask)
        tl.store(d_qkv + queries + half, dot(q, d_products, dtype) - k * k_back, mask)


def _grid(qkv: Tensor, temperature: Tensor, side: int) -> tuple[int, int]:
    return qkv.shape[:3].numel() // side**2, len(temperature)


def _run(kernel: Any, side: int, qkv: Tensor, temperature: Tensor, *others: Tensor) -> None:
    tensors = (each.contiguous() for each in (qkv, temperature, *others))
    heads = len(temperature)
    head = qkv.shape[3] // 3 // heads
    settings = {"HEADS": heads, "HEAD": head, "BLOCK": block_for(head), "SIDE": side, "num_stages": 1}
    warps = 2 if head <= 16 else 4 if head <= 64 else 16
    launch(kernel, _grid(qkv, temperature, side), *tensors, *qkv.shape[1:3], **settings, num_warps=warps)


def _result(qkv: Tensor, temperature: Tensor, side: int) -> Tensor:
    return qkv.new_empty(*qkv.shape[:3], qkv.shape[3] // 3)


@torch.library.custom_op("ssrt::dual_window", mutates_args=())
def dual_window(qkv: Tensor, temperature: Tensor, side: int) -> Tensor:
    """Return what the model's `ChannelAttention` does between its projection and its output."""
    target = _result(qkv, temperature, side)
    _run(_forward, side, qkv, temperature, target)
    return target


@torch.library.custom_op("ssrt::dual_window_backward", mutates_args=())
def _gradients(qkv: Tensor, temperature: Tensor, d_target: Tensor, side: int) -> tuple[Tensor, Tensor]:
    d_qkv = qkv.new_empty(qkv.shape)
    d_temperatures = temperature.new_empty(_grid(qkv, temperature, side))
    _run(_backward, side, qkv, temperature, d_target, d_qkv, d_temperatures)
    return d_qkv, d_temperatures.sum(0)


def _keep(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.side = inputs[2]


dual_window.register_fake(_result)
dual_window.register_autograd(
    lambda ctx, d: (*_gradients(*ctx.saved_tensors, d, ctx.side), None), setup_context=_keep
)
_gradients.register_fake(lambda *inputs: tuple(each.new_empty(each.shape) for each in inputs[:2]))
