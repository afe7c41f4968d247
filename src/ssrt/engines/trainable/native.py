"""Layers whose forward and backward passes are the native kernels of csrc/learning."""

from collections.abc import Sequence
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssrt.engines.folding import depthwise_taps, projection_rows
from ssrt.engines.native.library import Kernels
from ssrt.model import merge
from ssrt.model.channel import ChannelAttention
from ssrt.model.config import HEAD_WIDTH
from ssrt.model.layers import GatedFeedForward, Projection, pixels, planes
from ssrt.model.neighbourhood import NeighbourhoodAttention
from ssrt.model.stage import Stage, TransformerBlock

GATE, NEIGHBOURHOOD, CHANNEL = range(3)
GATE_GROUP = 32
"""Hidden channels that are computed together."""

Core = tuple[int, int, int]
"""Its kind, the side of its neighbourhood or window, and the width of a head."""


class _Branch(torch.autograd.Function):
    """The weights are those of `Branch` in csrc/interface.h."""

    @staticmethod
    def forward(context: Any, kernels: Kernels, core: Core, features: Tensor, *weights: Tensor) -> Tensor:
        features, *dense = (each.detach().contiguous() for each in (features, *weights))
        context.save_for_backward(features, *dense)
        context.kernels, context.core, result = kernels, core, torch.empty_like(features)
        kernels.call("branch_forward", slice(0, len(features)), (*core, *dense), features, result)
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        (features, *weights), gradient = context.saved_tensors, gradient.contiguous()
        by_view = tuple(each.new_zeros(len(features), *each.shape) for each in weights[:-1])
        result = torch.empty_like(features)
        arguments = (*context.core, *weights), features, gradient, result, by_view
        context.kernels.call("branch_backward", slice(0, len(features)), *arguments)
        return None, None, result, *(each.sum(0) for each in by_view), gradient.flatten(0, 2).sum(0)


class _Project(torch.autograd.Function):
    """The weights are those of `Projecting` in csrc/interface.h."""

    @staticmethod
    def forward(context: Any, kernels: Kernels, *inputs: Tensor) -> Tensor:
        features, first, taps = (each.detach().contiguous() for each in inputs)
        context.save_for_backward(features, first, taps)
        context.kernels, result = kernels, features.new_empty(*features.shape[:3], taps.shape[1])
        kernels.call("projection_forward", slice(0, len(features)), (first, taps), features, result)
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        features, *weights = context.saved_tensors
        by_view = [each.new_zeros(len(features), *each.shape) for each in weights]
        result = torch.empty_like(features)
        arguments = tuple(weights), features, gradient.contiguous(), result, *by_view
        context.kernels.call("projection_backward", slice(0, len(features)), *arguments)
        return None, result, *(each.sum(0) for each in by_view)


class _Transfer(torch.autograd.Function):
    """Add what is borrowed to `features`. The inputs are those of `Transfer` in csrc/interface.h."""

    @staticmethod
    def forward(context: Any, kernels: Kernels, winners: Tensor, features: Tensor, *inputs: Tensor) -> Tensor:
        inputs = tuple(each.detach().contiguous() for each in inputs)
        context.save_for_backward(winners, *inputs)
        context.kernels, result = kernels, features.detach().clone(memory_format=torch.contiguous_format)
        kernels.call("transfer_forward", slice(0, len(result)), inputs, winners, result)
        return result

    @staticmethod
    def backward(context: Any, gradient: Tensor) -> tuple[Tensor | None, ...]:
        winners, *inputs = context.saved_tensors
        results = tuple(map(torch.zeros_like, inputs))
        arguments = tuple(inputs), winners, gradient.contiguous(), results
        context.kernels.call("transfer_backward", slice(0, len(gradient)), *arguments)
        return None, None, gradient, *results


def _grouped(
    norm: nn.LayerNorm,
    layer: GatedFeedForward | NeighbourhoodAttention | ChannelAttention,
    gain: Tensor,
    parts: int,
    width: int,
) -> Sequence[Tensor]:
    """`first`, `taps`, `last` and `bias`. The projection has `parts`; a group takes `width` from each."""
    output, rows = layer.output, projection_rows(layer.project, norm).unflatten(0, (parts, -1))
    rows = F.pad(rows, (0, 0, 0, -rows.shape[1] % width)).unflatten(1, (-1, width))
    last = F.pad(output.weight * gain[:, None], (0, -output.in_features % GATE_GROUP))
    return *rows.permute(1, 3, 0, 2).flatten(2).split([len(gain) + 1, 10], dim=1), last.T, output.bias * gain


def attend(kernels: Kernels, block: TransformerBlock, features: Tensor) -> Tensor:
    """block.attend(features), for the paper's two kinds of attention."""
    layer, channels = block.attention, features.shape[-1]
    if isinstance(layer, NeighbourhoodAttention):
        weights = _grouped(block.attention_norm, layer, block.beta, 3, HEAD_WIDTH)
        own = F.pad(layer.position_bias.flatten(1), (0, 1), value=1.0) * layer.temperature[:, None]
        core = NEIGHBOURHOOD, (layer.position_bias.shape[-1] + 1) // 2, HEAD_WIDTH
    else:
        assert isinstance(layer, ChannelAttention)
        weights = _grouped(block.attention_norm, layer, block.beta, 1, 3 * channels // 2)
        temperatures = torch.stack([layer.fixed_temperature, layer.shifted_temperature])
        core = CHANNEL, layer.window, channels // temperatures.numel()
        own = temperatures.repeat_interleave(core[2], dim=1)
    return _Branch.apply(kernels, core, features, own, *weights)


def feed(kernels: Kernels, block: TransformerBlock, features: Tensor) -> Tensor:
    """block.feed(features)."""
    weights = _grouped(block.feed_forward_norm, block.feed_forward, block.gamma, 2, GATE_GROUP)
    return _Branch.apply(kernels, (GATE, 1, 1), features, torch.zeros(len(weights[0]), 1), *weights)


def _project(kernels: Kernels, layer: Projection, features: Tensor, gain: Tensor | float = 1.0) -> Tensor:
    """gain * layer(features), with zeros after it up to a multiple of 16 channels."""
    first = torch.cat([layer.pointwise.weight.T, layer.pointwise.bias[None]])
    padding = 0, -first.shape[1] % 16
    return _Project.apply(
        kernels, features, F.pad(first, padding), F.pad(depthwise_taps(layer).T * gain, padding)
    )


def cross_merge(kernels: Kernels, layer: merge.CrossMerge, features: Tensor) -> Tensor:
    """layer(features)."""
    cells = pixels(F.avg_pool2d(planes(_project(kernels, layer.match, features)), 2))
    cells = cells[..., : layer.match.pointwise.out_features].contiguous()
    others, (left, right) = merge.other_views(cells), features.chunk(2)
    values = [_project(kernels, layer.value, *each) for each in ((right, layer.beta), (left, layer.gamma))]
    with torch.no_grad():
        _, winners = merge.best_matches(cells, others)
    return _Transfer.apply(kernels, winners, features, cells, others, torch.cat(values))


def run_stage(kernels: Kernels, stage: Stage, features: Tensor) -> Tensor:
    """stage(features). The ablations' own layers run as the model has them."""
    for block in stage.blocks:
        assert isinstance(block, TransformerBlock)
        usual = isinstance(block.attention, NeighbourhoodAttention | ChannelAttention)
        features = feed(kernels, block, attend(kernels, block, features) if usual else block.attend(features))
    if type(stage.merge) is merge.CrossMerge:
        return cross_merge(kernels, stage.merge, features)
    return features if stage.merge is None else stage.merge(features)
