"""Convolutions with their neighbouring factors folded in, on (rows, width, channels) tensors."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssrt.engines.bands import with_halo
from ssrt.engines.folding import fold_projection
from ssrt.model.layers import Projection, pixels, planes


def standardise(features: Tensor) -> Tensor:
    """Layer norm with no gain or bias. PyTorch's CPU kernel is twice as fast if given ones and zeros."""
    shape = features.shape[-1:]
    return F.layer_norm(features, shape, features.new_ones(shape), features.new_zeros(shape))


class Convolution:
    """A convolution that keeps the size. A matrix for `weight` is a 1x1 convolution."""

    def __init__(self, weight: Tensor, bias: Tensor, dtype: torch.dtype, *, depthwise: bool = False) -> None:
        weight = weight[..., None, None] if weight.ndim == 2 else weight
        self.weight = weight.to(dtype, copy=True, memory_format=torch.channels_last)
        self.bias = bias.to(dtype, copy=True)
        self.groups = len(bias) if depthwise else 1
        self.reach = weight.shape[-1] // 2

    def __call__(self, rows: Tensor) -> Tensor:
        result = F.conv2d(planes(rows[None]), self.weight, self.bias, padding=self.reach, groups=self.groups)
        return pixels(result)[0]


class FoldedProjection:
    """A projection with the gain and bias of the `norm` before it, and the `gain` after it, in its weights.

    It gives the output channels in `keep`, then `padding` channels of zeros.
    """

    def __init__(
        self,
        projection: Projection,
        dtype: torch.dtype,
        *,
        norm: nn.LayerNorm | None = None,
        gain: Tensor | None = None,
        keep: slice = slice(None),
        padding: int = 0,
    ) -> None:
        weight, bias, kernel, offset = (
            torch.cat([each[keep], each.new_zeros(padding, *each.shape[1:])])
            for each in fold_projection(projection, norm, gain)
        )
        self.pointwise = Convolution(weight, bias, dtype)
        self.depthwise = Convolution(kernel, offset, dtype, depthwise=True)
        self.dtype, self.bytes_per_pixel = dtype, len(bias) * dtype.itemsize
        self.normalises = norm is not None

    def __call__(self, features: Tensor, band: slice) -> Tensor:
        """The projection of a band of one view's features."""
        rows, inner = self.read(features, band)
        return self.apply(rows)[inner]

    def read(self, features: Tensor, band: slice) -> tuple[Tensor, slice]:
        """The input for a band, with the row above and below it, and the band's place in that."""
        rows, inner = with_halo(features, band, 1)
        if self.normalises:
            rows = standardise(rows)
        return rows.to(self.dtype), inner

    def apply(self, rows: Tensor) -> Tensor:
        """Project what `read` gave."""
        return self.depthwise(self.pointwise(rows))


def fold_output(output: nn.Linear, gain: Tensor, dtype: torch.dtype, padding: int = 0) -> Convolution:
    """A block's last 1x1 convolution with the `gain` after it, ignoring `padding` more input channels."""
    return Convolution(F.pad(output.weight * gain[:, None], (0, padding)), output.bias * gain, dtype)
