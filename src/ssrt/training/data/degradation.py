"""From ground truth to the network's inputs and targets, as a recipe says."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ssrt.datasets.camera import filters, sensor
from ssrt.training.recipe import Recipe

TRUTH_RADIUS = 1.5
"""The standard deviation of `data.sharpen`'s unsharp mask, in pixels of the ground truth."""

MOST_BRIGHTENING = 2.2
"""`data.overexposed` multiplies levels by up to this, which is two and a half stops."""

MOST_TINT = 1.35
"""`data.mismatched` multiplies or divides each colour of one view by up to this."""


class Batch(NamedTuple):
    """Low-resolution inputs and their ground truth, each (2 views, pairs, 3, height, width) in 0 to 1."""

    inputs: Tensor
    truth: Tensor
    matches: Tensor
    """(1, pairs, pixels): each right pixel's place in the flattened left ground truth, or -1 if unknown.

    Without a loss that needs them, there are no pixels.
    """


def degrade(truth: Tensor, recipe: Recipe, random: np.random.Generator) -> Tensor:
    """Make the inputs for (..., 3, height, width), in which 255 is white."""
    scale = recipe.model.scale
    if recipe.data.degradation == "bicubic":
        return filters.downscale(truth.clamp(max=255), scale)
    return sensor.photograph(truth.flatten(0, -4), scale, recipe.camera, random).unflatten(
        0, truth.shape[:-3]
    )


def mismatch(truth: Tensor, random: np.random.Generator) -> tuple[Tensor, bool]:
    """Spoil one of (2 views, ..., 3, height, width), to teach the network when not to borrow from it.

    Also tells whether the views still show one scene.
    """

    def blank(view: Tensor) -> Tensor:
        colour = random.uniform(-40, 295, (3, 1, 1)).clip(0, 255) * (random.random() < 0.8)
        return filters.like(colour, view).expand_as(view)

    views = [*truth]
    eye = random.integers(2)
    kind = random.random()
    if is_tinted := kind < 0.75:
        views[eye] = views[eye] * filters.like(MOST_TINT ** random.uniform(-1, 1, (3, 1, 1)), truth)
    elif kind < 0.87:  # Upside down and recoloured, no row shows what the other view's does.
        views[eye] = views[eye].flip(-2, -1)[..., random.permutation(3).tolist(), :, :]
    elif kind < 0.95:
        views[eye] = blank(views[eye])
    else:
        views = [*map(blank, views)]
    return torch.stack(views).round().clamp(0, 255), is_tinted


def photograph(truth: Tensor, matches: Tensor, recipe: Recipe, random: np.random.Generator) -> Batch:
    """Make examples of (2 views, pairs, 3, height, width) in 0 to 255, which share a camera."""
    data = recipe.data
    mismatched, grey, overexposed, alone = random.random(4)
    are_matched = True
    if mismatched < data.mismatched:
        truth, are_matched = mismatch(truth, random)
    if grey < data.grey:
        truth = filters.to_ycc(truth)[..., :1, :, :].round().expand_as(truth)
    if overexposed < data.overexposed:
        truth = (truth * random.uniform(1, MOST_BRIGHTENING)).round()
    inputs = degrade(truth, recipe, random)
    if alone < data.alone:
        inputs, truth, are_matched = inputs[:1].expand_as(inputs), truth[:1].expand_as(truth), False
    return example(inputs, truth, matches if are_matched else torch.full_like(matches, -1), recipe)


def example(inputs: Tensor, truth: Tensor, matches: Tensor, recipe: Recipe) -> Batch:
    """Finish inputs and their ground truth, which are in 0 to 255."""
    truth = filters.sharpen(truth, TRUTH_RADIUS, recipe.data.sharpen)
    return Batch(inputs / 255, truth.clamp(0, 255).div_(255), matches)
