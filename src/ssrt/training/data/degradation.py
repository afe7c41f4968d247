"""From a recipe's truth to the inputs that the network gets, and to the results that it should give."""

import numpy as np
import torch
from torch import Tensor

from ssrt.datasets.camera import filters, sensor, simple
from ssrt.training.recipe import Recipe

TRUTH_RADIUS = 1.5
"""The standard deviation of `data.sharpen`'s unsharp mask, in pixels of the truth."""

MOST_BRIGHTENING = 2.2
"""`data.overexposed` multiplies levels by up to this, which is two and a half stops."""


def degrade(truth: Tensor, recipe: Recipe, random: np.random.Generator) -> Tensor:
    """Make the inputs for (..., 3, height, width), in which 255 is white."""
    pictures, scale = truth.flatten(0, -4), recipe.model.scale
    match recipe.data.degradation:
        case "bicubic":
            inputs = filters.downscale(pictures.clamp(max=255), scale)
        case "camera":
            inputs = simple.degrade(pictures.clamp(max=255), scale, random)
        case "sensor":
            inputs = sensor.photograph(pictures, scale, recipe.camera, random)
    return inputs.unflatten(0, truth.shape[:-3])


def make_example(
    truth: Tensor, recipe: Recipe, random: np.random.Generator, given: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Return inputs and targets in 0 to 1, for (2 views, ..., 3, height, width) that share a camera."""
    data = recipe.data
    # Nothing is drawn for a share of 0, so that older recipes keep their batches.
    if data.grey and given is None and random.random() < data.grey:
        truth = filters.to_ycc(truth)[..., :1, :, :].round().expand_as(truth)
    if data.overexposed and given is None and random.random() < data.overexposed:
        truth = (truth * random.uniform(1, MOST_BRIGHTENING)).round()
    inputs = degrade(truth, recipe, random) if given is None else given
    if data.alone and random.random() < data.alone:
        inputs, truth = (torch.stack([each[0], each[0]]) for each in (inputs, truth))
    return inputs / 255, filters.sharpen(truth, TRUTH_RADIUS, data.sharpen).clamp(0, 255) / 255
