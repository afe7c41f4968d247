"""Telling from its pixels whether a picture holds two views."""

import math

import numpy as np

from ssrt.geometry.alignment import differences, fit_misalignment
from ssrt.geometry.landmarks import Values
from ssrt.geometry.matches import find_matches, working_copies
from ssrt.media.layouts import OVER_UNDER, SBS, Layout, Pixels, looks_squeezed

SMALL = 120_000
"""The most pixels at which each half is compared."""
LEAST_MATCHED = 0.15
"""The fraction of a half's corners that must have one clear match, in the same row of the other half."""
GREATEST_DISPARITY = 0.3
"""As a fraction of the width."""
STEEPER = 0.25
"""Half the logarithm of the factor by which squeezing typically steepens a photograph's gradients."""


def find_packing(picture: Pixels) -> Layout | None:
    """Return side by side or over-under if the halves match as two views do.

    The eyes' order stays unknown.
    """
    if min(picture.shape[:2]) < 2:
        return None
    halves = {layout: working_copies(*layout.split(picture), SMALL) for layout in (SBS, OVER_UNDER)}
    found = [
        layout for layout, views in halves.items() if _has_seam(views, layout.axis) and _are_views(views)
    ]
    return found[0] if len(found) == 1 else None


def is_squeezed(picture: Pixels, layout: Layout, aspect: float) -> bool:
    """Guess whether the views are half size, in a picture that is shown `aspect` times as wide as high.

    Views are usually between 4:3 and 16:9, and squeezing makes edges steeper along one axis.
    """
    if looks_squeezed(layout, aspect):
        return True
    view = working_copies(*layout.split(picture), SMALL)[0].mean(axis=-1)
    steps = [np.abs(np.diff(view, axis=axis)).mean() + 1e-6 for axis in (layout.axis, 1 - layout.axis)]
    full = aspect / 2 if layout.kind == "sbs" else aspect * 2
    oddness = [max(math.log(4 / 3 / shape), math.log(shape * 9 / 16), 0) for shape in (full, aspect)]
    return bool(math.log(steps[0] / steps[1]) + oddness[0] - oddness[1] > STEEPER)


def _has_seam(views: Values, axis: int) -> bool:
    """Tell whether the picture breaks off in the middle, or has borders there.

    A repeating facade does not.
    """
    first, second = np.moveaxis(views, 1 + axis, 1)
    lines = np.concatenate([first[-8:], second[:8]])
    steps = np.abs(np.diff(lines, axis=0)).mean(axis=(1, 2))
    if len(steps) < 15:
        return False
    is_blank = lines[7:9].std(axis=1).max() < 0.02
    return bool(is_blank or steps[6:9].max() > 1.5 * np.sort(np.delete(steps, [6, 7, 8]))[-3])


def _are_views(views: Values) -> bool:
    matches = find_matches(views)
    if (fitted := fit_misalignment(matches)) is None:
        return False
    found, sound = fitted
    disparity = abs(np.median(differences(sound, found)[:, 0])) / 2
    spread = (sound.left / (1, sound.shape)).std(axis=0).min()
    return bool(
        len(sound.left) >= LEAST_MATCHED * matches.tried and disparity < GREATEST_DISPARITY and spread > 0.15
    )
