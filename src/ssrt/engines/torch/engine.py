"""The layers of the `torch` engine, put in order."""

import copy
from collections.abc import Callable

import torch
from torch import Tensor

from ssrt.engines.hardware import DTYPES
from ssrt.engines.torch.channel import DualWindow
from ssrt.engines.torch.convolution import Convolution
from ssrt.engines.torch.feed_forward import FeedForward
from ssrt.engines.torch.heap import retained_heap
from ssrt.engines.torch.merge import Merge, value_space
from ssrt.engines.torch.neighbourhood import Neighbourhood
from ssrt.engines.torch.plain import PlainAttention, PlainMerge
from ssrt.engines.torch.upsampler import Upsampler
from ssrt.model import SSRT
from ssrt.model.channel import ChannelAttention
from ssrt.model.layers import pixels
from ssrt.model.merge import PixelMerge
from ssrt.model.neighbourhood import NeighbourhoodAttention
from ssrt.model.network import bicubic, pad_to_windows
from ssrt.model.stage import Stage, TransformerBlock
from ssrt.progress import Progress

Layer = Callable[[Tensor, Tensor], None]
"""Reads one view's features from its first argument, and writes the new ones to its second."""


def prepare_stage(stage: Stage, dtype: torch.dtype) -> tuple[list[Layer], Merge | PlainMerge | None]:
    """The layers that a stage applies to each view, and its merge."""
    layers: list[Layer] = []
    for block in stage.blocks:
        assert isinstance(block, TransformerBlock)
        if isinstance(block.attention, NeighbourhoodAttention):
            layers.append(Neighbourhood(block, dtype))
        elif isinstance(block.attention, ChannelAttention):
            layers.append(DualWindow(block, dtype))
        elif block.attention is not None:
            layers.append(PlainAttention(block, dtype))
        layers.append(FeedForward(block, dtype))
    merge = PlainMerge if isinstance(stage.merge, PixelMerge) else Merge
    return layers, None if stage.merge is None else merge(stage.merge, dtype)


class TorchEngine:
    """Runs any model on any device. In bf16, the stem, the residual stream and matching stay in float32."""

    name = "torch"

    @torch.no_grad()
    def __init__(self, model: SSRT, device: torch.device, precision: str) -> None:
        model = copy.deepcopy(model).to(device, torch.float32)
        dtype = DTYPES[precision]
        self.scale, self.window = model.config.scale, model.config.window
        self.device, self.precision = device, precision
        assert model.stem.bias is not None
        self.stem = Convolution(model.stem.weight, model.stem.bias, torch.float32)
        self.stages = [prepare_stage(stage, dtype) for stage in model.stages if isinstance(stage, Stage)]
        self.upsampler = Upsampler(model, dtype)

    def __call__(self, views: Tensor, search: int, progress: Progress) -> Tensor:
        """See `Engine`."""
        with retained_heap(), torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            features = self._features(views, search, progress)
            enlarged = bicubic(views.contiguous(), self.scale)
            for view, picture in zip(features, enlarged, strict=True):
                self.upsampler(view, picture)
        progress(1.0)
        return enlarged

    def _features(self, views: Tensor, search: int, progress: Progress) -> list[Tensor]:
        padded = pixels(pad_to_windows(views, self.window)).contiguous()
        features = [self.stem(view).contiguous() for view in padded]
        # Layers write to and fro between buffers that exist, since fresh memory costs a fault a page.
        spare, values = torch.empty_like(features[0]), value_space(features[0], DTYPES[self.precision])
        done, steps = 0, 1 + 2 * sum(len(layers) for layers, _ in self.stages)
        for layers, merge in self.stages:
            for view in (0, 1):
                for layer in layers:
                    layer(features[view], spare)
                    features[view], spare = spare, features[view]
                    done += 1
                    progress(done / steps)
            if merge is not None:
                merge(features[0], features[1], search, values)
        return features
