"""All that differs from step to step but the batch, as tensors, so that one CUDA graph serves every step."""

from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ssrt.training.recipe import Recipe
from ssrt.training.rng import Purpose, seeded_rng

STABILITY_NOISE = 3 / 255
"""The standard deviation of the noise in stability training (Zheng et al., 2016)."""
CRITIC_MARGIN = 16
"""The critic sees a picture less so many rows and columns, so that VGG16's pooling lies anywhere on it."""
DISCRIMINATOR_WARM_UP = 200
"""The steps over which the discriminators' advice comes in, since at first it is noise."""


class StepValues(NamedTuple):
    """The schedule's and the random values of one step."""

    rate: Tensor
    forgetting: Tensor
    """The weight of the newest weights in their average."""
    warmth: Tensor
    """The fraction of their strength that the discriminators have reached."""
    stage_factors: Tensor
    """Stochastic depth: 0 for a skipped stage, and 1 / (1 - p) for the others."""
    critic_corner: Tensor
    """(top, left) of what the critic sees, each from 0 to 1."""
    disturbed_eye: Tensor
    """(2 views, 1, 1, 1, 1): 1 for the view that gets `noise`. The views take turns."""
    noise: Tensor
    """(3, height, width), which all pairs share, so that it does not depend on how the batch is divided."""


def step_values(recipe: Recipe, step: int, rate: float) -> StepValues:
    """Return the values for a step, counted from 0, on the CPU."""
    skipping = recipe.stochastic_depth
    random = seeded_rng(recipe.seed, Purpose.LOSS, step)
    noisy = (3, recipe.data.height, recipe.data.width) if recipe.loss.stability else (1,)
    values = (
        rate,
        max(1 - recipe.average, 9 / (step + 9)),  # A short memory at first soon forgets the starting weights.
        min(step / DISCRIMINATOR_WARM_UP, 1),
        (seeded_rng(recipe.seed, Purpose.DEPTH, step).random(recipe.model.stages) >= skipping)
        / (1 - skipping),
        random.random(2),
        np.eye(2)[step % 2].reshape(2, 1, 1, 1, 1),
        random.normal(0, STABILITY_NOISE, noisy),
    )
    return StepValues(*(torch.tensor(each, dtype=torch.float32) for each in values))
