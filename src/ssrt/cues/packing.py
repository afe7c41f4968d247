"""Telling from its pixels whether a picture holds two views."""

from enum import Enum, auto

import numpy as np

from ssrt.geometry.alignment import depth_range, differences, fit_misalignment
from ssrt.geometry.landmarks import Values
from ssrt.geometry.matches import find_matches, working_copies
from ssrt.media.layouts import OVER_UNDER, SBS, Layout, Pixels

SMALL = 120_000
"""The most pixels at which each half is compared."""
LEAST_MATCHED = 0.15
"""The fraction of a half's corners that must have one clear match, in the same row of the other half."""
LEAST_CORNERS = 60
"""Halves with fewer corners than this cannot show that they are unrelated."""
GREATEST_DISPARITY = 0.3
"""As a fraction of the width."""
LEAST_DEPTH = 0.6
"""A range of disparities, in pixels of the small copy, within which two halves may be one flat picture."""


class Halves(Enum):
    """What the two halves of a picture are to each other."""

    VIEWS = auto()
    FLAT = auto()
    """The same picture twice, as in a tiling or a before and after."""
    UNRELATED = auto()
    FEATURELESS = auto()


def find_packing(picture: Pixels) -> Layout | None:
    """Return side by side or over-under if the halves match as two views do, in either order."""
    if min(picture.shape[:2]) < 2:
        return None
    halves = {layout: working_copies(*layout.split(picture), SMALL) for layout in (SBS, OVER_UNDER)}
    found = [
        layout
        for layout, views in halves.items()
        if _has_seam(views, layout.axis) and _compare(views, LEAST_MATCHED) == Halves.VIEWS
    ]
    return found[0] if len(found) == 1 else None


def compare_halves(first: Pixels, second: Pixels) -> Halves:
    """Compare halves that a name calls two views. Far fewer matches will then do."""
    return _compare(working_copies(first, second, SMALL), 0)


def has_blank_gap(picture: Pixels, rows: int) -> bool:
    """Tell whether this many rows across the middle are of one colour. Their edges may ring."""
    start = (len(picture) - rows) // 2
    gap = picture[start + rows // 4 : start + rows - rows // 4] / np.iinfo(picture.dtype).max
    return bool(np.max(gap.std(axis=(0, 1))) < 0.01)


def _has_seam(views: Values, axis: int) -> bool:
    """Tell whether the picture breaks off in the middle, or has borders there. A facade does not."""
    first, second = np.moveaxis(views, 1 + axis, 1)
    lines = np.concatenate([first[-8:], second[:8]])
    steps = np.abs(np.diff(lines, axis=0)).mean(axis=(1, 2))
    if len(steps) < 15:
        return False
    is_blank = lines[7:9].std(axis=1).max() < 0.02
    return bool(is_blank or steps[6:9].max() > 1.5 * np.sort(np.delete(steps, [6, 7, 8]))[-3])


def _compare(views: Values, least_matched: float) -> Halves:
    matches = find_matches(views)
    if (fitted := fit_misalignment(matches)) is None:
        if np.abs(views[0] - views[1]).mean() < 0.05 * views[0].std(axis=(0, 1)).mean():
            return Halves.FLAT if matches.tried >= LEAST_CORNERS else Halves.FEATURELESS
        return Halves.UNRELATED if matches.tried >= LEAST_CORNERS else Halves.FEATURELESS
    found, sound = fitted
    far, middle, near = depth_range(sound, found)
    width = views.shape[2]
    row_noise = np.ptp(np.quantile(differences(sound, found)[:, 1], [0.01, 0.99])) / 2
    if near - far < min(LEAST_DEPTH / width, 2 * row_noise + 0.1 / width):
        return Halves.FLAT
    is_spread = not least_matched or (sound.left / (1, sound.shape)).std(axis=0).min() > 0.15
    is_matched = len(sound.left) >= least_matched * matches.tried and abs(middle) < GREATEST_DISPARITY
    return Halves.VIEWS if is_matched and is_spread else Halves.UNRELATED
