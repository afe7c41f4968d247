"""Choosing patches, cutting them from real pairs, and augmenting them."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from torch import Tensor

from ssrt.training.data.store import PictureStore
from ssrt.training.recipe import Data, Recipe

AREA_POWER = 0.75
"""A picture's odds are its area to this power, so that a few large ones do not crowd out the rest."""
SPARSE = 4
"""Patches are judged and compared by every so many rows or columns."""


def choose_patches(
    store: PictureStore,
    pictures: NDArray[np.int64],
    count: int,
    recipe: Recipe,
    device: torch.device,
    random: np.random.Generator,
) -> tuple[Tensor, Tensor]:
    """Sample from (choices, views, 3) `Stored` pictures, and return them with (count, 2) top left corners."""
    height, width = recipe.truth_size
    sizes = pictures[:, 0, 1:]
    odds = sizes.prod(axis=1) ** AREA_POWER
    drawn = random.choice(len(pictures), count * recipe.data.candidates, p=odds / odds.sum())
    tables = pictures[drawn], random.integers(sizes[drawn] - (height, width) + 1)
    chosen, corners = (torch.from_numpy(each).to(device) for each in tables)
    if recipe.data.candidates == 1:
        return chosen, corners
    upper, lower = (
        store.cut(chosen[:, 0], corners, range(first, height - 1 + first, 2 * SPARSE), width)[:, 1].float()
        for first in (0, 1)
    )
    detail = (lower[..., 1:] - upper[..., :-1]).abs().mean(dim=(1, 2)).view(count, -1)
    best = detail.argmax(dim=1) + recipe.data.candidates * torch.arange(count, device=device)
    return chosen[best], corners[best]


def _best_overlap(store: PictureStore, pairs: Tensor, corners: Tensor, height: int, width: int) -> Tensor:
    """Return the column at which each right view most resembles its left patch, by least squares."""
    rows = range(0, height, 2 * SPARSE)
    wanted = store.cut(pairs[:, 0], corners, rows, width)[:, 1, :, ::SPARSE] - 128.0
    starts = F.pad(corners[:, :1], (0, 1))
    strips = store.cut(pairs[:, 1], starts, rows, int(pairs[:, 1, 2].max()))[:, 1] - 128.0
    products = F.conv1d(strips.flatten(0, 1)[None], wanted, dilation=SPARSE, groups=len(pairs))[0]
    energies = strips.square().sum(dim=1).unfold(1, SPARSE * (wanted.shape[2] - 1) + 1, 1)[..., ::SPARSE]
    costs = energies.sum(dim=2) - 2 * products
    is_outside = torch.arange(costs.shape[1], device=costs.device) > pairs[:, 1, 2:] - width
    return costs.masked_fill(is_outside, math.inf).argmin(dim=1)


def cut_pairs(
    store: PictureStore, pairs: Tensor, corners: Tensor, recipe: Recipe, random: np.random.Generator
) -> Tensor:
    """Cut what `choose_patches` chose, as (2 views, pairs, 3, height, width) bytes, from the same rows.

    Given inputs are three more channels.
    """
    height, width = recipe.truth_size
    data = recipe.data
    grid = recipe.model.scale if pairs.shape[1] > 2 else 1
    corners = corners // grid * grid
    columns = _best_overlap(store, pairs, corners, height, width) if data.overlap else corners[:, 1]
    reach = data.jitter * recipe.model.scale
    columns = columns + torch.from_numpy(random.integers(-reach, reach + 1, len(pairs))).to(columns)
    columns = columns.clamp(min=0).minimum(pairs[:, 1, 2] - width) // grid * grid
    both = corners, torch.stack([corners[:, 0], columns], dim=1)
    patches = [
        store.cut(each, both[index % 2], range(height), width) for index, each in enumerate(pairs.unbind(1))
    ]
    return torch.stack([torch.cat(patches[eye::2], dim=1) for eye in (0, 1)])


def augment(views: Tensor, data: Data, random: np.random.Generator) -> Tensor:
    """Flip and recolour each of (views, pairs, channels, height, width). Mirroring also swaps the views."""
    _, count, channels, _, _ = views.shape
    for axes in ((0, 4), (3,)) if data.flips else ():
        flipped = torch.from_numpy(np.flatnonzero(random.random(count) < 0.5)).to(views.device)
        views = views.index_copy(1, flipped, views.index_select(1, flipped).flip(axes))
    if data.shuffle_colours:
        orders = random.random((count, 1, 3)).argsort(axis=2) + np.arange(0, count * channels, 3).reshape(
            count, -1, 1
        )
        planes = views.flatten(1, 2).index_select(1, torch.from_numpy(orders.ravel()).to(views.device))
        views = planes.unflatten(1, (count, channels))
    return views
