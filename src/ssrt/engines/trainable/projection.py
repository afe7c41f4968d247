"""The two ends of a residual branch, with the factors beside them folded into their weights."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssrt.engines.torch.convolution import standardise
from ssrt.model.layers import Projection, pixels, planes


def project(
    features: Tensor, norm: nn.LayerNorm, projection: Projection, widths: list[int], dtype: torch.dtype
) -> list[Tensor]:
    """projection(norm(features)).split(widths, -1), each piece computed apart.

    The pieces are then dense, and their gradients need no joining. Narrow ones also stay in the cache: on an
    AMD EPYC, a depthwise convolution costs a third as much a channel at 64 channels as at 176.
    """
    pointwise, depthwise = projection.pointwise, projection.depthwise
    assert depthwise.bias is not None
    normalised = standardise(features).to(dtype)
    weights = pointwise.weight * norm.weight, pointwise.bias + pointwise.weight @ norm.bias
    pieces = (each.to(dtype).split(widths) for each in (*weights, depthwise.weight, depthwise.bias))
    return [
        pixels(
            F.conv2d(planes(F.linear(normalised, weight, bias)), kernel, offset, padding=1, groups=len(bias))
        )
        for weight, bias, kernel, offset in zip(*pieces, strict=True)
    ]


def add_output(features: Tensor, pieces: list[Tensor], output: nn.Linear, gain: Tensor) -> Tensor:
    """features + gain * output(cat(pieces, -1))."""
    dtype, widths = pieces[0].dtype, [piece.shape[-1] for piece in pieces]
    weights = (output.weight * gain[:, None]).to(dtype).split(widths, dim=1)
    total = F.linear(pieces[0].flatten(0, 2), weights[0], (output.bias * gain).to(dtype))
    for piece, weight in zip(pieces[1:], weights[1:], strict=True):
        total.addmm_(piece.flatten(0, 2), weight.T)
    return features + total.view_as(features)
