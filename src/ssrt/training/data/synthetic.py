"""Stereo pairs from single photographs: slanted layers at different depths, seen from two places."""

import math
from typing import NamedTuple

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.datasets.camera.filters import doubled_across, like, noise
from ssrt.training.data.patches import augment, choose_patches
from ssrt.training.data.store import PictureStore
from ssrt.training.recipe import Recipe

SLANT_ACROSS = 0.6
"""Walls slant across a picture, and floors down it. Floors slant more."""
FILTER_REACH = 8
EDGE_WIDTHS = (1.0, 2.2)
"""The width of a layer's outline, in pixels of the ground truth."""

SPECK_SIZES = (0.7, 1.3)
THICKET_SIZE = 20
"""The sizes, in input pixels, of `speckle`'s specks and of the areas that they cover."""
SPECK_CONTRASTS = (0.12, 0.45)


class _Places(NamedTuple):
    """Where each pixel of a view lies in a layer, whose coordinates are the left view's."""

    y: Tensor
    x: Tensor


def speckle(textures: Tensor, scale: int, random: np.random.Generator) -> Tensor:
    """Cover parts of textures with light and dark specks of about one input pixel, like sunlit leaves.

    In photographs, such strong and fine contrast is mostly lettering or lattices. A network that has seen
    no other kind joins specks into strokes.
    """

    def smooth_noise(grain: float) -> Tensor:
        size = textures.shape[2:]
        coarse = noise(
            (len(textures), 1, *(math.ceil(side / grain) for side in size)), textures.device, random
        )
        return F.interpolate(coarse, size, mode="bicubic")

    specks = smooth_noise(scale * random.uniform(*SPECK_SIZES))
    cover = (0.7 + smooth_noise(scale * THICKET_SIZE)).clamp(0, 1)
    contrasts = like(random.uniform(*SPECK_CONTRASTS, (len(textures), 1, 1, 1)), textures)
    return (textures + cover * specks * contrasts * (textures + 40)).clamp(0, 255)


def _textures(
    store: PictureStore,
    count: int,
    margins: tuple[int, int],
    recipe: Recipe,
    device: torch.device,
    random: np.random.Generator,
) -> Tensor:
    """Cut patches of photographs, with `margins` more rows and columns on every side."""
    height, width = (side + 2 * margin for side, margin in zip(recipe.truth_size, margins, strict=True))
    photos, corners = choose_patches(store, np.array(store.textures)[:, None], count, recipe, device, random)
    corners = (corners - corners.new_tensor(margins)).minimum(
        photos[:, 0, 1:] - corners.new_tensor([height, width])
    )
    crops = store.cut(photos[:, 0], corners.clamp(min=0), range(height), width)
    textures = augment(crops.contiguous()[None], recipe.data, random)[0].float()
    if len(speckled := np.flatnonzero(random.random(count) < recipe.synthetic.speckled)):
        textures[speckled] = speckle(textures[speckled], recipe.model.scale, random)
    return textures


def sample_at(textures: Tensor, y: Tensor, x: Tensor) -> Tensor:
    """Sample (count, 3, height, width) at whole rows and any columns, and keep the finest detail."""
    wide = doubled_across(textures)
    rows, columns = wide.shape[2:]
    grid = torch.stack(torch.broadcast_tensors(4 * x / (columns - 1) - 1, 2 * y / (rows - 1) - 1), dim=-1)
    return F.grid_sample(wide, grid, "bicubic", "border", align_corners=True)


def _shape_covers(views: list[_Places], size: tuple[int, int], random: np.random.Generator) -> Tensor:
    """Draw a turned ellipse or rectangle for each pair, and return how much of each pixel it covers."""
    count = len(views[1].y)
    row, column, first, second, angle, kind, edge = like(random.random((7, count, 1, 1)), views[1].x)
    first, second = (1 + (0.1 + 0.4 * each) * math.sqrt(size[0] * size[1]) for each in (first, second))
    cos, sin = (math.pi * angle).cos(), (math.pi * angle).sin()
    steepness = first.minimum(second) / (EDGE_WIDTHS[0] + edge * (EDGE_WIDTHS[1] - EDGE_WIDTHS[0]))
    covers = []
    for places in views:
        y, x = places.y - row * size[0], places.x - column * size[1]
        u = (x * (cos / first) + y * (sin / first)).abs_()
        v = (y * (cos / second) - x * (sin / second)).abs_()
        distance = torch.where(kind < 0.5, (u * u + v * v).sqrt_(), u.maximum(v))
        covers.append((0.5 + (1 - distance) * steepness).clamp_(0, 1))
    return torch.stack(covers)


def synthesise(
    store: PictureStore, count: int, recipe: Recipe, device: torch.device, random: np.random.Generator
) -> tuple[Tensor, Tensor]:
    """Return (2 views, pairs, 3, height, width) of ground truth in 0 to 255, and `Batch.matches`."""
    limits, scale = recipe.synthetic, recipe.model.scale
    height, width = recipe.truth_size
    is_whole = recipe.loss.agreement > 0
    slant = 0 if is_whole else limits.slant
    reach = limits.disparity * scale + slant * (height + SLANT_ACROSS * width) / 2
    above, beside = math.ceil(limits.row_offset * scale), math.ceil(reach) + FILTER_REACH

    # Pairs with more layers come first. A nearer layer lies further to the left in the right view.
    is_present = (
        np.arange(limits.layers + 1)[:, None] <= np.sort(random.integers(limits.layers + 1, size=count))[::-1]
    )
    depths = np.sort(np.where(is_present, random.uniform(-1, 1, is_present.shape), 1), axis=0)
    left = _Places(
        torch.arange(float(height), device=device)[:, None], torch.arange(float(width), device=device)
    )
    row_offsets = like(random.uniform(-1, 1, (count, 1, 1)) * limits.row_offset * scale, left.x).round()
    views = torch.empty(2, count, 3, height, width, device=device)
    fronts = torch.zeros(2, count, height, width * is_whole, device=device)
    columns = torch.empty_like(fronts[0])
    for layer, pairs in enumerate(filter(None, is_present.sum(axis=1).tolist())):
        middle = like(depths[layer, :pairs, None, None] * limits.disparity * scale, left.x)
        down, across = like(slant * random.uniform(-1, 1, (2, 2, pairs, 1, 1)).prod(axis=0), left.x)
        disparity = middle + down * (left.y - height / 2) + SLANT_ACROSS * across * (left.x - width / 2)
        right = _Places(left.y + row_offsets[:pairs], left.x + (disparity.round() if is_whole else disparity))
        textures = _textures(store, pairs, (above, beside), recipe, device, random)
        seen = (
            textures[..., above : above + height, beside : beside + width],
            sample_at(textures, right.y + above, right.x + beside),
        )
        covers = (
            _shape_covers([left, right], (height, width), random) if layer else views.new_ones(2, 1, 1, 1)
        )
        for view, picture, cover in zip(views[:, :pairs], seen, covers, strict=True):
            view.lerp_(picture, cover[:, None]) if layer else view.copy_(picture)
        if is_whole:
            fronts[:, :pairs].masked_fill_(covers > 0, math.nan).masked_fill_(covers == 1, layer)
            columns[:pairs] = right.x.where(covers[1] > 0.5, columns[:pairs])

    # The two cameras differ mostly in brightness, and a little in colour.
    tints = 0.75 * random.uniform(-1, 1, (count, 1, 1, 1)) + 0.25 * random.uniform(-1, 1, (count, 3, 1, 1))
    views[1] *= 1 + limits.exposure * like(tints, views)
    return views.round_().clamp_(0, 255), _matches(_Places(left.y + row_offsets, columns), fronts)


def _matches(right: _Places, fronts: Tensor) -> Tensor:
    """Keep the right view's places at which the left view has the same layer in front, and no outline."""
    height, width = fronts.shape[2:]
    is_inside = (right.y >= 0) & (right.y < height) & (right.x >= 0) & (right.x < width)
    places = (right.y * width + right.x).where(is_inside, 0).long().flatten(1)
    is_seen = is_inside.flatten(1) & (fronts[0].flatten(1).gather(1, places) == fronts[1].flatten(1))
    return places.where(is_seen, -1)[None]
