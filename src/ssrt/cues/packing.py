"""Telling from its pixels whether a picture holds two views."""

from dataclasses import replace
from enum import Enum, auto

import numpy as np

from ssrt.cues.filters import box_blur, resized
from ssrt.geometry.alignment import LEAST_MATCHES, depth_range, differences, fit_misalignment
from ssrt.geometry.landmarks import Values, halved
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
ALIKE = 0.6
"""The `outline_likeness` above which pictures may show one scene, even if no points match."""


class Halves(Enum):
    """What the two halves of a picture are to each other."""

    VIEWS = auto()
    FLAT = auto()
    """The same picture twice, as in a tiling or a before and after."""
    UNRELATED = auto()
    UNSURE = auto()
    """Too bare to match, or alike only in their large shapes."""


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


def compare_halves(picture: Pixels, layout: Layout) -> Halves:
    """Compare halves that a name calls two views. Far fewer matches will then do."""
    views = working_copies(*replace(layout, right_first=False).split(picture), SMALL)
    found = _compare(views, 0)
    return Halves.UNRELATED if found == Halves.VIEWS and not _has_seam(views, layout.axis) else found


def are_unrelated(first: Pixels, second: Pixels) -> bool:
    """Tell whether two pictures plainly show different scenes. Shots from far apart still share points."""
    views = working_copies(first, second, SMALL)
    matches = find_matches(views)
    if matches.tried < LEAST_CORNERS or fit_misalignment(matches) or outline_likeness(views) > ALIKE:
        return False
    moves = matches.right - matches.left
    neighbours = np.linalg.norm(matches.left[:, None] - matches.left, axis=-1) < 0.25
    agree = np.linalg.norm(moves[:, None] - moves, axis=-1) < 0.03
    return bool(((neighbours & agree).sum(axis=1) > 3).sum() < LEAST_MATCHES)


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


def outline_likeness(views: Values) -> float:
    """Correlate where two `working_copies` have their edges, at the best shift of up to a quarter."""
    side = 32
    edges = np.abs(
        np.gradient(np.array([resized(view.mean(axis=2), (4 * side,) * 2) for view in views]), axis=(1, 2))
    )
    maps = halved(halved(np.sqrt(edges.sum(axis=0))))
    first, second = np.fft.rfft2(maps - box_blur(maps, 4), (2 * side, 2 * side))
    own = [np.fft.irfft2(each * each.conj())[0, 0] for each in (first, second)]
    products = np.fft.fftshift(np.fft.irfft2(first * second.conj()))
    near = slice(side - side // 4, side + side // 4 + 1)
    return float(products[near, near].max() / (np.sqrt(own[0] * own[1]) + 1e-9))


def _compare(views: Values, least_matched: float) -> Halves:
    matches = find_matches(views)
    if (fitted := fit_misalignment(matches)) is None:
        if matches.tried < LEAST_CORNERS:
            return Halves.UNSURE
        if np.abs(views[0] - views[1]).mean() < 0.05 * views[0].std(axis=(0, 1)).mean():
            return Halves.FLAT
        return Halves.UNSURE if outline_likeness(views) > ALIKE else Halves.UNRELATED
    found, sound = fitted
    far, middle, near = depth_range(sound, found)
    width = views.shape[2]
    row_noise = np.ptp(np.quantile(differences(sound, found)[:, 1], [0.01, 0.99])) / 2
    if near - far < min(LEAST_DEPTH / width, 2 * row_noise + 0.1 / width):
        return Halves.FLAT
    is_spread = not least_matched or (sound.left / (1, sound.shape)).std(axis=0).min() > 0.15
    is_matched = len(sound.left) >= least_matched * matches.tried and abs(middle) < GREATEST_DISPARITY
    return Halves.VIEWS if is_matched and is_spread else Halves.UNRELATED
