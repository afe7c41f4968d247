"""Batches made on the training device, which holds all the pictures.

The batches have the same distribution as those of batches.py, but other samples. Pictures here are (..., 3,
height, width) floats from 0 to 255.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import count

import numpy as np
import torch
from numpy.typing import ArrayLike
from torch import Tensor

from ssrt.datasets.camera.filters import mirrored
from ssrt.training.data.batches import Batch
from ssrt.training.data.degradation import make_example
from ssrt.training.data.patches import detail
from ssrt.training.data.store import PictureStore, Stored
from ssrt.training.data.synthetic import LOBES
from ssrt.training.recipe import Recipe
from ssrt.training.rng import Purpose, seeded_rng

SHARING = 4
"""The number of pairs that share a simulated camera, since a GPU would idle through one at a time."""


class ResidentBatches:
    """One process's batches, indexed by step, each of as many pairs as `places`."""

    def __init__(
        self, store: PictureStore, recipe: Recipe, places: Sequence[int], device: torch.device
    ) -> None:
        self.recipe = recipe
        self.places = places
        self.device = device
        self.pairs = store.pairs
        self.photos = store.textures
        self.pixels = torch.from_numpy(np.fromfile(self.photos[0].file, np.uint8)).to(device).view(-1, 3)
        self.height, self.width = (
            side * recipe.model.scale for side in (recipe.data.height, recipe.data.width)
        )

    def stream(self, first_step: int) -> Iterator[Batch]:
        """Return the batches from `first_step` on."""
        return map(self.__getitem__, count(first_step))

    def __getitem__(self, step: int) -> Batch:
        recipe = self.recipe
        data = self.recipe.data
        size = len(self.places)
        random = seeded_rng(recipe.seed, Purpose.PAIR, step, self.places[0])
        made = random.binomial(size, recipe.synthetic.share) if self.pairs else size
        kinds = (self._synthesise, made), (self._cut_pairs, size - made)
        patches = torch.cat([make(n * data.candidates, random) for make, n in kinds if n], dim=1)
        patches = patches.unflatten(1, (size, -1))
        best = detail(patches[0, :, :, 1]).argmax(dim=1)
        truth = self._augment(patches[:, torch.arange(size, device=self.device), best], random)
        alike = data.degradation == "bicubic" and not (
            data.alone or data.grey or data.overexposed or data.mismatched
        )
        groups = truth.split(size if alike else SHARING, dim=1)
        examples = [make_example(group, recipe, random) for group in groups]
        batch = Batch(*(torch.cat(each, dim=1) for each in zip(*examples, strict=True)))
        if random.random() >= data.mixup:
            return batch
        partners = self._put(random.permutation(size))
        shares = self._put(random.beta(data.mixup_alpha, data.mixup_alpha, (size, 1, 1, 1)))
        return Batch(*(each[:, partners].lerp(each, shares) for each in batch))

    def _put(self, values: ArrayLike) -> Tensor:
        tensor = torch.from_numpy(np.array(values))
        return (tensor.float() if tensor.is_floating_point() else tensor).to(self.device)

    def _cut(
        self, pictures: list[Stored], tops: ArrayLike, lefts: ArrayLike, width: int, step: int = 1
    ) -> Tensor:
        """Every `step`th row of a patch of each picture, mirrored outwards where that is too small."""
        facts = self._put([(each.offset // 3, each.height, each.width) for each in pictures])
        start, rows, columns = facts.T[..., None, None]
        y = self._put(tops)[:, None, None] + torch.arange(0, self.height, step, device=self.device)[:, None]
        x = self._put(lefts)[:, None, None] + torch.arange(width, device=self.device)
        return self.pixels[start + mirrored(y, rows) * columns + mirrored(x, columns)].movedim(-1, 1).float()

    def _room(self, pictures: list[Stored]) -> np.ndarray:
        """Return the last row and the last column at which a patch can start in each."""
        return np.array([(each.height - self.height, each.width - self.width) for each in pictures]).T

    def _cut_pairs(self, size: int, random: np.random.Generator) -> Tensor:
        chosen = [self.pairs[index] for index in random.integers(len(self.pairs), size=size)]
        lefts, rights = ([pair[view] for pair in chosen] for view in (0, 1))
        room = self._room(lefts)
        rows, columns = random.integers(room + 1)
        patches = self._cut(lefts, rows, columns, self.width)
        if self.recipe.data.overlap:
            strips = self._cut(rights, rows, 0 * columns, room[1].max() + self.width, step=4)[:, 1]
            costs = (
                (strips.unfold(2, self.width, 1)[..., ::4] - patches[:, 1, ::4, None, ::4]).abs_().sum((1, 3))
            )
            past = torch.arange(costs.shape[1], device=self.device) > self._put(room[1])[:, None]
            columns = costs.masked_fill(past, math.inf).argmin(dim=1).cpu().numpy()
        reach = self.recipe.data.jitter * self.recipe.model.scale
        columns = random.integers(np.maximum(columns - reach, 0), np.minimum(columns + reach, room[1]) + 1)
        return torch.stack([patches, self._cut(rights, rows, columns, self.width)])

    def _synthesise(self, size: int, random: np.random.Generator) -> Tensor:
        """Make pairs from single photographs, as synthetic.py does."""
        limits = self.recipe.synthetic
        scale = self.recipe.model.scale
        down = np.round(random.uniform(-1, 1, size) * limits.row_offset * scale).astype(int)
        present = np.arange(limits.layers + 1)[:, None] <= random.integers(limits.layers + 1, size=size)
        disparities = np.sort(np.where(present, random.uniform(-1, 1, present.shape), 1), axis=0)
        views = torch.zeros(2, size, 3, self.height, self.width, device=self.device)
        for layer, across in enumerate(disparities * limits.disparity * scale):
            photos = [self.photos[index] for index in random.integers(len(self.photos), size=size)]
            rows, columns = random.integers(self._room(photos) + 1)
            taps = np.floor(across).astype(int)[:, None] + np.arange(1 - LOBES, LOBES + 1)
            weights = np.sinc(taps - across[:, None]) * np.sinc((taps - across[:, None]) / LOBES)
            wide = self._cut(photos, rows + down, columns + taps[:, 0], self.width + 2 * LOBES - 1)
            right = torch.einsum(
                "nchwt,nt->nchw", wide.unfold(3, 2 * LOBES, 1), self._put(weights / weights.sum(1)[:, None])
            )
            texture = torch.stack([self._cut(photos, rows, columns, self.width), right])
            covered = self._shapes(down, across, random) * self._put(present[layer]).view(-1, 1, 1, 1)
            views = views.lerp(texture, covered) if layer else texture
        tint = 0.75 * random.uniform(-1, 1, (size, 1, 1, 1)) + 0.25 * random.uniform(-1, 1, (size, 3, 1, 1))
        views[1] *= 1 + limits.exposure * self._put(tint)
        return views.round().clamp(0, 255)

    def _shapes(self, down: np.ndarray, across: np.ndarray, random: np.random.Generator) -> Tensor:
        """Return (2, pairs, 1, height, width): how much of a pixel a turned ellipse or rectangle covers."""
        row, column, first, second, angle, kind = self._put(random.random((6, len(down), 1, 1, 1)))
        down_by, across_by = (
            self._put(np.stack([0 * each, each])).view(2, -1, 1, 1, 1) for each in (down, across)
        )
        y = torch.arange(self.height, device=self.device)[:, None] + down_by - row * self.height
        x = torch.arange(self.width, device=self.device) + across_by - column * self.width
        radii = [1 + (0.1 + 0.4 * each) * math.sqrt(self.height * self.width) for each in (first, second)]
        cos, sin = (angle * math.pi).cos(), (angle * math.pi).sin()
        u = (x * cos + y * sin).abs() / radii[0]
        v = (y * cos - x * sin).abs() / radii[1]
        distance = torch.where(kind < 0.5, u.hypot(v), u.maximum(v))
        return (0.5 + (1 - distance) * radii[0].minimum(radii[1])).clamp(0, 1)

    def _augment(self, truth: Tensor, random: np.random.Generator) -> Tensor:
        data = self.recipe.data
        size = truth.shape[1]
        for axes in ((0, 4), (3,)) if data.flips else ():
            truth = truth.where(self._put(random.random((size, 1, 1, 1)) < 0.5), truth.flip(axes))
        if data.shuffle_colours:
            truth = truth.take_along_dim(self._put(random.random((1, size, 3, 1, 1)).argsort(axis=2)), dim=2)
        return truth
