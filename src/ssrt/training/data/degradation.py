"""From ground truth to the network's inputs and targets, as a recipe says."""

import numpy as np
import torch
from torch import Tensor

from ssrt.datasets.camera import filters, sensor, simple
from ssrt.training.recipe import Recipe

TRUTH_RADIUS = 1.5
"""The standard deviation of `data.sharpen`'s unsharp mask, in pixels of the ground truth."""

MOST_BRIGHTENING = 2.2
"""`data.overexposed` multiplies levels by up to this, which is two and a half stops."""

MOST_TINT = 1.35
"""`data.mismatched` multiplies or divides each colour of one view by up to this."""


def degrade(truth: Tensor, recipe: Recipe, random: np.random.Generator) -> Tensor:
    """Make the inputs for (..., 3, height, width), in which 255 is white."""
    pictures = truth.flatten(0, -4)
    scale = recipe.model.scale
    match recipe.data.degradation:
        case "bicubic":
            inputs = filters.downscale(pictures.clamp(max=255), scale)
        case "camera":
            inputs = simple.degrade(pictures.clamp(max=255), scale, random)
        case "sensor":
            inputs = sensor.photograph(pictures, scale, recipe.camera, random)
    return inputs.unflatten(0, truth.shape[:-3])


def mismatch(truth: Tensor, random: np.random.Generator) -> Tensor:
    """Spoil one of (2 views, ..., 3, height, width), to teach the network when not to borrow from it."""

    def blank(view: Tensor) -> Tensor:
        colour = random.uniform(-40, 295, (3, 1, 1)).clip(0, 255) * (random.random() < 0.8)
        return filters.like(colour, view).expand_as(view)

    kept = truth[0]
    spoilt = truth[1]
    kind = random.random()
    if kind < 0.75:
        spoilt = spoilt * filters.like(MOST_TINT ** random.uniform(-1, 1, (3, 1, 1)), spoilt)
    elif kind < 0.87:  # Upside down and recoloured, no row shows what the kept view's does.
        spoilt = spoilt.flip(-2, -1)[..., random.permutation(3).tolist(), :, :]
    elif kind < 0.95:
        spoilt = blank(spoilt)
    else:
        kept = blank(kept)
        spoilt = blank(spoilt)
    pair = torch.stack([kept, spoilt]).round().clamp(0, 255)
    return pair if random.random() < 0.5 else pair.flip(0, -1)  # A mirrored right view is a left view.


def make_example(
    truth: Tensor, recipe: Recipe, random: np.random.Generator, given: Tensor | None = None
) -> tuple[Tensor, Tensor]:
    """Return inputs and targets in 0 to 1, for (2 views, ..., 3, height, width) that share a camera."""
    data = recipe.data
    # Nothing is drawn for a fraction of 0, so that older recipes keep their batches.
    if data.mismatched and given is None and random.random() < data.mismatched:
        truth = mismatch(truth, random)
    if data.grey and given is None and random.random() < data.grey:
        truth = filters.to_ycc(truth)[..., :1, :, :].round().expand_as(truth)
    if data.overexposed and given is None and random.random() < data.overexposed:
        truth = (truth * random.uniform(1, MOST_BRIGHTENING)).round()
    inputs = degrade(truth, recipe, random) if given is None else given
    if data.alone and random.random() < data.alone:
        inputs, truth = (torch.stack([each[0], each[0]]) for each in (inputs, truth))
    return inputs / 255, filters.sharpen(truth, TRUTH_RADIUS, data.sharpen).clamp(0, 255) / 255
