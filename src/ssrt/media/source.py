"""What is known of a file before it is decoded."""

from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from ssrt.errors import SSRTError
from ssrt.media.layouts import LAYOUTS, MONO, Layout

HINT = (
    f"nothing says how it holds two views; give --layout ({', '.join(LAYOUTS)}), "
    "or give it together with the other view"
)


class Colours(NamedTuple):
    """A video's colour tags, as FFmpeg numbers them."""

    matrix: int
    range: int
    primaries: int
    transfer: int


class VideoFacts(NamedTuple):
    """Of the main video stream."""

    codec: str
    pixel_format: str
    rate: Fraction
    time_base: Fraction
    start: Fraction
    """The time of the file's beginning, in seconds."""
    seconds: float | None
    frames: int | None
    """As the file states it, or as its length and rate give it."""
    pixel_aspect: Fraction
    rotation: int
    """Degrees to the left, by which a player turns it."""
    colours: Colours
    spherical: bool


@dataclass(frozen=True)
class Source:
    """One file."""

    path: Path
    format: str
    size: tuple[int, int]
    """Of a stored picture or frame, which may hold both views. Pictures are counted upright."""
    lossy: bool
    suffix: str
    """For a file of the same kind that is no stereo container."""
    container: str = "plain"
    """plain, mpo, jps, pns, cardboard, spatial or video."""
    layout: Layout | None = None
    """None where nothing says."""
    reason: str = "no stereo container, tag or name"
    by_name: bool = False
    """Only a tag in its name gives the layout."""
    offsets: tuple[int, ...] = ()
    """Of the left and the right JPEG of an MPO."""
    video: VideoFacts | None = None

    @property
    def aspect(self) -> float:
        """Width over height, as shown."""
        return self.size[0] / self.size[1] * (self.video.pixel_aspect if self.video else 1)

    @property
    def view_size(self) -> tuple[int, int]:
        return (self.layout or MONO).view_size(self.size)

    @property
    def is_plain(self) -> bool:
        """Whether it could be one view of a pair, whatever its name."""
        return self.layout in (None, MONO) or self.by_name

    def require_layout(self) -> Layout:
        """Its layout, or an error with the hint."""
        if self.layout is None:
            raise SSRTError(f"{self.path}: {HINT}")
        return self.layout


Sources = tuple[Source, ...]
"""One file that holds a pair or a mono picture, or the two files of a pair."""


def pair_up(left: Source, right: Source) -> Sources:
    """Two files as one view each, if they can be."""
    for source in (left, right):
        if not source.is_plain:
            raise SSRTError(
                f"{source.path}: it holds both views ({source.reason}), so it is no half of a pair"
            )
    if bool(left.video) != bool(right.video):
        raise SSRTError(f"{left.path} and {right.path}: a picture and a video are no pair")
    if left.size != right.size:
        sizes = ["{}x{}".format(*source.size) for source in (left, right)]
        raise SSRTError(f"{left.path} is {sizes[0]} but {right.path} is {sizes[1]}; crop them to one size")
    if left.video and right.video:
        if abs(left.video.rate / right.video.rate - 1) > 0.05:
            rates = f"{float(left.video.rate):.4g} and {float(right.video.rate):.4g} frames a second"
            raise SSRTError(f"{left.path} and {right.path} have {rates}; give them one rate")
        if (left.video.rotation - right.video.rotation) % 180:
            raise SSRTError(f"{left.path} and {right.path}: one is upright and the other on its side")
    return tuple(replace(source, layout=MONO, reason="one of two files") for source in (left, right))
