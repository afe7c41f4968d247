"""The layers of the `triton` engine, each on bands of rows with as many more as make it exact."""

import torch
from torch import Tensor

from ssrt.engines.bands import band_height, bands, with_halo
from ssrt.engines.merging import Matches
from ssrt.engines.pipeline import Layer, Step
from ssrt.engines.search import Candidates
from ssrt.engines.torch import TorchEngine, merge
from ssrt.engines.triton.branches import Branch, attention, feed_forward
from ssrt.engines.triton.kernels.match import match
from ssrt.model.channel import ChannelAttention
from ssrt.model.stage import Stage, TransformerBlock


def _rows(branch: Branch, source: Tensor, multiple: int = 1) -> int:
    bias = branch.first[1]
    return band_height(source.device, source.shape[1] * bias.nbytes, multiple)


def _local(branch: Branch, reach: int) -> Layer:
    """For a branch in which no pixel depends on one more than `reach` rows away."""

    def layer(source: Tensor, target: Tensor) -> None:
        for band in bands(0, len(source), _rows(branch, source)):
            rows, inner = with_halo(source, band, reach)
            target[band] = branch(rows[None])[0, inner]

    return layer


def _windowed(branch: Branch, side: int) -> Layer:
    """Shifted windows reach into the rows of windows above and below a band, and round the picture."""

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
    """The `torch` engine's, but for the matching."""

    def match(self, own: Tensor, other: Tensor, candidates: Candidates) -> Matches:
        """See `BandedMerge`."""
        return Matches(*(each[0] for each in match(own[None], other[None], *candidates)))


class TritonEngine(TorchEngine):
    """Runs a model that has no `obstacle`."""

    name = "triton"

    def prepare_stage(self, stage: Stage, dtype: torch.dtype) -> Step:
        """See `TorchEngine`."""
        layers = []
        for block in stage.blocks:
            assert isinstance(block, TransformerBlock)
            if isinstance(block.attention, ChannelAttention):
                layers.append(_windowed(attention(block, dtype), self.config.window))
            elif block.attention is not None:
                layers.append(_local(attention(block, dtype), self.config.neighbourhood))
            layers.append(_local(feed_forward(block, dtype), 1))
        return Step(layers, None if stage.merge is None else Merge(stage.merge, dtype))
