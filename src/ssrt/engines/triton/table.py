"""What the `triton` engine implements. Each layer takes bands of rows, with the halo that makes it exact."""

import torch
from torch import Tensor

from ssrt.engines.bands import band_height, bands, with_halo
from ssrt.engines.merging import Matches
from ssrt.engines.pipeline import Layer, PipelineTable
from ssrt.engines.search import Candidates
from ssrt.engines.torch import merge
from ssrt.engines.torch.upsampler import Upsampler
from ssrt.engines.triton.branches import (
    FoldedBranch,
    channel_attention,
    feed_forward,
    neighbourhood_attention,
)
from ssrt.engines.triton.kernels.match import match
from ssrt.model.channel import ChannelAttention
from ssrt.model.layers import GatedFeedForward
from ssrt.model.merge import CrossMerge
from ssrt.model.neighbourhood import NeighbourhoodAttention


def _rows(branch: FoldedBranch, source: Tensor, multiple: int = 1) -> int:
    bias = branch.first[1]
    return band_height(source.device, source.shape[1] * bias.nbytes, multiple)


def _local(branch: FoldedBranch, reach: int) -> Layer:
    """Make the layer of a branch in which no pixel depends on one more than `reach` rows away."""

    def layer(source: Tensor, target: Tensor) -> None:
        for band in bands(0, len(source), _rows(branch, source)):
            rows, inner = with_halo(source, band, reach)
            target[band] = branch(rows[None])[0, inner]

    return layer


def _windowed(branch: FoldedBranch, side: int) -> Layer:
    """Make the layer of channel attention, whose shifted windows reach beyond a band and wrap around."""

    def project(source: Tensor, top: int, count: int) -> Tensor:
        rows, inner = with_halo(source, slice(top % len(source), top % len(source) + count), 1)
        return branch.project(rows[None])[:, inner]

    def layer(source: Tensor, target: Tensor) -> None:
        assert branch.core is not None
        if (rows := _rows(branch, source, side)) >= len(source):
            target[:] = branch(source[None])[0]
            return
        for band in bands(0, len(source), rows):
            pieces = (band.start - side, side), (band.start, band.stop - band.start), (band.stop, side)
            qkv = torch.cat([project(source, *piece) for piece in pieces], dim=1)
            target[band] = branch.add(source[band], branch.core(qkv)[0, side:-side])

    return layer


class Merge(merge.Merge):
    """The `torch` engine's merge, with matching in a Triton kernel."""

    def match(self, own: Tensor, other: Tensor, candidates: Candidates) -> Matches:
        return Matches(*(each[0] for each in match(own[None], other[None], *candidates)))


TABLE = PipelineTable(
    "triton",
    {
        GatedFeedForward: lambda part, precision: _local(feed_forward(part, precision), 1),
        NeighbourhoodAttention: lambda part, precision: _local(
            neighbourhood_attention(part, precision), (part.layer.position_bias.shape[-1] + 1) // 2
        ),
        ChannelAttention: lambda part, precision: _windowed(
            channel_attention(part, precision), part.layer.window
        ),
        CrossMerge: Merge,
    },
    upsampler=Upsampler,
)
