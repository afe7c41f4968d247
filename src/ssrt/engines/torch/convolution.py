"""Convolutions with their neighbouring factors folded in, on (rows, width, channels) tensors."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.engines.bands import with_halo
from ssrt.engines.folding import ProjectionWeights
from ssrt.model.layers import pixels, planes


def standardise(features: Tensor) -> Tensor:
    """Layer norm with no gain or bias. PyTorch's CPU kernel is twice as fast if given ones and zeros."""
    shape = features.shape[-1:]
    return F.layer_norm(features, shape, features.new_ones(shape), features.new_zeros(shape))


class Convolution:
    """A convolution that keeps the size. A matrix for `weight` is a 1x1 convolution."""

    def __init__(self, weight: Tensor, bias: Tensor, dtype: torch.dtype, *, depthwise: bool = False) -> None:
        weight = weight[..., None, None] if weight.ndim == 2 else weight
        # Convolutions on `mps` are reported to read strided weights as if they were contiguous.
        layout = torch.contiguous_format if weight.device.type == "mps" else torch.channels_last
        self.weight = weight.to(dtype, copy=True, memory_format=layout)
        self.bias = bias.to(dtype, copy=True)
        self.groups = len(bias) if depthwise else 1
        self.reach = weight.shape[-1] // 2

    def __call__(self, rows: Tensor) -> Tensor:
        result = F.conv2d(planes(rows[None]), self.weight, self.bias, padding=self.reach, groups=self.groups)
        return pixels(result)[0].contiguous()  # Already contiguous, except on ROCm or without cuDNN.


class FoldedProjection:
    """A projection's output channels in `keep`, followed by `padding` channels of zeros."""

    def __init__(
        self,
        weights: ProjectionWeights,
        dtype: torch.dtype,
        *,
        normalises: bool,
        keep: slice = slice(None),
        padding: int = 0,
    ) -> None:
        weight, bias, kernel, offset = (
            torch.cat([each[keep], each.new_zeros(padding, *each.shape[1:])]) for each in weights
        )
        self.pointwise = Convolution(weight, bias, dtype)
        self.depthwise = Convolution(kernel, offset, dtype, depthwise=True)
        self.dtype = dtype
        self.bytes_per_pixel = len(bias) * dtype.itemsize
        self.normalises = normalises

    def __call__(self, features: Tensor, band: slice) -> Tensor:
        """Project a band of one view's features."""
        rows, inner = self.read(features, band)
        return self.apply(rows)[inner]

    def read(self, features: Tensor, band: slice) -> tuple[Tensor, slice]:
        """Return the input for a band, with the row above and below it, and the band's place in that."""
        rows, inner = with_halo(features, band, 1)
        if self.normalises:
            rows = standardise(rows)
        return rows.to(self.dtype), inner

    def apply(self, rows: Tensor) -> Tensor:
        """Project what `read` gave."""
        return self.depthwise(self.pointwise(rows))
