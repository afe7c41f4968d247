"""The network's layers in terms of the kernels, for upscaling and for training alike."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.engines.folding import fold_input, fold_output, fold_projection
from ssrt.engines.hardware import DTYPES, mixed_precision
from ssrt.engines.parts import Branch, Searching
from ssrt.engines.search import locate_search
from ssrt.engines.triton.kernels.channel import dual_window
from ssrt.engines.triton.kernels.depthwise import depthwise
from ssrt.engines.triton.kernels.match import match
from ssrt.engines.triton.kernels.neighbourhood import neighbourhood
from ssrt.engines.triton.kernels.standardise import standardise
from ssrt.engines.triton.kernels.transfer import transfer
from ssrt.engines.walk import NoKernel
from ssrt.model.layers import Projection
from ssrt.model.merge import other_views, overlap, widen

LARGEST_NEIGHBOURHOOD = 9
WIDEST_HEAD = 128

ALIGNMENT = 16
"""The feed-forward's hidden width is padded to this, as tensor cores want."""


@dataclass(frozen=True)
class FoldedBranch:
    """A residual branch, with its norm's and its gain's factors in its weights."""

    first: tuple[Tensor, Tensor]
    taps: Tensor
    core: Callable[[Tensor], Tensor] | None
    """The attention. None means the feed-forward, whose gate is part of its convolution."""
    last: tuple[Tensor, Tensor]

    def project(self, features: Tensor) -> Tensor:
        """Compute all that comes before the core."""
        standardised = standardise(features, self.first[0].dtype)
        return depthwise(F.linear(standardised, *self.first), self.taps, self.core is None)

    def add(self, features: Tensor, result: Tensor) -> Tensor:
        """Compute all that comes after the core."""
        return features + F.linear(result, *self.last)

    def __call__(self, features: Tensor) -> Tensor:
        projected = self.project(features)
        return self.add(features, self.core(projected) if self.core else projected)


def _fold(branch: Branch, core: Callable[[Tensor], Tensor] | None, precision: str) -> FoldedBranch:
    dtype = DTYPES[precision]
    padding = -branch.layer.output.in_features % ALIGNMENT
    rows = fold_input(branch).rows
    if padding:
        rows = F.pad(rows.unflatten(0, (2, -1)), (0, 0, 0, padding)).flatten(0, 1)
    weight, bias, taps = rows.split([len(branch.gain), 1, 10], dim=1)
    first = weight.to(dtype).contiguous(), bias[:, 0].to(dtype).contiguous()
    last, offset = fold_output(branch, padding)
    return FoldedBranch(first, taps.T.contiguous(), core, (last.to(dtype), offset.to(dtype)))


def neighbourhood_attention(branch: Branch, precision: str) -> FoldedBranch:
    """Fold a branch of `NeighbourhoodAttention`."""
    layer = branch.layer
    if layer.position_bias.shape[-1] > 2 * LARGEST_NEIGHBOURHOOD - 1:
        raise NoKernel
    return _fold(branch, lambda qkv: neighbourhood(qkv, layer.position_bias, layer.temperature)[0], precision)


def channel_attention(branch: Branch, precision: str) -> FoldedBranch:
    """Fold a branch of `ChannelAttention`."""
    temperatures = torch.cat([branch.layer.fixed_temperature, branch.layer.shifted_temperature])
    if len(branch.gain) // len(temperatures) > WIDEST_HEAD:
        raise NoKernel
    return _fold(branch, lambda qkv: dual_window(qkv, temperatures, branch.layer.window), precision)


def feed_forward(branch: Branch, precision: str) -> FoldedBranch:
    """Fold a branch of `GatedFeedForward`."""
    return _fold(branch, None, precision)


def cross_merge(part: Searching, precision: str, features: Tensor, search: int = 0) -> Tensor:
    """Compute what a `CrossMerge` does."""
    layer = part.layer
    where = locate_search(search, features.shape[1], features.shape[2], features.device).candidates[0]

    def project(projection: Projection, precision: str) -> Tensor:
        with mixed_precision(features.device, precision):
            return depthwise(projection.pointwise(features), fold_projection(projection).taps.T, False)

    columns = project(layer.match, "fp32").unflatten(2, (-1, 2)).sum(dim=3)
    cells = columns + columns.roll(-1, 1)
    scores, winners = match(cells, other_views(cells), *where)
    values = widen(other_views(project(layer.value, precision)), search, 2)
    to_left, to_right = transfer(values, *overlap(scores, winners)).chunk(2)
    return features + torch.cat([layer.beta * to_left, layer.gamma * to_right])
