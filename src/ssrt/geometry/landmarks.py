"""A few hundred points that both views show, found on small copies and followed up to full size.

Pictures are NumPy arrays or PyTorch tensors. Tensors stay on their device, which is waited for once.
"""

import math
import sys
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ssrt.geometry.filters import box_means

Array = Any
"""A NumPy array or a PyTorch tensor."""

RADIUS = 4
"""The radius of the square patches that are compared."""
COARSE_PIXELS = 40_000
"""The most pixels in the coarsest copy, so that the wide search costs the same at any size."""
SPACING = 8
"""The side of the squares on the coarsest copy, each of which gives one point."""
STEP = 2
"""How far a match may move at each doubling."""
LEAST_CORRELATION = 0.7
DISTINCTNESS = 0.6
"""The ratio test: the best patch's distance from a perfect correlation, over the runner-up's, at most."""
REPEAT_CORRELATION = 0.9
"""A runner-up that correlates this well at full size may be another repeat of a pattern."""
FLAT = 1e-3
"""A variation added to every patch, a quarter of an 8-bit level, so that flat ones match nothing."""

SIDE = 2 * RADIUS + 1


def _library(array: Array) -> Any:
    """Return `numpy` or `torch`, which share the names of every function that is used here."""
    return np if isinstance(array, np.ndarray) else sys.modules["torch"]


def _cast(array: Array, dtype: str) -> Array:
    library = _library(array)
    return library.asarray(array, dtype=getattr(library, dtype), device=array.device)


def _range(first: int, stop: int, like: Array) -> Array:
    return _library(like).arange(first, stop, device=like.device)


def _patches(pictures: Array) -> Array:
    """View every whole patch of (..., height, width)."""
    if isinstance(pictures, np.ndarray):
        return sliding_window_view(pictures, (SIDE, SIDE), axis=(-2, -1))
    return pictures.unfold(-2, SIDE, 1).unfold(-2, SIDE, 1)


def halved(pictures: Array) -> Array:
    """Average each 2x2 pixels of (pictures, height, width, ...). An odd last line is dropped."""
    rows = _cast(pictures[:, 0:-1:2], "float32") + pictures[:, 1::2]
    return (rows[:, :, 0:-1:2] + rows[:, :, 1::2]) / 4


def find_landmarks(grey: Array, row_reach: int, *, strict: bool = False) -> tuple[Array, Array, Array]:
    """Match (2 views, height, width) of float32 in 0 to 1.

    Returns (y, x) in the left view and the move to the right one, each (points, 2), and how many points
    had enough contrast to be tried. `strict` repeats the ratio test at full size and between pixels, where
    the repeats of a pattern cannot differ by how they fall on the coarse copy's pixels.
    """
    pyramid = [grey]
    while math.prod(size := pyramid[-1].shape[1:]) > COARSE_PIXELS and min(size) >= 8 * SIDE:
        pyramid.append(halved(pyramid[-1]))
    coarse, *finer = reversed(pyramid)
    points, moves, rivals, tried = _search_widely(coarse, math.ceil(row_reach / 2 ** len(finer)) + 1)
    if not len(points):
        return points, moves, tried
    candidates = [moves, rivals] if strict else [moves]
    for level in finer:
        points = _sharpest_near(level[0], 2 * points)
        candidates = [_refine(level, points, _cast((2.0 * each).round(), "int64")) for each in candidates]
    if not finer:
        candidates = [_refine(coarse, points, each) for each in candidates]
    if not strict:
        return points, candidates[0], tried
    best, rival = (_mismatch(grey, points, each) for each in candidates)
    is_same_place = (abs(candidates[0] - candidates[1]) < 1).all(axis=1)
    is_clear = (best < DISTINCTNESS * rival) | (rival > 1 - REPEAT_CORRELATION) | is_same_place
    return points[is_clear], candidates[0][is_clear], tried


def _mismatch(views: Array, points: Array, moves: Array) -> Array:
    """Return each match's distance from a perfect correlation, plus what interpolation alone can cause."""
    whole = _cast(moves // 1, "int64")
    down, across = (moves - whole).T[..., None, None]
    areas = _cut(views[1], points + whole, RADIUS + 1)[:, 1:, 1:]
    areas = areas[:, :-1] * (1 - down) + areas[:, 1:] * down
    patches = areas[..., :-1] * (1 - across) + areas[..., 1:] * across
    return 1.01 - (patches * _templates(views[0], points) / _deviations(patches)).sum(axis=(1, 2))


def _square(points: Array, radius: int, size: tuple[int, int]) -> tuple[Array, Array]:
    """Index (points, side, side) squares around (points, 2), repeating the edge of a picture of `size`."""
    around = _range(-radius, radius + 1, points)
    rows, columns = ((points[:, axis, None] + around).clip(0, size[axis] - 1) for axis in (0, 1))
    return rows[:, :, None], columns[:, None, :]


def _cut(picture: Array, points: Array, radius: int) -> Array:
    return picture[_square(points, radius, picture.shape)]


def _deviations(pictures: Array) -> Array:
    centred = pictures - pictures.mean(axis=(-2, -1), keepdims=True)
    mean, mean_square = box_means(_library(pictures).stack([centred, centred * centred]), SIDE)
    return ((mean_square - mean**2).clip(0) + FLAT**2) ** 0.5


def _templates(picture: Array, points: Array) -> Array:
    """Make filters whose response is the correlation with each point's patch, times the local deviation."""
    patches = _cut(picture, points, RADIUS)
    centred = patches - patches.mean(axis=(1, 2), keepdims=True)
    return centred / ((centred * centred).mean(axis=(1, 2), keepdims=True) + FLAT**2) ** 0.5 / SIDE**2


def _cornerness(pictures: Array) -> Array:
    """Measure the Shi-Tomasi corner strength of every whole patch of (..., height, width)."""
    library = _library(pictures)
    down, across = library.gradient(pictures, axis=(-2, -1))
    yy, xx, xy = box_means(library.stack([down * down, across * across, down * across]), SIDE)
    return (yy + xx) - ((yy - xx) ** 2 + 4 * xy**2) ** 0.5


def _corners(picture: Array) -> Array:
    """Find the best corner in each square, as (rows, columns, 2)."""
    strengths = _cornerness(picture)
    height, width = strengths.shape
    rows, columns = math.ceil(height / SPACING), math.ceil(width / SPACING)
    padded = _library(picture).full((rows * SPACING, columns * SPACING), -1.0, device=picture.device)
    padded[:height, :width] = strengths
    corners = _peaks(padded.reshape(rows, SPACING, columns, SPACING).swapaxes(1, 2)) + RADIUS
    corners[..., 0] += SPACING * _range(0, rows, picture)[:, None]
    corners[..., 1] += SPACING * _range(0, columns, picture)
    return corners


def _sharpest_near(picture: Array, points: Array) -> Array:
    """Find the best corner in the patch that each point had at half the size."""
    return points + _peaks(_cornerness(_cut(picture, points, 2 * RADIUS))) - RADIUS


def _peaks(maps: Array) -> Array:
    """Find the (y, x) of the highest value in each of (..., height, width)."""
    places = maps.reshape(*maps.shape[:-2], -1).argmax(axis=-1)
    return _library(maps).stack([places // maps.shape[-1], places % maps.shape[-1]], axis=-1)


def _search_widely(views: Array, reach: int) -> tuple[Array, Array, Array, Array]:
    """Compare each corner with the whole width of the rows near it, and keep those with one clear match.

    Returns the points, the moves to their matches and to the runners-up, and the number tried.
    """
    library = _library(views)
    left, right = views
    deviations = _deviations(right)
    corners = _corners(left)
    points = corners.reshape(-1, 2)
    templates = _templates(left, points).reshape(*corners.shape[:2], -1)
    offered = library.moveaxis(_patches(right), 1, -1).reshape(len(deviations), SIDE**2, -1)
    band = min(SPACING + 2 * reach, len(offered))
    tops = [min(max(SPACING * row - reach, 0), len(offered) - band) for row in range(len(corners))]
    # A product is half a row of corners by one line. A larger one wakes NumPy's threads, which then spin.
    correlations = library.concatenate(
        [
            (part @ offered[top : top + band]).swapaxes(0, 1) / deviations[top : top + band]
            for row, top in zip(templates, tops, strict=True)
            for part in (row[: len(row) // 2], row[len(row) // 2 :])
        ]
    )
    each = _range(0, len(points), points)
    found = _peaks(correlations)
    best = correlations[each, *found.T]
    correlations[each[:, None, None], *_square(found, 2, correlations.shape[1:])] = -1
    rivals = _peaks(correlations)
    is_clear = (best > LEAST_CORRELATION) & (1 - best < DISTINCTNESS * (1 - correlations[each, *rivals.T]))
    origins = RADIUS - points
    origins[:, 0] += (SPACING * (each // corners.shape[1]) - reach).clip(0, len(offered) - band)
    has_contrast = _deviations(_cut(left, points, RADIUS))[:, 0, 0] > 10 * FLAT
    kept = library.stack([points, found + origins, rivals + origins])[:, is_clear]
    return *kept, has_contrast.sum().clip(kept.shape[1])


def _refine(views: Array, points: Array, moves: Array) -> Array:
    """Find the best moves near whole `moves`, to a fraction of a pixel."""
    library = _library(views)
    areas = _cut(views[1], points + moves, RADIUS + STEP + 1)
    products = library.einsum("nyxij,nij->nyx", _patches(areas), _templates(views[0], points))
    correlations = products / _deviations(areas)
    best = _peaks(correlations[:, 1:-1, 1:-1]) + 1
    each = _range(0, len(points), points)[:, None, None]
    nine = correlations[each, *_square(best, 1, correlations.shape[1:])]

    def at(down: int, across: int) -> Array:
        return nine[:, 1 + down, 1 + across]

    # The peak of the paraboloid through the nine best scores. Slanting edges couple its two directions.
    slope_y, slope_x = (at(1, 0) - at(-1, 0)) / 2, (at(0, 1) - at(0, -1)) / 2
    yy, xx = (2 * at(0, 0) - at(i, 1 - i) - at(-i, i - 1) + 1e-6 for i in (1, 0))
    xy = (at(1, -1) + at(-1, 1) - at(1, 1) - at(-1, -1)) / 4
    determinant = library.maximum(yy * xx - xy**2, 0.1 * abs(yy * xx) + 1e-12)
    peak = library.stack([xx * slope_y - xy * slope_x, yy * slope_x - xy * slope_y], axis=-1)
    return moves + best + (peak / determinant[:, None]).clip(-0.8, 0.8) - STEP - 1
