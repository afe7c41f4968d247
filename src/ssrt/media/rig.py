"""The cameras that Apple's spatial photos and videos state."""

import math
from typing import NamedTuple

BASELINE_MM, FOV_DEGREES = 65, 60
"""The values where nothing states any: the distance of human eyes, and an ordinary lens."""


class Rig(NamedTuple):
    """Two level, parallel cameras. None is a value that is not known."""

    baseline_mm: float | None = None
    fov_degrees: float | None = None
    adjustment: float | None = None
    """The disparity that lies in the window's plane, as a fraction of the width."""

    def or_else(self, other: "Rig") -> "Rig":
        """Fill in the unknown values from another rig."""
        return Rig(*(fallback if own is None else own for own, fallback in zip(self, other, strict=True)))

    def cropped(self, kept_width: float) -> "Rig":
        """Return the rig of views that keep this fraction of their width, with every value filled in."""
        half_angle = math.radians(self.fov_degrees or FOV_DEGREES) / 2
        fov = 2 * math.degrees(math.atan(math.tan(half_angle) * kept_width))
        return Rig(self.baseline_mm or BASELINE_MM, fov, (self.adjustment or 0) / kept_width)


def adjustment_units(adjustment: float | None) -> int:
    """Express a disparity adjustment as a `dadj` box does."""
    return round(10_000 * min(max(adjustment or 0, -1), 1))
