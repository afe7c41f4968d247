"""The layers put in order, with stochastic depth and activation checkpointing."""

from collections.abc import Sequence

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ssrt.engines.hardware import mixed_precision
from ssrt.engines.native.library import Kernels
from ssrt.engines.trainable import channel, native, neighbourhood
from ssrt.engines.trainable.projection import add_output, project
from ssrt.engines.trainable.upsampler import upsample
from ssrt.model import SSRT
from ssrt.model.channel import ChannelAttention
from ssrt.model.layers import planes
from ssrt.model.merge import CrossMerge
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


def run_stage(stage: Stage, features: Tensor, dtype: torch.dtype, kernels: Kernels | None) -> Tensor:
    """stage(features)."""
    for block in stage.blocks:
        assert isinstance(block, TransformerBlock)
        if kernels is None:
            features = feed(block, attend(block, features, dtype), dtype)
        elif isinstance(block.attention, NeighbourhoodAttention | ChannelAttention):
            features = native.feed(kernels, block, native.attend(kernels, block, features))
        else:
            features = native.feed(kernels, block, attend(block, features, dtype))
    if features.requires_grad:
        # The merge and the upsampler return their gradients as planes, which every block would then copy.
        features.register_hook(Tensor.contiguous)
    if kernels and type(stage.merge) is CrossMerge:
        return native.cross_merge(kernels, stage.merge, features)
    with mixed_precision(features.device, dtype):
        return features if stage.merge is None else stage.merge(features)


class Trainable(nn.Module):
    """A model as training runs it. With `recompute`, the backward pass keeps only each stage's input."""

    def __init__(
        self, model: SSRT, dtype: torch.dtype, *, engine: str = "torch", recompute: bool = False
    ) -> None:
        super().__init__()
        self.model, self.dtype, self.recompute = model, dtype, recompute
        self.kernels = Kernels("fp32") if engine == "native" else None

    def forward(self, views: Tensor, factors: Sequence[float]) -> Tensor:
        """(left views + right views, 3, height, width) -> the same enlarged, at n = 0.

        The change that each stage makes is multiplied by its factor, and a factor of 0 skips the stage.
        """
        model, dtype = self.model, self.dtype
        features = model.embed(views)
        for stage, factor in zip(model.stages, factors, strict=True):
            assert isinstance(stage, Stage)
            if factor == 0:
                continue
            if self.recompute:
                changed = checkpoint(run_stage, stage, features, dtype, self.kernels, use_reentrant=False)
            else:
                changed = run_stage(stage, features, dtype, self.kernels)
            features = changed if factor == 1 else features.lerp(changed, factor)
        with mixed_precision(views.device, dtype):
            if model.config.upsampler == "paper":
                detail = upsample(model.upsampler, planes(features), model.config.scale)
            else:
                detail = model.upsampler(planes(features))
        return model.add_detail(views, detail)
