"""What the viewer draws: a pair, how it is aligned, and enlarged tiles of it.

Coordinates run from -1 to 1 along either side, and a 3x3 matrix maps one picture's to another's.
"""

import io
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ssrt.files import write_atomically
from ssrt.geometry.alignment import Correction, depth_range, fit_misalignment, plan_correction
from ssrt.geometry.colour import fit_curves, paired_colours
from ssrt.geometry.landmarks import Values
from ssrt.geometry.matches import Matches, find_matches, working_copies
from ssrt.geometry.shots import Alignment, AlignOptions, Shot
from ssrt.jobs.inference import decode_frame
from ssrt.jobs.job import Job
from ssrt.jobs.request import Request
from ssrt.media.forms import input_layout
from ssrt.media.layouts import MONO, Pixels, Size, convert, size_of
from ssrt.media.source import Sources
from ssrt.media.stereo import Stereo, along_rows, origin_of, read_stereo
from ssrt.upscaler.processing import Processing
from ssrt.upscaler.sizing import Sizing
from ssrt.upscaler.step import Step
from ssrt.upscaler.upscaler import Upscaler

LONGEST_SHOWN = 16_000
"""Browsers draw no picture with a longer side."""
LARGEST_PNG = 1_500_000
"""A picture with more pixels is sent as JPEG, since a PNG would be slow to make."""

_TRANSPOSE = np.array([[0, 1, 0], [1, 0, 0], [0, 0, 1]])

CropBox = tuple[int, int, int, int]
"""(left, top, width, height) in pixels."""


class Shown(NamedTuple):
    """A picture, encoded for a browser."""

    content: bytes
    media_type: str


def for_browser(view: Pixels, longest: int = LONGEST_SHOWN, profile: bytes = b"") -> Shown:
    """Encode a picture, shrunk if it has a side of over `longest`."""
    picture = Image.fromarray(np.ascontiguousarray(convert(view, colour=True, alpha=False, deep=False)))
    picture.thumbnail((longest, longest))
    is_exact = longest == LONGEST_SHOWN and picture.width * picture.height <= LARGEST_PNG
    form = "png" if is_exact else "jpeg"
    buffer = io.BytesIO()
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


class Preview:
    """A photo or one frame of a video, with its matches, which are found only once."""

    def __init__(self, sources: Sources, fraction: float, *, swap: bool) -> None:
        self._source = sources[0]
        self.is_stereo = input_layout(sources) != MONO
        self.photo = (
            Stereo(*decode_frame(sources, fraction, swap=swap))
            if sources[0].video
            else read_stereo(sources, swap=swap)
        )
        self.size = size_of(self.photo.left)
        self._is_sideways = origin_of(self.photo).is_sideways
        self.profile = origin_of(self.photo).metadata[0].icc_profile
        across, down = input_layout(sources).stretch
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
        return fit_curves([paired_colours(self._copies, self.matches)])

    def geometry(self, options: AlignOptions) -> dict[str, Any]:
        """Describe the frame that aligning gives. Depths are in per cent of the width."""
        can_move = self.is_stereo and not self._source.spherical
        correction = None
        if can_move and options.moves:
            correction = plan_correction(
                self.matches, "middle" if options.converge is None else options.converge, level=options.align
            )
        kept = correction.kept[:: -1 if self._is_sideways else 1] if correction else (1, 1)
        return {
            "size": self.size,
            "aspect": self.size[0] * kept[0] * self._pixel_aspect / (self.size[1] * kept[1]),
            "toViews": to_views(correction, is_sideways=self._is_sideways).tolist(),
            "isAligned": bool(correction and self._depths and options.align),
            "canMove": can_move,
            "depths": self._depths
            and dict(zip(("far", "middle", "near"), (100 * each for each in self._depths), strict=True)),
        }

    def crop_boxes(self, middle: tuple[float, float], size: Size) -> list[CropBox]:
        """Place a crop in each view.

        The right one is moved by the typical disparity, to show the same things.
        """
        along = int(self._is_sideways)
        width, height = map(min, size, self.size)
        move = (self._depths[1] if self._depths else 0) * self.size[along]
        corners = (
            np.subtract(middle, (width / 2, height / 2)) - np.eye(2)[along] * each for each in (0, move)
        )
        clamped = (corner.clip(0, np.subtract(self.size, (width, height))).round() for corner in corners)
        return [(int(left), int(top), width, height) for left, top in clamped]

    def upscale_crops(
        self, boxes: list[CropBox], upscaler: Upscaler, scale: float, request: Request
    ) -> Stereo:
        """Upscale a crop of each view as a job would, with the colour curves of the whole views."""
        left, right = (
            view[y : y + h, x : x + w] for view, (x, y, w, h) in zip(self.photo, boxes, strict=True)
        )
        processing = Processing(Sizing(scale), denoise=request.denoise, search=request.search)
        alignment = Alignment((Shot(curves=self._curves if request.match_colour else None),))
        return replace(self.photo, left=left, right=right).map(
            Step(upscaler.engine_for, processing, alignment, upscaler.detail)
        )


def save_result_views(job: Job, photo: Stereo, alignment: Alignment) -> list[Any]:
    """Save a result's views, since the viewer cannot split every format. Return their `to_views`."""
    origin = origin_of(photo)
    sizing = job.processing.sizing
    for eye, view in enumerate(photo):
        shown = for_browser(view, profile=origin.metadata[0].icc_profile)
        write_atomically({job.destination / f".view-{eye}": shown.content}, overwrite=True)
    size = job.input.first.view_size
    kept = alignment.kept[::-1] if origin.is_sideways else alignment.kept
    letterbox = np.diag(
        np.divide((*sizing.stored_size(size, kept), 1), (*sizing.picture_size(size, kept), 1))
    )
    return (to_views(alignment.shots[0].correction, is_sideways=origin.is_sideways) @ letterbox).tolist()
