"""The network's layers in terms of the kernels, for upscaling and for training alike."""

from collections.abc import Callable
from dataclasses import dataclass

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssrt.engines.folding import depthwise_taps, projection_rows
from ssrt.engines.hardware import mixed_precision
from ssrt.engines.search import Candidates
from ssrt.engines.triton.kernels.channel import dual_window
from ssrt.engines.triton.kernels.depthwise import depthwise
from ssrt.engines.triton.kernels.match import match
from ssrt.engines.triton.kernels.neighbourhood import neighbourhood
from ssrt.model.channel import ChannelAttention
from ssrt.model.layers import GatedFeedForward, Projection
from ssrt.model.merge import CrossMerge, other_views, overlap, transfer, widen
from ssrt.model.neighbourhood import NeighbourhoodAttention
from ssrt.model.stage import TransformerBlock

ALIGNMENT = 16
"""The feed-forward's hidden width is padded to this, as tensor cores want."""


@dataclass(frozen=True)
class Branch:
    """A residual branch, with its norm's and its gain's factors in its weights."""

    first: tuple[Tensor, Tensor]
    taps: Tensor
    core: Callable[[Tensor], Tensor] | None
    """None is the feed-forward's gate, which its convolution applies."""
    last: tuple[Tensor, Tensor]

    def project(self, features: Tensor) -> Tensor:
        """All that comes before the core."""
        standardised = F.layer_norm(features, features.shape[-1:]).to(self.first[0].dtype)
        return depthwise(F.linear(standardised, *self.first), self.taps, self.core is None)

    def add(self, features: Tensor, result: Tensor) -> Tensor:
        """All that comes after it."""
        return features + F.linear(result, *self.last)

    def __call__(self, features: Tensor) -> Tensor:
        projected = self.project(features)
        return self.add(features, self.core(projected) if self.core else projected)


def _branch(
    norm: nn.LayerNorm,
    layer: GatedFeedForward | NeighbourhoodAttention | ChannelAttention,
    gain: Tensor,
    core: Callable[[Tensor], Tensor] | None,
    dtype: torch.dtype,
) -> Branch:
    output, padding = layer.output, -layer.output.in_features % ALIGNMENT
    rows = projection_rows(layer.project, norm)
    if padding:
        rows = F.pad(rows.unflatten(0, (2, -1)), (0, 0, 0, padding)).flatten(0, 1)
    weight, bias, taps = rows.split([len(gain), 1, 10], dim=1)
    first = weight.to(dtype).contiguous(), bias[:, 0].to(dtype).contiguous()
    last = F.pad(output.weight * gain[:, None], (0, padding)).to(dtype), (output.bias * gain).to(dtype)
    return Branch(first, taps.T.contiguous(), core, last)


def attention(block: TransformerBlock, dtype: torch.dtype) -> Branch:
    """block.attend, for the paper's two kinds of attention."""
    layer = block.attention
    assert isinstance(layer, NeighbourhoodAttention | ChannelAttention)

    def core(qkv: Tensor) -> Tensor:
        if isinstance(layer, NeighbourhoodAttention):
            return neighbourhood(qkv, layer.position_bias, layer.temperature)[0]
        return dual_window(qkv, torch.cat([layer.fixed_temperature, layer.shifted_temperature]), layer.window)

    return _branch(block.attention_norm, layer, block.beta, core, dtype)


def feed_forward(block: TransformerBlock, dtype: torch.dtype) -> Branch:
    """block.feed."""
    return _branch(block.feed_forward_norm, block.feed_forward, block.gamma, None, dtype)


def cross_merge(layer: CrossMerge, features: Tensor, where: Candidates, dtype: torch.dtype) -> Tensor:
    """layer(features, n), for the candidates of an increment n."""

    def project(projection: Projection, dtype: torch.dtype) -> Tensor:
        with mixed_precision(features.device, dtype):
            return depthwise(projection.pointwise(features), depthwise_taps(projection).T, False)

    columns = project(layer.match, torch.float32).unflatten(2, (-1, 2)).sum(dim=3)
    cells, search = columns + columns.roll(-1, 1), where.span // where.tile_width // 2
    scores, winners = match(cells, other_views(cells), *where)
    values = widen(other_views(project(layer.value, dtype)), search, 2)
    to_left, to_right = transfer(values, *overlap(scores, winners)).chunk(2)
    return features + torch.cat([layer.beta * to_left, layer.gamma * to_right])
