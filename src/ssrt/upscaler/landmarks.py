"""A few hundred points that both views show, found on small copies and followed up to full size."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

RADIUS = 4
"""Of the square patches that are compared."""
COARSE_PIXELS = 40_000
"""The views are halved until they have no more than this, so the wide search costs the same at any size."""
SPACING = 8
"""There is one point in each square of this side, on the small copy."""
STEP = 2
"""How far a match may move at each doubling."""
LEAST_CORRELATION = 0.7
DISTINCTNESS = 0.6
"""The best patch's distance from a perfect correlation is at most this share of the runner-up's."""
FLAT = 1e-3
"""Patches are taken to vary by this much, a quarter of an 8-bit level, so that flat ones match nothing."""

SIDE = 2 * RADIUS + 1


def find_landmarks(grey: Tensor, row_reach: int) -> tuple[Tensor, Tensor]:
    """(2 views, height, width) -> (points, 2) each: (y, x) in the left view, and the move to the right."""
    pyramid = [grey]
    while pyramid[-1][0].numel() > COARSE_PIXELS and min(pyramid[-1].shape[1:]) >= 8 * SIDE:
        pyramid.append(F.avg_pool2d(pyramid[-1], 2))
    coarse, *finer = reversed(pyramid)
    points, moves = _search_widely(coarse, math.ceil(row_reach / 2 ** len(finer)) + 1)
    if not len(points):
        return points, moves
    for level in finer:
        points = _sharpest_near(level[0], 2 * points)
        moves = _refine(level, points, (2 * moves).round().long())
    return points, moves if finer else _refine(coarse, points, moves)


def _box(pictures: Tensor) -> Tensor:
    """The mean of every whole patch of (pictures, height, width)."""
    return F.avg_pool2d(F.avg_pool2d(pictures, (SIDE, 1), 1), (1, SIDE), 1)


def _cut(picture: Tensor, points: Tensor, radius: int) -> Tensor:
    """(points, side, side) squares around (points, 2), repeating the picture's edge."""
    around = torch.arange(-radius, radius + 1)
    rows, columns = ((points[:, axis, None] + around).clamp(0, picture.shape[axis] - 1) for axis in (0, 1))
    return picture[rows[:, :, None], columns[:, None, :]]


def _deviations(pictures: Tensor) -> Tensor:
    centred = pictures - pictures.mean(dim=(1, 2), keepdim=True)
    return ((_box(centred * centred) - _box(centred) ** 2).clamp(min=0) + FLAT**2).sqrt()


def _templates(picture: Tensor, points: Tensor) -> Tensor:
    """Filters that give the correlation with each point's patch, times the deviation of what they meet."""
    patches = _cut(picture, points, RADIUS)
    return ((patches - patches.mean(dim=(1, 2), keepdim=True)) / _deviations(patches) / SIDE**2)[:, None]


def _cornerness(pictures: Tensor) -> Tensor:
    """How much every whole patch of (pictures, height, width) changes in its least changing direction."""
    down, across = torch.gradient(pictures, dim=(1, 2))
    yy, xx, xy = _box(down * down), _box(across * across), _box(down * across)
    return (yy + xx) - torch.hypot(yy - xx, 2 * xy)


def _corners(picture: Tensor) -> Tensor:
    """(rows, columns, 2): the best corner in each square."""
    strengths = _cornerness(picture[None])
    _, places = F.max_pool2d(strengths, SPACING, return_indices=True, ceil_mode=True)
    return _unravel(places[0], strengths.shape[-1]) + RADIUS


def _sharpest_near(picture: Tensor, points: Tensor) -> Tensor:
    """The best corner in the patch that each point had at half the size."""
    places = _cornerness(_cut(picture, points, 2 * RADIUS)).flatten(1).argmax(dim=1)
    return points + _unravel(places, SIDE) - RADIUS


def _unravel(places: Tensor, width: int) -> Tensor:
    return torch.stack([places // width, places % width], dim=-1)


def _search_widely(views: Tensor, reach: int) -> tuple[Tensor, Tensor]:
    """Compare each corner with the whole width of the rows near it, and keep those with one clear match."""
    left, right = views
    deviations, kept = _deviations(right[None])[0], []
    for points in _corners(left):
        top = max(int(points[:, 0].min()) - RADIUS - reach, 0)
        bottom = int(points[:, 0].max()) - RADIUS + reach + 1
        strip = right[None, top : bottom + SIDE - 1]
        correlations = F.conv2d(strip, _templates(left, points)) / deviations[top:bottom]
        _, height, width = correlations.shape
        best, places = correlations.flatten(1).max(dim=1)
        found = _unravel(places, width)
        rows, columns = (
            (torch.arange(n) - found[:, i, None]).abs() <= 2 for i, n in enumerate((height, width))
        )
        second = correlations.masked_fill_(rows[:, :, None] & columns[:, None, :], -1).amax(dim=(1, 2))
        clear = (best > LEAST_CORRELATION) & (1 - best < DISTINCTNESS * (1 - second))
        moves = found + torch.tensor([top + RADIUS, RADIUS]) - points
        kept.append(torch.cat([points, moves], dim=1)[clear])
    points, moves = torch.cat(kept).split(2, dim=1)
    return points, moves


def _refine(views: Tensor, points: Tensor, moves: Tensor) -> Tensor:
    """Whole `moves` -> the best ones near them, to a fraction of a pixel."""
    areas = _cut(views[1], points + moves, RADIUS + STEP + 1)
    correlations = F.conv2d(areas, _templates(views[0], points), groups=len(points)) / _deviations(areas)
    places = correlations[:, 1:-1, 1:-1].flatten(1).argmax(dim=1)
    each, y, x = torch.arange(len(points)), places // (2 * STEP + 1) + 1, places % (2 * STEP + 1) + 1

    def peak(down: int, across: int) -> Tensor:
        """Of the parabola through three correlations."""
        before, at, after = (correlations[each, y + i * down, x + i * across] for i in (-1, 0, 1))
        return ((after - before) / (2 * (2 * at - before - after)).clamp(min=1e-6)).clamp(-0.49, 0.49)

    return moves + torch.stack([y + peak(1, 0), x + peak(0, 1)], dim=-1) - STEP - 1
