"""The layers of the `torch` engine, put in order."""

import copy
from functools import partial

import torch
from torch import Tensor

from ssrt.engines.bands import in_bands_that_fit
from ssrt.engines.hardware import DTYPES
from ssrt.engines.pipeline import Layer, Pipeline, Step
from ssrt.engines.search import Plan
from ssrt.engines.torch.channel import DualWindow
from ssrt.engines.torch.feed_forward import FeedForward
from ssrt.engines.torch.heap import retained_heap
from ssrt.engines.torch.merge import Merge
from ssrt.engines.torch.neighbourhood import Neighbourhood
from ssrt.engines.torch.plain import PlainAttention, PlainMerge
from ssrt.engines.torch.upsampler import Upsampler
from ssrt.model import SSRT
from ssrt.model.channel import ChannelAttention
from ssrt.model.merge import PixelMerge
from ssrt.model.neighbourhood import NeighbourhoodAttention
from ssrt.model.stage import Stage, TransformerBlock
from ssrt.progress import Progress


class TorchEngine(Pipeline):
    """Runs any model on any device."""

    name = "torch"

    @torch.no_grad()
    def __init__(self, model: SSRT, device: torch.device, precision: str) -> None:
        model, dtype = copy.deepcopy(model).to(device, torch.float32), DTYPES[precision]
        super().__init__(model, device, precision)
        self.steps = [self.prepare_stage(stage, dtype) for stage in model.stages if isinstance(stage, Stage)]
        self.upsampler = Upsampler(model, dtype)

    def prepare_stage(self, stage: Stage, dtype: torch.dtype) -> Step:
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
        return Step(layers, None if stage.merge is None else merge(stage.merge, dtype))

    def upsample(self, features: Tensor, view: Tensor, enlarged: Tensor) -> None:
        """See `Pipeline`."""
        self.upsampler(features, view, enlarged)

    def __call__(self, views: Tensor, search: Plan, progress: Progress) -> Tensor:
        """See `Engine`."""
        with retained_heap():
            return in_bands_that_fit(partial(super().__call__, views, search, progress))
