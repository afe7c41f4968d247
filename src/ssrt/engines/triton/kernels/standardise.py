"""Layer normalisation without its gain and bias. A program takes a run of pixels, with all their channels.

PyTorch's kernel gives each pixel a whole block of threads, most of which idle at 32 or 64 channels.
"""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor

from ssrt.engines.triton.kernels.common import (
    INTERPRETED,
    Index,
    Pointer,
    block_for,
    inlined,
    launch,
    read,
)

VALUES_PER_PROGRAM = 65536 if INTERPRETED else 2048


@inlined
def _standardised(
    source: Pointer, pixels: Index, CHANNELS: tl.constexpr, BLOCK: tl.constexpr, PIXELS: tl.constexpr
) -> Any:
    """Return this program's offsets, their mask, the standardised values and the inverse deviations."""
    pixel = (tl.program_id(0).to(tl.int64) * PIXELS + tl.arange(0, PIXELS))[:, None]
    channel = tl.arange(0, BLOCK)[None, :]
    offsets = pixel * CHANNELS + channel
    mask = (pixel < pixels) & (channel < CHANNELS)
    values = read(source + offsets, mask)
    centred = tl.where(mask, values - tl.sum(values, 1)[:, None] / CHANNELS, 0.0)
    inverse = 1 / tl.sqrt(tl.sum(centred * centred, 1)[:, None] / CHANNELS + 1e-5)
    return offsets, mask, centred * inverse, inverse


@triton.jit(do_not_specialize=["pixels"])
def _forward(
    source: Pointer,
    target: Pointer,
    pixels: Index,
    CHANNELS: tl.constexpr,
    BLOCK: tl.constexpr,
    PIXELS: tl.constexpr,
) -> None:
    offsets, mask, result, _ = _standardised(source, pixels, CHANNELS, BLOCK, PIXELS)
    tl.store(target + offsets, result, mask)


@triton.jit(do_not_specialize=["pixels"])
def _backward(
    source: Pointer,
    d_target: Pointer,
    d_source: Pointer,
    pixels: Index,
    CHANNELS: tl.constexpr,
    BLOCK: tl.constexpr,
    PIXELS: tl.constexpr,
) -> None:
    offsets, mask, result, inverse = _standardised(source, pixels, CHANNELS, BLOCK, PIXELS)
    d = read(d_target + offsets, mask)
    removed = (tl.sum(d, 1)[:, None] + result * tl.sum(d * result, 1)[:, None]) / CHANNELS
    tl.store(d_source + offsets, (d - removed) * inverse, mask)


def _run(kernel: Any, source: Tensor, *others: Tensor) -> None:
    pixels = source.shape[:-1].numel()
    channels = source.shape[-1]
    block = block_for(channels)
    run = max(VALUES_PER_PROGRAM // block, 1)
    tensors = (each.contiguous() for each in (source, *others))
    launch(kernel, (triton.cdiv(pixels, run),), *tensors, pixels, CHANNELS=channels, BLOCK=block, PIXELS=run)


def _result(source: Tensor, dtype: torch.dtype) -> Tensor:
    return source.new_empty(source.shape, dtype=dtype)


@torch.library.custom_op("ssrt::standardise", mutates_args=())
def standardise(source: Tensor, dtype: torch.dtype) -> Tensor:
    """Give each pixel's channels a mean of 0 and a variance of 1, and round the result to `dtype`."""
    target = _result(source, dtype)
    _run(_forward, source, target)
    return target


@torch.library.custom_op("ssrt::standardise_backward", mutates_args=())
def _gradient(source: Tensor, d_target: Tensor) -> Tensor:
    d_source = source.new_empty(source.shape)
    _run(_backward, source, d_target, d_source)
    return d_source


def _keep(ctx: Any, inputs: tuple[Any, ...], output: Tensor) -> None:
    ctx.save_for_backward(inputs[0])


standardise.register_fake(_result)
standardise.register_autograd(lambda ctx, d: (_gradient(*ctx.saved_tensors, d), None), setup_context=_keep)
_gradient.register_fake(lambda source, _: source.new_empty(source.shape))
