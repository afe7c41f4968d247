"""Training batches. Each pair depends only on the seed, the step and its place in the batch."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count
from typing import NamedTuple

import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from ssrt.evaluation.datasets import as_tensor
from ssrt.evaluation.downscale import downscale
from ssrt.training.data.camera import degrade
from ssrt.training.data.patches import augment, cut_pair
from ssrt.training.data.shelf import Shelf
from ssrt.training.data.synthetic import synthesise
from ssrt.training.draws import Purpose, draws
from ssrt.training.recipe import Recipe

MOST_WORKERS = 12


class Batch(NamedTuple):
    """Each is (2 views, pairs, 3, height, width) in 0 to 1."""

    inputs: Tensor
    truth: Tensor


class Batches(Dataset[Batch]):
    """By step: the pairs at `places` of the batch, which are this process's share of it."""

    def __init__(self, shelf: Shelf, recipe: Recipe, places: Sequence[int]) -> None:
        self.recipe, self.places, self.pairs = recipe, places, shelf.pairs
        self.photos = shelf.singles or [left for left, _ in shelf.pairs]

    def __getitem__(self, step: int) -> Batch:
        data, random = self.recipe.data, draws(self.recipe.seed, Purpose.MIXUP, step)
        pair = cache(lambda place: self._pair(step, place))

        def stack(places: Sequence[int]) -> list[Tensor]:
            return [torch.stack(each, dim=1) for each in zip(*map(pair, places), strict=True)]

        own = stack(self.places)
        if random.random() >= data.mixup:
            return Batch(*own)
        partners = random.permutation(data.batch)[self.places].tolist()
        shares = random.beta(data.mixup_alpha, data.mixup_alpha, data.batch)[self.places]
        weights = torch.from_numpy(shares).float().view(-1, 1, 1, 1)
        return Batch(*(other.lerp(mine, weights) for mine, other in zip(own, stack(partners), strict=True)))

    def _pair(self, step: int, place: int) -> tuple[Tensor, Tensor]:
        recipe, scale = self.recipe, self.recipe.model.scale
        random = draws(recipe.seed, Purpose.PAIR, step, place)
        if random.random() < recipe.synthetic.share or not self.pairs:
            truth = synthesise(self.photos, recipe, random)
        else:
            truth = cut_pair(self.pairs[random.integers(len(self.pairs))], recipe.data, scale, random)
        truth = augment(truth, recipe.data, random)
        if recipe.data.degradation == "camera":
            return as_tensor([degrade(view, scale, random) for view in truth]), as_tensor(truth)
        return as_tensor([downscale(view, scale) for view in truth]), as_tensor(truth)

    def stream(self, first_step: int, workers: int) -> Iterator[Batch]:
        """The batches from `first_step` on, made ahead by `workers` other processes if that is not 0."""
        steps = count(first_step)
        return iter(DataLoader(self, None, sampler=steps, num_workers=workers, generator=torch.Generator()))


def default_workers(device: torch.device, processes_here: int) -> int:
    """A CPU has no cores to spare, but a GPU would wait for its batches."""
    return 0 if device.type == "cpu" else min(MOST_WORKERS, (os.cpu_count() or 1) // processes_here)
