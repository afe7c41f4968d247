"""The blocks' layers and the upsampler: each lays out its weights once, and then only calls its kernel."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.engines.folding import ProjectionWeights, add_rim, fold_input, fold_output, fold_upsampler
from ssrt.engines.native.library import Kernels
from ssrt.engines.parts import Branch
from ssrt.engines.walk import NoKernel
from ssrt.model import SSRT
from ssrt.model.channel import ChannelAttention

BLOCK = 16
"""The inputs of a product come in whole blocks, so the paper's hidden width of 170 is padded to 176."""


class FeedForward:
    """target = source + gamma * ffn(norm(source))."""

    def __init__(self, branch: Branch, precision: str) -> None:
        output = branch.layer.output
        kernels = Kernels(precision)
        padding = -output.in_features % BLOCK

        def interleave(weights: Tensor) -> Tensor:
            """All gates, then all values -> a vector of each in turn."""
            halves = F.pad(weights.view(2, output.in_features, -1), (0, 0, 0, padding))
            return halves.unflatten(1, (-1, kernels.lanes)).transpose(0, 1).reshape(-1, *weights.shape[1:])

        projection = ProjectionWeights(*map(interleave, fold_input(branch)))
        self.kernels = kernels
        self.weights = (
            kernels.projection(projection, normalises=True),
            kernels.matrix(*fold_output(branch, padding)),
        )

    def __call__(self, source: Tensor, target: Tensor) -> None:
        self.kernels.sweep("feed_forward", len(source), source.shape[1], *self.weights, source, target)


class Neighbourhood:
    """target = source + beta * attention(norm(source))."""

    def __init__(self, branch: Branch, precision: str) -> None:
        layer = branch.layer
        self.kernels = Kernels(precision)
        self.weights = (
            self.kernels.projection(fold_input(branch), normalises=True),
            self.kernels.matrix(*fold_output(branch)),
            layer.position_bias.detach().contiguous(),
            layer.temperature.detach(),
        )

    def __call__(self, source: Tensor, target: Tensor) -> None:
        self.kernels.sweep("neighbourhood", len(source), source.shape[1], *self.weights, source, target)


class Windows:
    """target = source + beta * attention(norm(source)). Each grid of windows adds its own heads' part."""

    def __init__(self, branch: Branch, precision: str) -> None:
        layer = branch.layer
        self.kernels = Kernels(precision)
        if layer.window is None:
            raise NoKernel
        self.window: int = layer.window
        grids = (
            [(layer.fixed_temperature, 0), (layer.shifted_temperature, self.window // 2)]
            if isinstance(layer, ChannelAttention)
            else [(layer.temperature, 0)]
        )
        width = layer.output.in_features // len(grids)
        projections = zip(*(each.split(3 * width) for each in fold_input(branch)), strict=True)
        weight, bias = fold_output(branch)
        outputs = weight.T.contiguous().split(width)
        self.grids = [
            (
                self.kernels.projection(ProjectionWeights(*projection), normalises=True),
                temperature.repeat_interleave(width // len(temperature)),
                output,
                torch.zeros_like(bias) if shift else bias,
                width // len(temperature),
                self.window,
                shift,
            )
            for (temperature, shift), projection, output in zip(grids, projections, outputs, strict=True)
        ]

    def __call__(self, source: Tensor, target: Tensor) -> None:
        height, width, _ = source.shape
        for grid, base in zip(self.grids, (source, target), strict=False):
            self.kernels.sweep("channel", height, width, *grid, source, base, target, unit=self.window)


class Upsampler:
    """picture = bicubic(view) + upsampler(features), cropped to the picture."""

    def __init__(self, model: SSRT, precision: str) -> None:
        self.scale = model.config.scale
        self.kernels = Kernels(precision)
        self.unfolded = model.upsampler if model.config.upsampler == "paper" else None
        self.unshuffle = model.config.unshuffle
        weight, bias = fold_upsampler(model.upsampler, model.config.shuffle)
        taps = self.kernels.matrix(weight.permute(0, 2, 3, 1).flatten(1), bias)
        self.weights = taps, weight.shape[-1], self.scale, self.unshuffle, self.unfolded is not None

    def __call__(self, features: Tensor, view: Tensor, picture: Tensor) -> None:
        rows = math.ceil(view.shape[1] / self.unshuffle)
        self.kernels.sweep("upsample", rows, view.shape[2], *self.weights, features, view, picture)
        if self.unfolded is not None:
            add_rim(self.unfolded, self.scale, features, picture)
