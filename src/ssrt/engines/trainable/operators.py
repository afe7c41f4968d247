"""A stage in PyTorch's operators alone."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.engines.hardware import mixed_precision
from ssrt.engines.trainable import channel, neighbourhood
from ssrt.engines.trainable.projection import add_output, project
from ssrt.model.channel import ChannelAttention
from ssrt.model.neighbourhood import NeighbourhoodAttention
from ssrt.model.stage import Stage, TransformerBlock

CPU_PIECE = 64
"""The most hidden channels that a CPU projects at once; see `project`."""


def attend(block: TransformerBlock, features: Tensor, dtype: torch.dtype) -> Tensor:
    """block.attend(features)."""
    layer, channels = block.attention, features.shape[-1]
    if isinstance(layer, NeighbourhoodAttention):
        qkv = project(features, block.attention_norm, layer.project, [channels] * 3, dtype)
        return add_output(features, [neighbourhood.attend(layer, *qkv)], layer.output, block.beta)
    if isinstance(layer, ChannelAttention):
        qkv = project(features, block.attention_norm, layer.project, [channels, channels // 2] * 2, dtype)
        return add_output(features, channel.attend(layer, *qkv), layer.output, block.beta)
    with mixed_precision(features.device, dtype):
        return block.attend(features)


def feed(block: TransformerBlock, features: Tensor, dtype: torch.dtype) -> Tensor:
    """block.feed(features)."""
    layer, hidden = block.feed_forward, block.feed_forward.output.in_features
    most = CPU_PIECE if features.is_cpu else hidden
    widths = [min(most, hidden - first) for first in range(0, hidden, most)]
    pieces = project(features, block.feed_forward_norm, layer.project, widths * 2, dtype)
    gated = [
        F.gelu(gate) * value for gate, value in zip(pieces[: len(widths)], pieces[len(widths) :], strict=True)
    ]
    return add_output(features, gated, layer.output, block.gamma)


def run_stage(stage: Stage, features: Tensor, dtype: torch.dtype) -> Tensor:
    """stage(features)."""
    for block in stage.blocks:
        assert isinstance(block, TransformerBlock)
        features = feed(block, attend(block, features, dtype), dtype)
    if features.requires_grad:
        # The merge and the upsampler return their gradients as planes, which every block would then copy.
        features.register_hook(Tensor.contiguous)
    with mixed_precision(features.device, dtype):
        return features if stage.merge is None else stage.merge(features)
