"""Distillation: a teacher's results are mixed into each new batch's ground truth."""

from collections.abc import Iterator

import torch

from ssrt.training.data.batches import Batch
from ssrt.training.recipe import Recipe
from ssrt.upscaler.upscaler import load


class Teacher:
    """The model that a recipe's `loss.teacher` names. Without one, batches pass unchanged."""

    def __init__(self, recipe: Recipe, device: torch.device, precision: str) -> None:
        name = recipe.loss.teacher
        self._upscale = (
            load(name, scale=recipe.model.scale, device=device, precision=precision) if name else None
        )
        self._share = recipe.loss.taught
        self._device = device

    def teach(self, batches: Iterator[Batch]) -> Iterator[Batch]:
        """Yield each batch with its ground truth moved towards the teacher's results."""
        for batch in batches:
            if self._upscale is None:
                yield batch
                continue
            inputs, truth = (each.to(self._device, non_blocking=each.is_pinned()) for each in batch)
            results = torch.stack(self._upscale(inputs[0], inputs[1], 0)).clamp(0, 1)
            yield Batch(inputs, truth.lerp(results, self._share))
