"""Telling whether a packed picture's views are squeezed to half their width or height, or upside down."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ssrt.cues.classifiers import RECEPTIVE_FIELD, patch_logits
from ssrt.cues.filters import normalised, resized
from ssrt.geometry.landmarks import Values
from ssrt.geometry.matches import working_copies
from ssrt.media.layouts import Layout, Pixels, looks_squeezed
from ssrt.media.source import Basis

SIZES = (120_000, 40_000, 13_000)
"""The pixel counts at which a view is judged."""
PIXEL_WEIGHT = 2.6
"""The factor from the classifier's mean logit to a whole picture's log odds."""
SURE = 1.5
"""The log odds that decide."""
LARGEST_LOGIT = 2.3
"""A hall of columns can mislead the classifier however sure it is."""
BLACK = 0.1

_FULL_SHAPES = {0.35: -7, 0.5: -1.5, 0.56: -1, 0.67: -0.5, 1.33: 0, 1.78: 0, 2: -1, 2.4: -1.5, 3.4: -3, 4: -6}
_HALF_SHAPES = {0.4: -9, 0.56: -6, 1.1: -5, 1.3: -2, 1.6: -2.5, 1.78: 1.2, 2: -3, 2.2: -1, 2.4: -0.5, 3: -12}
"""How usual each shape of a view is, as a logarithm. Half layouts are made for televisions."""


class SqueezeCues(NamedTuple):
    logit: float
    """The classifier's mean logit that the views are squeezed."""
    shape: float
    """The width over the height of a stored view, without its bars."""


def squeeze_features(grey: Values) -> Values:
    """Return the classifier's input, (height, width, 2)."""
    return np.stack([normalised(grey), 2 * (grey - grey.mean())], axis=-1)


def measure_uprightness(grey: Values) -> float:
    """Return the classifier's third logit, from shading and shapes, less that of the picture turned over."""
    as_given, turned = (
        patch_logits("squeeze", squeeze_features(each))[..., 2].mean() for each in (grey, grey[::-1])
    )
    return float(as_given - turned) / 2


def _without_bars(grey: Values) -> Values:
    """Cut away the black lines at the edges."""
    rows, columns = (np.flatnonzero((grey > BLACK).mean(axis=axis) > 0.02) for axis in (1, 0))
    return grey[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1] if len(rows) and len(columns) else grey


def measure_squeeze(views: tuple[Pixels, Pixels], layout: Layout, pixel_aspect: float) -> SqueezeCues | None:
    """Judge a stored view, whose pixels have this shape apart from any squeeze. None if it is blank."""
    grey = _without_bars(working_copies(*views, 4 * SIZES[0])[0] @ np.full(3, 1 / 3, np.float32))
    height, width = grey.shape[0] * min(1 / pixel_aspect, 1), grey.shape[1] * min(pixel_aspect, 1)
    logits = []
    for factor in {min(math.sqrt(pixels / width / height), 0.9) for pixels in SIZES}:
        size = round(width * factor), round(height * factor)
        if min(size) >= 2 * RECEPTIVE_FIELD:
            features = squeeze_features(resized(grey, size))
            if features[..., 0].std() > 0.15:
                logits.append(patch_logits("squeeze", features)[..., layout.axis].mean())
    return SqueezeCues(float(np.mean(logits)), width / height) if logits else None


def _prior(layout: Layout, shape: float) -> float:
    """Return the log odds of a squeeze, from the shape of a stored view alone."""
    unsqueezed = shape * 2 if layout.kind == "sbs" else shape / 2
    half = np.interp(unsqueezed, [*_HALF_SHAPES], [*_HALF_SHAPES.values()])
    return float(half - np.interp(shape, [*_FULL_SHAPES], [*_FULL_SHAPES.values()]))


def shape_settles(layout: Layout, aspect: float) -> bool:
    """Tell whether no squeezed picture has this shape, with or without bars."""
    return aspect > 2.6 if layout.kind == "sbs" else aspect < 0.9


def squeeze_odds(cues: Sequence[SqueezeCues], layout: Layout, aspect: float, *, is_video: bool) -> float:
    """Return the log odds of a squeeze. Far more videos than photos are squeezed."""
    logit, shape = np.median(cues, axis=0)
    halves = 2 if layout.kind == "sbs" else 0.5
    # Bars fit a squeezed film to a television's frame, and also a screenshot that is not squeezed.
    prior = _prior(layout, shape if shape_settles(layout, shape * halves) else aspect / halves)
    return float(PIXEL_WEIGHT * np.clip(logit, -LARGEST_LOGIT, LARGEST_LOGIT) + prior + 1.5 * is_video)


def decide_squeeze(
    frames: Sequence[SqueezeCues | None], layout: Layout, aspect: float, *, is_video: bool
) -> tuple[bool, Basis]:
    """Tell whether the views of a picture of this shape are squeezed, and what that rests on."""
    if not (cues := [each for each in frames if each]):
        return looks_squeezed(layout, aspect), "convention"
    odds = squeeze_odds(cues, layout, aspect, is_video=is_video)
    return odds > 0, "pixels" if abs(odds) >= SURE else "unknown"
