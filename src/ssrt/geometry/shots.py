"""Estimating the alignment of a photo or a whole video once, so that it holds still within each shot."""

from bisect import bisect_right
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from ssrt.choices import Converge
from ssrt.geometry.alignment import Correction, plan_correction
from ssrt.geometry.colour import fit_curves, paired_colours
from ssrt.geometry.landmarks import Values
from ssrt.geometry.matches import Matches, find_matches, pooled, working_copies
from ssrt.media.layouts import Pixels

MOST_SAMPLES = 8
"""The most frames of a shot that are matched, evenly spaced."""
CUT = 0.5
"""The correlation between consecutive thumbnails below which a new shot begins."""
THUMBNAIL = 12


class AlignOptions(NamedTuple):
    """The corrections that are asked for."""

    align: bool = False
    converge: Converge | None = None
    match_colour: bool = False

    @property
    def moves(self) -> bool:
        return self.align or self.converge is not None


class Shot(NamedTuple):
    """The warp and the colour curves for the frames from `first` on. None means no such correction."""

    first: int = 0
    correction: Correction | None = None
    curves: Values | None = None


class Alignment(NamedTuple):
    """Each shot's correction.

    All keep the same fractions of width and height, so the frame's size is fixed.
    """

    shots: tuple[Shot, ...] = (Shot(),)
    kept: tuple[float, float] = (1, 1)
    unmatched: int = 0
    """The number of shots with too few matches to correct."""

    def shot_at(self, frame: int) -> Shot:
        """Find the shot that a frame belongs to."""
        return self.shots[bisect_right(self.shots, frame, key=lambda shot: shot.first) - 1]


@dataclass
class _Samples:
    """A shot's sampled frames. Whenever there are too many, every other one goes."""

    first: int
    stride: int = 2
    views: list[tuple[Pixels, Pixels]] = field(default_factory=list)

    def offer(self, number: int, views: tuple[Pixels, Pixels]) -> None:
        if (number - self.first) % self.stride == 0:
            self.views.append(views)
        if len(self.views) > MOST_SAMPLES:
            self.views = self.views[::2]
            self.stride = 2 * self.stride

    def settle(self, options: AlignOptions, pixel_aspect: float) -> tuple[Shot, Matches]:
        frames = []
        colours = []
        for views in (working_copies(*each) for each in self.views):
            frames.append(find_matches(views, pixel_aspect))
            colours += [paired_colours(views, frames[-1])] if options.match_colour else []
        matches = pooled(frames)
        converge = "middle" if options.converge is None else options.converge
        correction = plan_correction(matches, converge, level=options.align) if options.moves else None
        return Shot(self.first, correction, fit_curves(colours) if colours else None), matches


def _thumbnail(view: Pixels) -> Values:
    rows, columns = (np.linspace(0, side - 1, 6 * THUMBNAIL).astype(int) for side in view.shape[:2])
    sparse = view[rows[:, None], columns].reshape(THUMBNAIL, 6, THUMBNAIL, 6, -1).mean(axis=(1, 3))
    return (sparse - sparse.mean()).ravel()


def _is_cut(before: Values, after: Values) -> bool:
    lengths = np.linalg.norm(before) * np.linalg.norm(after)
    return bool(lengths and before @ after < CUT * lengths)


def estimate_alignment(
    frames: Iterable[tuple[Pixels, Pixels]],
    options: AlignOptions,
    pixel_aspect: float = 1,
    *,
    one_shot: bool = False,
) -> Alignment:
    """Find the shots, and what each needs. A photo is a video of one frame."""
    if not (options.moves or options.match_colour):
        return Alignment()
    settled = []
    samples = _Samples(0)
    last = None
    for number, views in enumerate(frames):
        thumbnail = _thumbnail(views[0])
        # A flash or a fast pan is not a run of shots, each with a correction of its own.
        if last is not None and number - samples.first >= 4 and _is_cut(last, thumbnail):
            settled.append(samples.settle(options, pixel_aspect))
            samples = _Samples(number)
        samples.offer(number, views)
        last = None if one_shot else thumbnail
    if not samples.views:
        return Alignment()
    settled.append(samples.settle(options, pixel_aspect))
    shots = [shot for shot, _ in settled]
    shape = settled[0][1].shape
    unmatched = sum(
        (options.moves and shot.correction is None)
        or (options.align and shot.correction is not None and not shot.correction.is_fitted)
        or (options.match_colour and shot.curves is None)
        for shot in shots
    )
    if not (crops := [shot.correction.kept for shot in shots if shot.correction]):
        return Alignment(tuple(shots), unmatched=unmatched)
    kept = np.min(crops, axis=0)
    unwarped = Correction(np.array([np.eye(3)] * 2), np.zeros(2), kept, shape)
    cropped = (shot._replace(correction=(shot.correction or unwarped)._replace(kept=kept)) for shot in shots)
    return Alignment(tuple(cropped), (float(kept[0]), float(kept[1])), unmatched)
