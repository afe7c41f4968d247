"""Points that both views show, in units that do not depend on the views' size."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ssrt.geometry.filters import Values, box_blur
from ssrt.geometry.landmarks import SIDE, find_landmarks, halved
from ssrt.media.layouts import Pixels, convert
from ssrt.media.transparency import visible_part

WORKING_PIXELS = 1_500_000
"""The most pixels in a working copy. Finer matches would not align the views better."""
ROW_REACH = 0.05
"""The vertical search range: half this fraction of the width plus twice this fraction of the height."""


class Matches(NamedTuple):
    """Matched points. x runs from -1 to 1, and y in the same displayed unit, from `-shape` to `shape`."""

    left: Values
    """(points, 2), each (x, y)."""
    right: Values
    shape: float
    tried: int
    """The number of points that had enough contrast to be looked for."""

    def only(self, chosen: Values) -> "Matches":
        """Keep the points at which `chosen` is true."""
        return self._replace(left=self.left[chosen], right=self.right[chosen])


def working_copy(view: Pixels, most_pixels: int = WORKING_PIXELS) -> Values:
    """Make a small copy of a view, (height, width, 3) of float32 in 0 to 1."""
    white = np.iinfo(view.dtype).max if view.dtype.kind == "u" else 1
    # Every other pixel is skipped only while at least two halvings remain to smooth that over.
    while len(view) * view.shape[1] > 16 * most_pixels:
        view = view[::2, ::2]
    small = convert(visible_part(view), colour=True, alpha=False, deep=view.dtype == np.uint16)[None]
    while small[0, ..., 0].size > most_pixels and min(small.shape[1:3]) > 1:
        small = halved(small)
    return small[0].astype(np.float32) / white


def working_copies(left: Pixels, right: Pixels, most_pixels: int = WORKING_PIXELS) -> Values:
    """Make small copies of two views, (2, height, width, 3)."""
    return np.stack([working_copy(view, most_pixels) for view in (left, right)])


def find_matches(views: Values, pixel_aspect: float = 1) -> Matches:
    """Match `working_copies` whose pixels are shown `pixel_aspect` times as wide as high."""
    _, height, width, _ = views.shape
    shape = height / width / pixel_aspect
    if min(height, width) < 3 * SIDE:
        return Matches(np.empty((0, 2)), np.empty((0, 2)), shape, 0)
    # Noise and JPEG blocks lie on whole pixels, and would pull the matches to those.
    grey = box_blur(views[..., 0] + views[..., 1] + views[..., 2], 1) / 3
    row_reach = round(ROW_REACH * (width * pixel_aspect / 2 + 2 * height))
    points, moves, tried = find_landmarks(grey, row_reach, strict=True)
    left, right = (
        ((each[:, ::-1] + 0.5) / (width, height) * 2 - 1) * (1, shape) for each in (points, points + moves)
    )
    return Matches(left, right, shape, int(tried))


def pooled(frames: Sequence[Matches]) -> Matches:
    """Join the matches of several frames of one shot."""
    left, right = np.concatenate([(frame.left, frame.right) for frame in frames], axis=1)
    return Matches(left, right, frames[0].shape, sum(frame.tried for frame in frames))
