"""The 3x3 depthwise convolution and, in the feed-forward, its gate.

A program takes a run of pixels and of channels. `taps` is (nine taps and a bias, channels), in float32.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ssrt.engines.triton.kernels.common import INTERPRETED, Block, Index, Pointer, inlined, launch, read

# The interpreter's time goes by the number of programs, whatever their size.
PIXELS = tl.constexpr(1024 if INTERPRETED else 64)
CHANNELS = tl.constexpr(64)


@inlined
def _place(pixels: Index, height: Index, width: Index, channels: Index) -> Any:
    """Return the program's pixels as a column, their y and x, its channels as a row, and their mask."""
    pixel = (tl.program_id(0).to(tl.int64) * PIXELS + tl.arange(0, PIXELS))[:, None]
    channel = (tl.program_id(1) * CHANNELS + tl.arange(0, CHANNELS))[None, :]
    y, x = (pixel // width % height).to(tl.int32), (pixel % width).to(tl.int32)
    return pixel, y, x, channel, (pixel < pixels) & (channel < channels)


@inlined
def _neighbour(
    centre: Block,
    y: Block,
    x: Block,
    mask: Block,
    height: Index,
    width: Index,
    stride: Index,
    tap: tl.constexpr,
) -> Block:
    down, across = tap // 3 - 1, tap % 3 - 1
    inside = (y + down >= 0) & (y + down < height) & (x + across >= 0) & (x + across < width)
    return read(centre + (down * width + across) * stride, mask & inside)


@inlined
def _convolve(
    centre: Block,
    taps: Block,
    known: Block,
    y: Block,
    x: Block,
    mask: Block,
    height: Index,
    width: Index,
    stride: Index,
) -> Block:
    total = tl.zeros((PIXELS, CHANNELS), tl.float32) + read(taps + 9 * stride, known)
    for tap in tl.static_range(9):
        total += read(taps + tap * stride, known) * _neighbour(centre, y, x, mask, height, width, stride, tap)
    return total


@triton.jit
def _forward(
    source: Pointer,
    taps: Pointer,
    target: Pointer,
    pixels: Index,
    height: Index,
    width: Index,
    channels: Index,
    GATED: tl.constexpr,
) -> None:
    pixel, y, x, channel, mask = _place(pixels, height, width, channels)
    stride = channels * (1 + GATED)
    known = channel < channels
    centre = source + pixel * stride + channel
    result = _convolve(centre, taps + channel, known, y, x, mask, height, width, stride)
    if GATED:
        value = _convolve(
            centre + channels, taps + channels + channel, known, y, x, mask, height, width, stride
        )
        result *= 0.5 * (1 + tl.erf(result * 0.7071067811865476)) * value
    tl.store(target + pixel * channels + channel, result, mask)


@triton.jit
def _gate_backward(
    source: Pointer,
    taps: Pointer,
    d_target: Pointer,
    d_halves: Pointer,
    pixels: Index,
    height: Index,
    width: Index,
    channels: Index,
) -> None:
    pixel, y, x, channel, mask = _place(pixels, height, width, channels)
    stride = 2 * channels
    known = channel < channels
    at = pixel * stride + channel
    gate = _convolve(source + at, taps + channel, known, y, x, mask, height, width, stride)
    value = _convolve(
        source + at + channels, taps + channels + channel, known, y, x, mask, height, width, stride
    )
    d = read(d_target + pixel * channels + channel, mask)
    below = 0.5 * (1 + tl.erf(gate * 0.7071067811865476))
    density = 0.3989422804014327 * tl.exp(-0.5 * gate * gate)
    tl.store(d_halves + at, d * value * (below + gate * density), mask)
    tl.store(d_halves + at + channels, d * gate * below, mask)


@triton.jit
def _backward(
    source: Pointer,
    taps: Pointer,
    d_target: Pointer,
    d_source: Pointer,
    d_taps: Pointer,
    pixels: Index,
    height: Index,
    width: Index,
    channels: Index,
) -> None:
    """Both gradients come from the same nine reads. `d_taps` has a row for each run of pixels."""
    pixel, y, x, channel, mask = _place(pixels, height, width, channels)
    at = pixel * channels + channel
    known = channel < channels
    own = read(source + at, mask)
    total = tl.zeros((PIXELS, CHANNELS), tl.float32)
    sums = d_taps + tl.program_id(0).to(tl.int64) * 10 * channels + channel
    for tap in tl.static_range(9):
        d = _neighbour(d_target + at, y, x, mask, height, width, channels, 8 - tap)
        total += read(taps + tap * channels + channel, known) * d
        tl.store(sums + tap * channels, tl.sum(own * d, 0, keep_dims=True), known)
        if tap == 4:
            tl.store(sums + 9 * channels, tl.sum(d, 0, keep_dims=True), known)
    tl.store(d_source + at, total, mask)


def _sizes(like: Tensor) -> tuple[tuple[int, int], tuple[int, ...]]:
    views, height, width, channels = like.shape
    pixels = views * height * width
    return (triton.cdiv(pixels, PIXELS.value), triton.cdiv(channels, CHANNELS.value)), (
        pixels,
        height,
        width,
        channels,
    )


def _result(source: Tensor, taps: Tensor, gated: bool) -> Tensor:
    return source.new_empty(*source.shape[:3], source.shape[3] // (1 + gated))


@torch.library.custom_op("ssrt::depthwise", mutates_args=())
def depthwise(source: Tensor, taps: Tensor, gated: bool) -> Tensor:
    """Return the convolution or, if `gated`, GELU of its first half times its second."""
    target = _result(source, taps, gated)
    grid, sizes = _sizes(target)
    launch(
        _forward, grid, source.contiguous(), taps.contiguous(), target, *sizes, GATED=int(gated), num_warps=8
    )
    return target


@torch.library.custom_op("ssrt::depthwise_backward", mutates_args=())
def _gradients(source: Tensor, taps: Tensor, d_target: Tensor, gated: bool) -> tuple[Tensor, Tensor]:
    source = source.contiguous()
    taps = taps.contiguous()
    d_target = d_target.contiguous()
    if gated:
        grid, sizes = _sizes(d_target)
        d_halves = torch.empty_like(source)
        launch(_gate_backward, grid, source, taps, d_target, d_halves, *sizes, num_warps=8)
        d_target = d_halves
    grid, sizes = _sizes(source)
    d_source = torch.empty_like(source)
    d_taps = taps.new_empty(grid[0], *taps.shape)
    launch(_backward, grid, source, taps, d_target, d_source, d_taps, *sizes, num_warps=8)
    return d_source, d_taps.sum(0)


def _keep(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(*inputs[:2])
    ctx.gated = inputs[2]


depthwise.register_fake(_result)
depthwise.register_autograd(
    lambda ctx, d: (*_gradients(*ctx.saved_tensors, d, ctx.gated), None), setup_context=_keep
)
_gradients.register_fake(
    lambda source, taps, *_: (source.new_empty(source.shape), taps.new_empty(taps.shape))
)
