"""What is known of a file before it is decoded."""

from dataclasses import dataclass, field, replace
from fractions import Fraction
from pathlib import Path
from typing import Literal, NamedTuple

from ssrt.errors import Remedy, SSRTError
from ssrt.media.card import Card
from ssrt.media.containers.tail import Record
from ssrt.media.layouts import MONO, Layout, Size
from ssrt.media.names import named_order
from ssrt.media.panorama import Panorama
from ssrt.media.rig import Rig

UNCLEAR = "nothing says how it holds two views (ssrt cannot read anaglyphs, or turn 2D into 3D)"

SPARE_FRACTION = 0.03
"""How much larger than the other one view may be, as after cropping by hand. Both are cut to one size."""

Basis = Literal["stated", "unexamined", "pixels", "convention", "unknown"]
"""What a fact about a file rests on. A fact that no header or name states is `unexamined` until needed."""


class ClockJump(NamedTuple):
    """A place where a stream's clock jumps: from the last two video packets to the next, in bytes."""

    before: int
    after: int
    offset: Fraction
    """The seconds to add to all later times."""
    seams: tuple[tuple[int, int], ...]
    """The position of the same jump in other streams, by their index."""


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
    coded_size: Size
    coded_aspect: Fraction
    """The first frame's stored size and its pixel aspect ratio in the codec. Later frames may differ."""
    crop: tuple[int, int, int, int]
    rig: Rig
    jumps: tuple[ClockJump, ...] = ()
    is_multiview: bool = False


@dataclass(frozen=True)
class Source:
    """One input file, as its headers describe it."""

    path: Path
    format: str
    size: Size
    """The upright size of a picture or a frame, which may hold both views."""
    lossy: bool
    """Whether the format is. `shows_degradation` is about the pixels."""
    suffix: str
    """The suffix for a file of the same format that is no stereo container."""
    container: str = "plain"
    """plain, mpo, jps, pns, cardboard, leia, spatial, card or video."""
    layout: Layout | None = None
    """None if neither headers nor name state one."""
    reason: str = "no stereo container, tag or name"
    by_name: bool = False
    """Whether only a tag in the file's name gives the layout."""
    is_doubtful: bool = False
    """Whether the pixels are yet to confirm two views: behind an everyday word, or in two unnamed files."""
    half_basis: Basis = "stated"
    order_basis: Basis = "stated"
    """Until the order is known, the first view is called left."""
    is_right_view: bool = False
    """Whether the first of two files has turned out to be the right view."""
    is_trimmed: bool = False
    """Whether one of two files is cut to `size`, which both have room for."""
    shows_degradation: bool | None = None
    """Whether the pixels show noise or compression, once they have been examined."""
    panorama: Panorama | None = None
    card: Card | None = None
    """Where a scanned card's views lie, once its prints have been found."""
    offsets: tuple[int, ...] = ()
    """Where the left and the right JPEG of an MPO or a Leia photo start."""
    left_behind: tuple[str, ...] = ()
    """Names for the further pictures in the file, which no output gets."""
    record: Record | None = field(default=None, hash=False)
    video: VideoFacts | None = None

    @property
    def aspect(self) -> float:
        """Width over height, as shown."""
        return self.size[0] / self.size[1] * self.pixel_aspect

    @property
    def view_size(self) -> Size:
        return self.card.view_size if self.card else (self.layout or MONO).view_size(self.size)

    @property
    def pixel_aspect(self) -> Fraction:
        return self.video.pixel_aspect if self.video else Fraction(1)

    @property
    def spherical(self) -> bool:
        return self.panorama is not None

    @property
    def order_is_known(self) -> bool:
        return self.order_basis in ("stated", "pixels", "convention")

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
    common = min(left.size[0], right.size[0]), min(left.size[1], right.size[1])
    spare = 0 if left.video else SPARE_FRACTION
    if any(
        side > (1 + spare) * least
        for each in (left, right)
        for side, least in zip(each.size, common, strict=True)
    ):
        sizes = ["{}x{}".format(*source.size) for source in (left, right)]
        raise SSRTError(f"{left.path} is {sizes[0]} but {right.path} is {sizes[1]}; crop them to one size")
    if left.video and right.video and abs(left.video.rate / right.video.rate - 1) > 0.05:
        rates = f"{float(left.video.rate):.4g} and {float(right.video.rate):.4g} frames a second"
        raise SSRTError(f"{left.path} and {right.path} have {rates}; give them one rate")
    plain = {"by_name": False, "is_doubtful": False, "half_basis": "stated", "order_basis": "stated"}
    left, right = (replace(each, size=common, is_trimmed=left.size != right.size) for each in (left, right))
    return tuple(replace(each, layout=MONO, reason="one of two files", **plain) for each in (left, right))  # type: ignore[arg-type]


NAMED_RIGHT_FIRST = "its name says that it is the left view, though it was given second"


def pair_given(first: Source, second: Source, *, swap: bool) -> Sources:
    """Pair two files that a user gave. Without `swap`, their names or else their pixels give the order."""
    files = pair_up(first, second)
    order = named_order(first.path, second.path)
    if swap or order == (first.path, second.path):
        return files
    if order:
        return replace(files[1], reason=NAMED_RIGHT_FIRST), files[0]
    return tuple(replace(file, order_basis="unexamined", is_doubtful=True) for file in files)
