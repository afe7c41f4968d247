"""The views of a camera that slides from the left lens to the right."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.detail.filters import blur, resize, stretch, warp
from ssrt.detail.flow import match_views
from ssrt.engines.bands import bands
from ssrt.engines.search import Guide
from ssrt.media.layouts import Pixels
from ssrt.upscaler.guide import RECTIFIED, estimate_guide

MATCHED_PIXELS = 300_000
"""The size of the copies on which disparity is found."""
SURE = 0.5
LEAST_SURE_AREA = 0.15
"""Views that match on less of their area are cross-faded."""
LONGEST_GAP = 24
"""Pixels. A longer gap between matches is a plain surface, such as a wall, and not what an outline hides."""
GOOD_MATCH = 0.12
"""The mean difference, of 1, below which two places show the same thing."""
HIDDEN = 1.5
"""A place is hidden from an eye that sees something there with this many more pixels of disparity."""
BAND_PIXELS = 1 << 16
PHASES = 5
"""The places across a pixel at which each view is interpolated, once for all frames. One is its centre."""


def _filled(disparity: Tensor, is_known: Tensor) -> Tensor:
    """Fill each gap in the rows: a short one from its farther end, and a long one by a slope."""
    width = disparity.shape[1]
    columns = torch.arange(width).expand_as(disparity)
    before = columns.where(is_known, -1).cummax(dim=1).values
    after = columns.where(is_known, width).flip(1).cummin(dim=1).values.flip(1)
    before, after = before.where(before >= 0, after), after.where(after < width, before)
    first, last = (disparity.gather(1, each.clamp(0, width - 1)) for each in (before, after))
    slope = first.lerp(last, (columns - before) / (after - before).clamp(min=1))
    is_short = after - before <= LONGEST_GAP + (first - last).abs()
    return torch.minimum(first, last).where(is_short, slope)


def _sorted(first: Tensor, second: Tensor, third: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    low, high = torch.minimum(first, second), torch.maximum(first, second)
    return torch.minimum(low, third), third.clamp(low, high), torch.maximum(high, third)


def _median(values: Tensor, step: int) -> Tensor:
    """Take the median of 3x3 values that lie `step` apart: sort the columns, the rows, and a diagonal."""
    height, width = values.shape
    padded = F.pad(values[None], (step,) * 4, "replicate")[0]
    lows, middles, highs = (
        _sorted(*each.unfold(1, width, step).unbind(1))
        for each in _sorted(*padded.unfold(0, height, step).mT)
    )
    return _sorted(lows[2], middles[1], highs[0])[1]


def _with_thin_things(left: Tensor, right: Tensor, disparity: Tensor, rise: Tensor) -> Tensor:
    """Carry nearer disparities along twigs, by taking a neighbour's wherever it matches far better."""

    def cost(candidate: Tensor) -> Tensor:
        return blur((warp(left, torch.stack([candidate, rise])) - right).abs().mean(dim=0, keepdim=True), 2)[
            0
        ]

    least, rise = cost(disparity), blur(rise[None], 4)[0]
    for side in (5, 11, 21, 5, 11):
        nearer = F.max_pool2d(
            F.max_pool2d(disparity[None], (side, 1), 1, (side // 2, 0)), (1, side), 1, (0, side // 2)
        )[0]
        # What one eye cannot see matches nothing well, and stays behind.
        is_better = (found := cost(nearer)) < (0.7 * least - 0.02).clamp(max=GOOD_MATCH)
        disparity, least = nearer.where(is_better, disparity), found.where(is_better, least)
    return disparity


def _disparity(left: Tensor, right: Tensor, guide: Guide) -> Tensor | None:
    """Return x_left - x_right for each pixel of the right view, or None if the views hardly match."""
    flow, confidence = match_views(left, right, guide)
    is_known = confidence[0] > SURE
    if is_known.float().mean() < LEAST_SURE_AREA:
        return None
    disparity = _filled(flow[0], is_known)
    disparity = _filled(disparity.T, is_known.any(dim=1).expand_as(disparity.T)).T
    # Rows are filled one by one, and would slide against each other.
    guessed = _median(_median(disparity, 3), 7)
    disparity = _median(disparity.where(is_known, guessed), 1)
    disparity = _median(_with_thin_things(left, right, disparity, flow[1]), 1)
    # An outline's blurred rim belongs to the nearer thing.
    return F.max_pool2d(disparity[None], 5, stride=1, padding=2)[0]


def _disparities(pair: Tensor) -> Tensor | None:
    """Return (2 views, height, width). A mirror makes the left view the right one."""
    if (guide := estimate_guide(pair)) is RECTIFIED:
        return None
    mirrored = pair.flip(0, -1)
    right = _disparity(pair[0], pair[1], guide)
    left = _disparity(mirrored[0], mirrored[1], Guide(guide.disparities, guide.row_offsets.flip(0, -1)))
    return None if left is None or right is None else torch.stack([left.flip(-1), right])


def _sideways(shift: Tensor) -> Tensor:
    return torch.cat([shift, torch.zeros_like(shift)])


def _disparity_between(disparities: Tensor, shifts: tuple[float, float]) -> Tensor:
    """Move each view's disparities by its multiple of them. Nearer things cover farther ones."""
    width = disparities.shape[2]
    moved = []
    for disparity, shift in zip(disparities, shifts, strict=True):
        columns = (torch.arange(width) + shift * disparity).round().long().clamp(0, width - 1)
        nearest = torch.full_like(disparity, -math.inf).scatter_reduce(1, columns, disparity, "amax")
        moved.append(_filled(nearest, nearest.isfinite()))
    return blur(moved[0].lerp(moved[1], shifts[0] / (shifts[0] - shifts[1]))[None], 0.5)


def _finely_sampled(view: Pixels) -> Tensor:
    """Return (height, `PHASES` times the width) of int32, whose four bytes are a pixel's channels."""
    height, width, channels = view.shape
    planes = torch.from_numpy(np.pad(view, ((0, 0), (0, 0), (0, 4 - channels)))).permute(2, 0, 1)[None]
    wide = F.interpolate(planes, (height, PHASES * width), mode="bicubic")
    return wide[0].permute(1, 2, 0).contiguous().view(torch.int32)[..., 0]


def _view_between(views: Sequence[Tensor], disparities: Tensor, position: float) -> Tensor:
    """Return (height, width, 4) of uint8, from the `_finely_sampled` views."""
    shifts = -position, 1 - position
    disparity = _disparity_between(disparities, shifts)
    width = disparity.shape[2]
    weights = []
    for own, shift in zip(disparities, shifts, strict=True):
        columns = torch.arange(width) - shift * disparity
        is_seen = (warp(own[None], _sideways(-shift * disparity)) < disparity + HIDDEN) * 0.99 + 0.01
        is_inside = ((columns >= 0) & (columns <= width - 1)) + 1e-4
        weights.append(blur((1 - abs(shift)) * is_seen * is_inside, 0.5))
    height, samples = views[0].shape
    result = torch.empty(height, samples // PHASES, 4, dtype=torch.uint8)
    maps = stretch(torch.cat([weights[1] / sum(weights), disparity]), *result.shape[:2])
    centres = (torch.arange(result.shape[1]) + 0.5) * PHASES
    for band in bands(0, height, max(BAND_PIXELS // result.shape[1], 1)):
        right_share, moves = maps[:, band]
        places = (
            centres.add(moves, alpha=-shift * samples / width).clamp_(0, samples - 1) for shift in shifts
        )
        left, right = (
            view[band].gather(1, place.long())[..., None].view(torch.uint8).float()
            for view, place in zip(views, places, strict=True)
        )
        result[band] = left.lerp_(right, right_share[..., None]).add_(0.5).int()
    return result


def views_between(left: Pixels, right: Pixels, positions: Sequence[float]) -> Iterator[Pixels]:
    """Yield the view at each position, from 0 for the left to 1 for the right. Zero disparity stays still.

    Views are (height, width, 3 or 4) of uint8.
    """
    views = torch.from_numpy(np.stack([left, right])).permute(0, 3, 1, 2).float()
    shrink = max(math.sqrt(math.prod(left.shape[:2]) / MATCHED_PIXELS), 1)
    size = [max(round(side / shrink), 1) for side in left.shape[:2]]
    disparities = _disparities(torch.stack([resize(view[:3], *size) / 255 for view in views]).contiguous())
    sampled = [] if disparities is None else [*map(_finely_sampled, (left, right))]
    for position in positions:
        if disparities is None or position in (0, 1):
            yield views[0].lerp(views[1], position).round_().byte().permute(1, 2, 0).contiguous().numpy()
        else:
            yield _view_between(sampled, disparities, position)[..., : left.shape[2]].contiguous().numpy()
