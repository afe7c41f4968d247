"""The layers of the `native` engine, put in order."""

import copy

import torch
from torch import Tensor

from ssrt.engines.native.layers import FeedForward, Neighbourhood, Upsampler, Windows
from ssrt.engines.native.library import Kernels
from ssrt.engines.native.merge import Merge
from ssrt.engines.pipeline import Layer, Pipeline, Step
from ssrt.errors import SSRTError
from ssrt.model import SSRT, Config
from ssrt.model.neighbourhood import NeighbourhoodAttention
from ssrt.model.stage import Stage, TransformerBlock


def obstacle(config: Config, device: torch.device, precision: str) -> str | None:
    """Why the engine cannot run such a network, or None if it can."""
    if device.type != "cpu":
        return "it runs on the CPU only"
    if config.channel_attention == "global" and "tatb" in config.blocks:
        return "it has no kernel for global channel attention"
    if config.cross_attention == "pixel" and config.merging_stages:
        return "it has no kernel for pixel-wise cross attention"
    try:
        Kernels(precision)
    except SSRTError as error:
        return str(error)
    return None


class NativeEngine(Pipeline):
    """Runs a model that has no `obstacle`, on as many threads as PyTorch uses."""

    name = "native"

    @torch.no_grad()
    def __init__(self, model: SSRT, device: torch.device, precision: str) -> None:
        model = copy.deepcopy(model).to(device, torch.float32)
        super().__init__(model, device, precision)
        self.kernels = Kernels(precision)
        with torch.autocast("cpu", enabled=False):
            self.steps = [self._prepare(stage) for stage in model.stages if isinstance(stage, Stage)]
            self.upsampler = Upsampler(model, self.kernels)

    def _prepare(self, stage: Stage) -> Step:
        kernels = self.kernels
        layers: list[Layer] = []
        for block in stage.blocks:
            assert isinstance(block, TransformerBlock)
            if isinstance(block.attention, NeighbourhoodAttention):
                layers.append(Neighbourhood(block, kernels))
            elif block.attention is not None:
                layers.append(Windows(block, kernels))
            layers.append(FeedForward(block, kernels))
        if stage.merge is None:
            return Step(layers, None)
        return Step(layers, Merge(stage.merge, kernels, Kernels("fp32", kernels.seconds)))

    def upsample(self, features: Tensor, view: Tensor, enlarged: Tensor) -> None:
        """See `Pipeline`."""
        self.upsampler(features, view, enlarged)
