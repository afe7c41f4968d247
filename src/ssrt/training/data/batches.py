"""Training batches. Each pair depends only on the seed, the step and its place in the batch."""

import os
from collections.abc import Iterator, Sequence
from functools import cache
from itertools import count
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor
from torch.utils.data import DataLoader, Dataset

from ssrt.training.data.degradation import make_example
from ssrt.training.data.patches import augment, cut_pair, detail
from ssrt.training.data.store import PictureStore
from ssrt.training.data.synthetic import synthesise
from ssrt.training.recipe import Recipe
from ssrt.training.rng import Purpose, seeded_rng

MOST_WORKERS = 12


class Batch(NamedTuple):
    """Low-resolution inputs and their ground truth, each (2 views, pairs, 3, height, width) in 0 to 1."""

    inputs: Tensor
    truth: Tensor


class Batches(Dataset[Batch]):
    """One process's batches, indexed by step.

    `places` are the positions in the whole batch that it makes.
    """

    def __init__(self, store: PictureStore, recipe: Recipe, places: Sequence[int]) -> None:
        self.recipe = recipe
        self.places = places
        self.pairs = store.pairs
        self.photos = store.textures

    def __getitem__(self, step: int) -> Batch:
        data = self.recipe.data
        random = seeded_rng(self.recipe.seed, Purpose.MIXUP, step)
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
        recipe = self.recipe
        random = seeded_rng(self.recipe.seed, Purpose.PAIR, step, place)
        if random.random() < recipe.synthetic.share or not self.pairs:
            patches = [synthesise(self.photos, recipe, random) for _ in range(recipe.data.candidates)]
        else:
            pairs = (self.pairs[random.integers(len(self.pairs))] for _ in range(recipe.data.candidates))
            patches = [cut_pair(pair, recipe.data, recipe.model.scale, random) for pair in pairs]
        best = max(patches, key=lambda views: float(detail(torch.from_numpy(views[0][..., 1]).float())))
        planes = torch.from_numpy(np.stack(augment(best, recipe.data, random))).movedim(-1, 1).float()
        scale = recipe.model.scale
        given = planes[:, 3:, ::scale, ::scale] if planes.shape[1] > 3 else None
        return make_example(planes[:, :3].contiguous(), recipe, random, given)

    def stream(self, first_step: int, workers: int, *, pinned: bool = False) -> Iterator[Batch]:
        """Return the batches from `first_step` on, made ahead by `workers` other processes, if any."""
        steps = count(first_step)
        loader = DataLoader(
            self, None, sampler=steps, num_workers=workers, pin_memory=pinned, generator=torch.Generator()
        )
        return iter(loader)


def default_workers(device: torch.device, processes_here: int) -> int:
    """Choose the number of data loader workers: none on a CPU, which has no cores to spare."""
    return 0 if device.type == "cpu" else min(MOST_WORKERS, (os.cpu_count() or 1) // processes_here)
