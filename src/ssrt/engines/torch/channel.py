"""Dual-window channel attention, with its norm and its residual."""

import math

import torch
from torch import Tensor

from ssrt.engines.bands import band_height, bands
from ssrt.engines.folding import fold_input, fold_output
from ssrt.engines.hardware import DTYPES
from ssrt.engines.parts import Branch
from ssrt.engines.torch.convolution import Convolution, FoldedProjection


def mix_channels(qk: Tensor, v: Tensor, temperature: Tensor) -> Tensor:
    """Attend within each window. `v` is (windows, pixels, channels), and `qk` has twice the channels."""
    channels = v.shape[-1]
    # One product gives q kᵀ and, on its diagonal, the squared lengths that normalise it.
    products = (qk.mT @ qk).float()
    inverse = products.diagonal(dim1=1, dim2=2).clamp(min=1e-24).rsqrt()
    # All heads share one matrix, in which the blocks between different heads are masked.
    head = torch.arange(channels, device=v.device) // (channels // len(temperature))
    factors = (inverse[:, :channels] * temperature[head])[..., None] * inverse[:, None, channels:]
    logits = (products[:, :channels, channels:] * factors).masked_fill(head[:, None] != head, -math.inf)
    return v @ logits.softmax(-1).to(v.dtype).mT


class Half:
    """The heads that share one grid of windows."""

    def __init__(self, branch: Branch, dtype: torch.dtype, *, shifted: bool) -> None:
        layer = branch.layer
        self.dtype = dtype
        self.window = layer.window
        self.channels = layer.output.in_features // 2
        keep = slice(3 * self.channels, None) if shifted else slice(3 * self.channels)
        self.project = FoldedProjection(fold_input(branch), dtype, normalises=True, keep=keep)
        self.temperature = layer.shifted_temperature if shifted else layer.fixed_temperature

    def attend(self, qkv: Tensor) -> Tensor:
        """(rows, width, 3 x channels) in whole windows -> (rows, width, channels)."""
        height, width, _ = qkv.shape
        side = self.window
        channels = self.channels
        windows = qkv.view(height // side, side, width // side, side, -1).transpose(1, 2)
        qk = windows[..., : 2 * channels].reshape(-1, side * side, 2 * channels)
        v = windows[..., 2 * channels :].reshape(-1, side * side, channels)
        attended = mix_channels(qk, v, self.temperature)
        return attended.view(*windows.shape[:-1], channels).transpose(1, 2).reshape(height, width, channels)


class DualWindow:
    """target = source + beta * attention(norm(source))."""

    def __init__(self, branch: Branch, precision: str) -> None:
        self.fixed, self.shifted = (Half(branch, DTYPES[precision], shifted=each) for each in (False, True))
        self.output = Convolution(*fold_output(branch), DTYPES[precision])

    def __call__(self, source: Tensor, target: Tensor) -> None:
        height, width, _ = source.shape
        fixed = self.fixed
        shifted = self.shifted
        shift = self.fixed.window // 2
        rows = band_height(source.device, width * fixed.project.bytes_per_pixel, fixed.window)

        def attend_shifted(qkv: Tensor) -> Tensor:
            return shifted.attend(qkv.roll(-shift, 1)).roll(shift, 1)

        # Until a band of the target is written, it holds that band's shifted half.
        waiting = target.view(shifted.dtype)[..., : shifted.channels]
        for band in bands(shift, height - shift, rows):
            waiting[band] = attend_shifted(shifted.project(source, band))
        bottom, top = slice(height - shift, height), slice(0, shift)
        wrapped = torch.cat([shifted.project(source, bottom), shifted.project(source, top)])
        waiting[bottom], waiting[top] = attend_shifted(wrapped).chunk(2)
        for band in bands(0, height, rows):
            attended = torch.cat([fixed.attend(fixed.project(source, band)), waiting[band]], dim=-1)
            torch.add(source[band], self.output(attended), out=target[band])
