"""Folding factors and chains of convolutions into single ones, through which gradients still flow."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssrt.engines.parts import Branch
from ssrt.model.layers import Projection, planes


class ProjectionWeights(NamedTuple):
    """A projection's tensors, each with the output channel as its first axis."""

    weight: Tensor
    bias: Tensor
    kernel: Tensor
    offset: Tensor

    @property
    def taps(self) -> Tensor:
        """Return (outputs, nine taps and a bias)."""
        return torch.cat([self.kernel.flatten(1), self.offset[:, None]], dim=1)

    @property
    def rows(self) -> Tensor:
        """Return (outputs, the weights and a bias, and then the taps)."""
        return torch.cat([self.weight, self.bias[:, None], self.taps], dim=1)


def fold_projection(
    projection: Projection, norm: nn.LayerNorm | None = None, gain: Tensor | None = None
) -> ProjectionWeights:
    """Fold in either the gain and bias of the `norm` before a projection, or the `gain` after it."""
    assert projection.depthwise.bias is not None
    weight = projection.pointwise.weight
    bias = projection.pointwise.bias
    kernel = projection.depthwise.weight
    offset = projection.depthwise.bias
    if norm is not None:  # Autocast would round a matrix product.
        return ProjectionWeights(weight * norm.weight, bias + (weight * norm.bias).sum(dim=1), kernel, offset)
    if gain is not None:
        return ProjectionWeights(weight, bias, kernel * gain[:, None, None, None], offset * gain)
    return ProjectionWeights(weight, bias, kernel, offset)


def fold_input(branch: Branch) -> ProjectionWeights:
    """Return a branch's projection, with its norm's gain and bias folded in."""
    return fold_projection(branch.layer.project, branch.norm)


def fold_output(branch: Branch, padding: int = 0) -> tuple[Tensor, Tensor]:
    """Return a branch's last weight and bias, with its gain folded in and `padding` more inputs ignored."""
    output = branch.layer.output
    return F.pad(output.weight * branch.gain[:, None], (0, padding)), output.bias * branch.gain


def fold_upsampler(upsampler: nn.Sequential, scale: int) -> tuple[Tensor, Tensor]:
    """Return the one convolution that, with a shuffle, equals an upsampler everywhere but on its rim.

    The upsampler is affine, so what each output of one pixel depends on can be traced back, layer by layer.
    """
    outputs = 3 * scale**2
    margin = 0
    like = next(upsampler.parameters())
    weight = torch.eye(outputs, dtype=like.dtype, device=like.device).view(outputs, 3, scale, scale)
    bias = weight.new_zeros(outputs)
    for layer in reversed(upsampler):
        if isinstance(layer, nn.Conv2d):
            assert layer.bias is not None
            bias = bias + weight.sum(dim=(2, 3)) @ layer.bias
            weight = F.conv_transpose2d(weight, layer.weight)
            margin = margin + 1
        else:
            assert isinstance(layer, nn.PixelShuffle)
            factor = layer.upscale_factor
            padding = -margin % layer.upscale_factor
            weight = F.pixel_unshuffle(F.pad(weight, [padding] * 4), factor)
            margin = (margin + padding) // factor
    return weight, bias


def add_rim(upsampler: nn.Sequential, scale: int, features: Tensor, picture: Tensor) -> None:
    """picture += what the outermost features give, by the unfolded upsampler, whose inner padding matters."""
    height, width = (scale * side for side in features.shape[:2])
    depth = 3  # Lines of features that the outermost one depends on.

    def add(strip: Tensor, keep: tuple[slice, slice], top: int, left: int) -> None:
        detail = upsampler(planes(strip[None]))[0][:, *keep]
        target = picture[:, top : top + detail.shape[1], left : left + detail.shape[2]]
        target += detail[:, : target.shape[1], : target.shape[2]]

    first = slice(scale)
    last = slice(-scale, None)
    between = slice(scale, -scale)
    whole = slice(None)
    add(features[:depth], (first, whole), 0, 0)
    add(features[:, :depth], (between, first), scale, 0)
    if picture.shape[1] == height:
        add(features[-depth:], (last, whole), height - scale, 0)
    if picture.shape[2] == width:
        add(features[:, -depth:], (between, last), scale, width - scale)
