"""What is known of a file before it is decoded."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import NamedTuple

from ssrt.errors import Remedy, SSRTError
from ssrt.media.containers.tail import Record
from ssrt.media.layouts import MONO, Layout, Size

UNCLEAR = "nothing says how it holds two views"


class Colours(NamedTuple):
    """A video's colour tags, as FFmpeg numbers them."""

    matrix: int
    range: int
    primaries: int
    transfer: int


class VideoFacts(NamedTuple):
    """The properties of a file's main video stream."""

    streams: tuple[int, ...]
    """The stream's index, and that of the right eye's stream if there is one."""
    codec: str
    pixel_format: str
    rate: Fraction
    time_base: Fraction
    start: Fraction
    """The time at which the file begins, in seconds."""
    seconds: float | None
    frames: int | None
    """The frame count, as stated or from the length and the rate."""
    pixel_aspect: Fraction
    """The pixel aspect ratio of upright frames. Squeezing into a half layout does not count."""
    orientation: int
    """How a player turns the frames, as an EXIF orientation."""
    rotation: int
    """The anticlockwise rotation within that orientation, in degrees."""
    colours: Colours
    interlaced: bool
    hdr_levels: tuple[bytes, bytes]
    """FFmpeg's structures for the mastering display and the content light level. Either may be empty."""
    states_layout: bool
    states_projection: bool
    states_stretch: bool
    """Whether Matroska's display size says that a player shows each view at the whole frame's size."""


@dataclass(frozen=True)
class Source:
    """One input file, as its headers describe it."""

    path: Path
    format: str
    size: Size
    """The upright size of a picture or a frame, which may hold both views."""
    lossy: bool
    suffix: str
    """The suffix for a file of the same format that is no stereo container."""
    container: str = "plain"
    """plain, mpo, jps, pns, cardboard, spatial or video."""
    layout: Layout | None = None
    """None if neither headers nor name state one."""
    reason: str = "no stereo container, tag or name"
    by_name: bool = False
    """Whether only a tag in the file's name gives the layout."""
    half_is_guessed: bool = False
    """Whether only the picture's shape tells if the views are squeezed."""
    order_is_known: bool = True
    """False if pixels gave the layout. The first view is then called left, and may not be."""
    spherical: bool = False
    offsets: tuple[int, ...] = ()
    """Where the left and the right JPEG of an MPO start."""
    further_images: bool = False
    record: Record | None = field(default=None, hash=False)
    video: VideoFacts | None = None

    @property
    def aspect(self) -> float:
        """Width over height, as shown."""
        return self.size[0] / self.size[1] * self.pixel_aspect

    @property
    def view_size(self) -> Size:
        return (self.layout or MONO).view_size(self.size)

    @property
    def pixel_aspect(self) -> Fraction:
        return self.video.pixel_aspect if self.video else Fraction(1)

    @property
    def is_plain(self) -> bool:
        """Whether the file could be one view of a pair, whatever its name."""
        return self.layout in (None, MONO) or self.by_name

    def require_layout(self) -> Layout:
        """Return the layout, or raise an error that says how to give one."""
        if self.layout is None:
            raise SSRTError(f"{UNCLEAR}", Remedy.LAYOUT, path=self.path)
        return self.layout


Sources = tuple[Source, ...]
"""One file that holds a pair or a mono picture, or the two files of a pair."""


def pair_up(left: Source, right: Source) -> Sources:
    """Return two files as one view each, if they can be."""
    for source in (left, right):
        if not source.is_plain:
            raise SSRTError(
                f"it holds both views ({source.reason}), so it is no half of a pair", path=source.path
            )
    if bool(left.video) != bool(right.video):
        raise SSRTError(f"{left.path} and {right.path}: a picture and a video are no pair")
    if left.size != right.size:
        sizes = ["{}x{}".format(*source.size) for source in (left, right)]
        raise SSRTError(f"{left.path} is {sizes[0]} but {right.path} is {sizes[1]}; crop them to one size")
    if left.video and right.video and abs(left.video.rate / right.video.rate - 1) > 0.05:
        rates = f"{float(left.video.rate):.4g} and {float(right.video.rate):.4g} frames a second"
        raise SSRTError(f"{left.path} and {right.path} have {rates}; give them one rate")
    return tuple(
        replace(source, layout=MONO, reason="one of two files", by_name=False) for source in (left, right)
    )
