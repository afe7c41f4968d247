"""Dual-window channel attention, with its norm and its residual."""

import math

import torch
from torch import Tensor

from ssrt.engines.bands import band_height, bands
from ssrt.engines.torch.convolution import FoldedProjection, fold_output
from ssrt.model.channel import ChannelAttention
from ssrt.model.stage import TransformerBlock


class Half:
    """The heads that share one grid of windows."""

    def __init__(self, block: TransformerBlock, dtype: torch.dtype, *, shifted: bool) -> None:
        layer = block.attention
        assert isinstance(layer, ChannelAttention)
        self.dtype, self.window, self.channels = dtype, layer.window, layer.output.in_features // 2
        keep = slice(3 * self.channels, None) if shifted else slice(3 * self.channels)
        self.project = FoldedProjection(layer.project, dtype, norm=block.attention_norm, keep=keep)
        temperature = layer.shifted_temperature if shifted else layer.fixed_temperature
        # All heads share one matrix, in which the blocks between different heads are masked.
        head = torch.arange(self.channels, device=temperature.device) // (self.channels // len(temperature))
        self.temperature = temperature[head, None].float()
        self.mask = torch.where(head[:, None] == head, 0.0, -math.inf)

    def attend(self, qkv: Tensor) -> Tensor:
        """(rows, width, 3 x channels) in whole windows -> (rows, width, channels)."""
        height, width, _ = qkv.shape
        side, channels = self.window, self.channels
        windows = qkv.view(height // side, side, width // side, side, -1).transpose(1, 2)
        qk = windows[..., : 2 * channels].reshape(-1, side * side, 2 * channels)
        v = windows[..., 2 * channels :].reshape(-1, side * side, channels)
        # One product gives q kᵀ and, on its diagonal, the squared lengths that normalise it.
        products = (qk.mT @ qk).float()
        inverse_lengths = products.diagonal(dim1=1, dim2=2).clamp(min=1e-24).rsqrt()
        logits = products[:, :channels, channels:] * inverse_lengths[:, None, channels:]
        logits = torch.addcmul(self.mask, logits, inverse_lengths[:, :channels, None] * self.temperature)
        attended = v @ logits.softmax(-1).to(self.dtype).mT
        return attended.view(*windows.shape[:-1], channels).transpose(1, 2).reshape(height, width, channels)


class DualWindow:
    """target = source + beta * attention(norm(source))."""

    def __init__(self, block: TransformerBlock, dtype: torch.dtype) -> None:
        assert block.attention is not None
        self.fixed, self.shifted = Half(block, dtype, shifted=False), Half(block, dtype, shifted=True)
        self.output = fold_output(block.attention.output, block.beta, dtype)

    def __call__(self, source: Tensor, target: Tensor) -> None:
        height, width, _ = source.shape
        fixed, shifted, shift = self.fixed, self.shifted, self.fixed.window // 2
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
