"""Folding factors and chains of convolutions into single ones, which changes no result."""

from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssrt.model.layers import Projection, planes


class ProjectionWeights(NamedTuple):
    """The first axis of each is the output channel."""

    weight: Tensor
    bias: Tensor
    kernel: Tensor
    offset: Tensor


def fold_projection(
    projection: Projection, norm: nn.LayerNorm | None = None, gain: Tensor | None = None
) -> ProjectionWeights:
    """A projection with the gain and bias of the `norm` before it, and the `gain` after it."""
    assert projection.depthwise.bias is not None
    weight, bias = projection.pointwise.weight.data, projection.pointwise.bias.data
    kernel, offset = projection.depthwise.weight.data, projection.depthwise.bias.data
    if norm is not None:
        weight, bias = weight * norm.weight, bias + weight @ norm.bias
    if gain is not None:
        kernel, offset = kernel * gain[:, None, None, None], offset * gain
    return ProjectionWeights(weight, bias, kernel, offset)


def depthwise_taps(projection: Projection) -> Tensor:
    """(outputs, nine taps and a bias)."""
    assert projection.depthwise.bias is not None
    return torch.cat([projection.depthwise.weight.flatten(1), projection.depthwise.bias[:, None]], dim=1)


def projection_rows(projection: Projection, norm: nn.LayerNorm) -> Tensor:
    """For each output: its weights and bias with `norm` folded in, then its taps. Gradients flow back."""
    pointwise = projection.pointwise
    bias = pointwise.bias + (pointwise.weight * norm.bias).sum(dim=1)  # Autocast would round a product.
    return torch.cat([pointwise.weight * norm.weight, bias[:, None], depthwise_taps(projection)], dim=1)


def fold_upsampler(upsampler: nn.Sequential, scale: int) -> tuple[Tensor, Tensor]:
    """The weight and bias of the one convolution that, with a shuffle, equals an upsampler off its rim.

    The upsampler is affine, so what each output of one pixel depends on can be traced back, layer by layer.
    """
    outputs, margin = 3 * scale**2, 0
    weight = torch.eye(outputs).to(next(upsampler.parameters())).view(outputs, 3, scale, scale)
    bias = weight.new_zeros(outputs)
    for layer in reversed(upsampler):
        if isinstance(layer, nn.Conv2d):
            assert layer.bias is not None
            bias = bias + weight.sum(dim=(2, 3)) @ layer.bias
            weight, margin = F.conv_transpose2d(weight, layer.weight), margin + 1
        else:
            assert isinstance(layer, nn.PixelShuffle)
            factor, padding = layer.upscale_factor, -margin % layer.upscale_factor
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

    first, last, between, whole = slice(scale), slice(-scale, None), slice(scale, -scale), slice(None)
    add(features[:depth], (first, whole), 0, 0)
    add(features[:, :depth], (between, first), scale, 0)
    if picture.shape[1] == height:
        add(features[-depth:], (last, whole), height - scale, 0)
    if picture.shape[2] == width:
        add(features[:, -depth:], (between, last), scale, width - scale)
