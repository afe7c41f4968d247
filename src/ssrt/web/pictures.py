"""What the viewer draws: a pair, how it is aligned, and enlarged tiles of it.

Places run from -1 to 1 along either side, and a 3x3 matrix leads from one picture's places to another's.
"""

import io
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ssrt.geometry.alignment import Correction, depth_range, fit_misalignment, plan_correction
from ssrt.geometry.colour import fit_curves, paired_colours
from ssrt.geometry.landmarks import Values
from ssrt.geometry.matches import Matches, find_matches, working_copies
from ssrt.geometry.shots import Shot, Wishes
from ssrt.jobs.looking import pair_at
from ssrt.jobs.request import Request
from ssrt.media.forms import read_layout
from ssrt.media.layouts import MONO, Pixels, Size, convert, size_of
from ssrt.media.source import Sources
from ssrt.media.stereo import Stereo, along_rows, origin_of, read_stereo
from ssrt.progress import Progress, ignore
from ssrt.upscaler.enlarger import Enlarger, Treatment, searching
from ssrt.upscaler.framing import Framing
from ssrt.upscaler.views import take_apart

LONGEST_SHOWN, LARGEST_PNG = 16_000, 1_500_000
"""Browsers draw no larger picture, and a larger PNG is slow to make."""

_TRANSPOSE = np.array([[0, 1, 0], [1, 0, 0], [0, 0, 1]])

Place = tuple[int, int, int, int]
"""It is left, top, width and height, in pixels."""


class Shown(NamedTuple):
    """It is a picture in a form that browsers draw."""

    content: bytes
    media_type: str


def for_browser(view: Pixels, longest: int = LONGEST_SHOWN, profile: bytes = b"") -> Shown:
    """Encode a picture, shrunk if it has a side of over `longest`."""
    picture = Image.fromarray(np.ascontiguousarray(convert(view, colour=True, alpha=False, deep=False)))
    picture.thumbnail((longest, longest))
    is_exact = longest == LONGEST_SHOWN and picture.width * picture.height <= LARGEST_PNG
    form, buffer = "png" if is_exact else "jpeg", io.BytesIO()
    picture.save(
        buffer,
        form,
        quality=95,
        subsampling=0,
        compress_level=1,
        icc_profile=profile if profile[16:20] == b"RGB " else None,
    )
    return Shown(buffer.getvalue(), f"image/{form}")


def to_views(correction: Correction | None, *, is_sideways: bool) -> Values:
    """Return each eye's matrix from an aligned frame to the upright view."""
    matrices = correction.sources() if correction else np.array([np.eye(3)] * 2)
    return _TRANSPOSE @ matrices @ _TRANSPOSE if is_sideways else matrices


class Look:
    """It is a photo, or one frame of a video, which is matched only once."""

    def __init__(self, sources: Sources, share: float, *, swap: bool) -> None:
        self._source, self.is_stereo = sources[0], read_layout(sources) != MONO
        self.photo = (
            Stereo(*pair_at(sources, share, swap=swap))
            if sources[0].video
            else read_stereo(sources, swap=swap)
        )
        self.size, self._is_sideways = size_of(self.photo.left), origin_of(self.photo).is_sideways
        self.profile = origin_of(self.photo).metadata[0].icc_profile
        across, down = read_layout(sources).stretch
        self._pixel_aspect = float(sources[0].pixel_aspect) * across / down

    @cached_property
    def _copies(self) -> Values:
        return working_copies(*along_rows(self.photo))

    @cached_property
    def matches(self) -> Matches:
        return find_matches(self._copies, self._pixel_aspect)

    @cached_property
    def _depths(self) -> list[float] | None:
        fitted = fit_misalignment(self.matches) if self.is_stereo else None
        return depth_range(fitted[1], fitted[0]).tolist() if fitted else None

    @cached_property
    def _curves(self) -> Values | None:
        return fit_curves(paired_colours(self._copies, self.matches))

    def geometry(self, wishes: Wishes) -> dict[str, Any]:
        """Describe the frame that aligning gives. Depths are in per cent of the width."""
        can_move, correction = self.is_stereo and not self._source.spherical, None
        if can_move and wishes.moves:
            correction = plan_correction(
                self.matches, "middle" if wishes.converge is None else wishes.converge, level=wishes.level
            )
        kept = correction.kept[:: -1 if self._is_sideways else 1] if correction else (1, 1)
        return {
            "size": self.size,
            "aspect": self.size[0] * kept[0] * self._pixel_aspect / (self.size[1] * kept[1]),
            "toViews": to_views(correction, is_sideways=self._is_sideways).tolist(),
            "isAligned": bool(correction and self._depths and wishes.level),
            "canMove": can_move,
            "depths": self._depths
            and dict(zip(("far", "middle", "near"), (100 * each for each in self._depths), strict=True)),
        }

    def places(self, middle: tuple[float, float], size: Size) -> list[Place]:
        """Place a crop in each view.

        The right one is moved by the typical disparity, to show the same things.
        """
        along, (width, height) = int(self._is_sideways), map(min, size, self.size)
        move = (self._depths[1] if self._depths else 0) * self.size[along]
        corners = (
            np.subtract(middle, (width / 2, height / 2)) - np.eye(2)[along] * each for each in (0, move)
        )
        clamped = (corner.clip(0, np.subtract(self.size, (width, height))).round() for corner in corners)
        return [(int(left), int(top), width, height) for left, top in clamped]

    def enlarged(
        self,
        places: list[Place],
        enlarger: Enlarger,
        scale: float,
        request: Request,
        progress: Progress = ignore,
    ) -> Stereo:
        """Enlarge a crop of each view as a job would."""
        left, right = (
            view[y : y + h, x : x + w] for view, (x, y, w, h) in zip(self.photo, places, strict=True)
        )
        treatment = Treatment(
            Framing(scale), Shot(curves=self._curves if request.match_colour else None), request.denoise
        )
        search = searching(request.search)
        return replace(self.photo, left=left, right=right).map(
            lambda *views: enlarger.enlarge(
                take_apart(views[0]), take_apart(views[1]), treatment, search, progress
            )
        )
