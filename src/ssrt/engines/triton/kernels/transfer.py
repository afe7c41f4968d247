"""The merge's `transfer`: each pixel is a weighted sum of nine pixels from the same row of the other view.

A program takes a run of the result's pixels, with all their channels.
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
    inlined,
    launch,
    read,
)

PIXELS = tl.constexpr(1024 if INTERPRETED else 32)
_SIZES = ["pixels", "width", "value_width"]


@inlined
def _place(pixels: Index, CHANNELS: tl.constexpr, BLOCK: tl.constexpr) -> Any:
    """Return this program's pixels as a column, its channels as a row, and which of both exist."""
    pixel = (tl.program_id(0).to(tl.int64) * PIXELS + tl.arange(0, PIXELS))[:, None]
    channel = tl.arange(0, BLOCK)[None, :]
    return pixel, channel, (pixel < pixels) & (channel < CHANNELS)


@inlined
def _source(
    weights: Pointer,
    columns: Pointer,
    tap: Index,
    pixel: Block,
    pixels: Index,
    width: Index,
    value_width: Index,
) -> Any:
    """Return the weight of one of each pixel's nine sources, and that source's index among the values."""
    row = pixel // width
    x = pixel % width
    entry = (row // 2 * (width // 2) + x // 2) * 9 + tap
    padded_x = 2 * tl.load(columns + entry, pixel < pixels, 1) + x % 2 - 2
    mirrored_x = value_width - 1 - tl.abs(value_width - 1 - tl.abs(padded_x))
    return read(weights + entry, pixel < pixels), row * value_width + mirrored_x


@triton.jit(do_not_specialize=_SIZES)
def _forward(
    value: Pointer,
    weights: Pointer,
    columns: Pointer,
    target: Pointer,
    pixels: Index,
    width: Index,
    value_width: Index,
    CHANNELS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    pixel, channel, mask = _place(pixels, CHANNELS, BLOCK)
    total = tl.zeros((PIXELS, BLOCK), tl.float32)
    for tap in range(9):
        weight, source = _source(weights, columns, tap, pixel, pixels, width, value_width)
        total += weight * read(value + source * CHANNELS + channel, mask)
    tl.store(target + pixel * CHANNELS + channel, total, mask)


@triton.jit(do_not_specialize=_SIZES)
def _backward(
    value: Pointer,
    weights: Pointer,
    columns: Pointer,
    d_target: Pointer,
    d_value: Pointer,
    d_weights: Pointer,
    pixels: Index,
    width: Index,
    value_width: Index,
    CHANNELS: tl.constexpr,
    BLOCK: tl.constexpr,
) -> None:
    """`d_weights` has nine entries for each pixel, which the caller sums over each cell."""
    pixel, channel, mask = _place(pixels, CHANNELS, BLOCK)
    d = read(d_target + pixel * CHANNELS + channel, mask)
    for tap in range(9):
        weight, source = _source(weights, columns, tap, pixel, pixels, width, value_width)
        offsets = source * CHANNELS + channel
        tl.store(
            d_weights + pixel * 9 + tap, tl.sum(d * read(value + offsets, mask), 1)[:, None], pixel < pixels
        )
        tl.atomic_add(d_value + offsets, weight * d, mask, sem="relaxed")


def _run(kernel: Any, value: Tensor, weights: Tensor, *others: Tensor) -> None:
    views, height, value_width, channels = value.shape
    width = 2 * weights.shape[2]
    pixels = views * height * width
    tensors = (each.contiguous() for each in (value, weights, *others))
    grid = (triton.cdiv(pixels, PIXELS.value),)
    launch(kernel, grid, *tensors, pixels, width, value_width, CHANNELS=channels, BLOCK=block_for(channels))


def _result(value: Tensor, weights: Tensor, columns: Tensor) -> Tensor:
    return weights.new_empty(*value.shape[:2], 2 * weights.shape[2], value.shape[3])


@torch.library.custom_op("ssrt::transfer", mutates_args=())
def transfer(value: Tensor, weights: Tensor, columns: Tensor) -> Tensor:
    """Return what the model's `transfer` does."""
    target = _result(value, weights, columns)
    _run(_forward, value, weights, columns, target)
    return target


@torch.library.custom_op("ssrt::transfer_backward", mutates_args=())
def _gradients(value: Tensor, weights: Tensor, columns: Tensor, d_target: Tensor) -> tuple[Tensor, Tensor]:
    views, rows, cells, _ = weights.shape
    d_value = weights.new_zeros(value.shape)
    d_weights = weights.new_empty(views, rows, 2, cells, 2, 9)
    _run(_backward, value, weights, columns, d_target, d_value, d_weights)
    return d_value.to(value.dtype), d_weights.sum(dim=(2, 4))


def _keep(ctx: Any, inputs: tuple[Tensor, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs)


transfer.register_fake(_result)
transfer.register_autograd(lambda ctx, d: (*_gradients(*ctx.saved_tensors, d), None), setup_context=_keep)
_gradients.register_fake(lambda *inputs: tuple(each.new_empty(each.shape) for each in inputs[:2]))
