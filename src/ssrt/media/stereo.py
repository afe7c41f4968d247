"""A stereo photo in memory, and reading one."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from typing import NamedTuple

from ssrt.errors import SSRTError, naming
from ssrt.media import heic
from ssrt.media.containers import cardboard, mpo, spatial
from ssrt.media.layouts import MONO, SEPARATE, Pixels, size_of
from ssrt.media.metadata import Metadata, lies_sideways, to_upright
from ssrt.media.pictures import Picture, check_size, decode
from ssrt.media.recognition import main_xmp
from ssrt.media.source import Source, Sources

Change = Callable[[Pixels, Pixels], tuple[Pixels, Pixels]]
"""From a left and a right view to new ones, as an upscaler is."""


class Origin(NamedTuple):
    """What writing a photo needs to know of the files that it came from."""

    sources: Sources = ()
    metadata: tuple[Metadata, Metadata] = (Metadata(), Metadata())
    view_width: int | None = None
    mpo_geometry: tuple[bytes, ...] = ()
    cardboard_xmp: tuple[bytes, bytes] | None = None
    """The main packet, and the extended one without the right eye."""
    cameras: spatial.Cameras = spatial.Cameras()


@dataclass(frozen=True, eq=False)
class Stereo:
    """Two upright views, (height, width[, channels]) of uint8 or uint16. It unpacks as `left, right`."""

    left: Pixels
    right: Pixels
    _origin: Origin = field(default=Origin(), repr=False)

    def __iter__(self) -> Iterator[Pixels]:
        return iter((self.left, self.right))

    def map(self, change: Change) -> "Stereo":
        """The photo that `change(left, right)` gives, with this one's container and metadata."""
        if self._origin.mpo_geometry and lies_sideways(self._origin.metadata[0].orientation):
            # A stereo camera on its side has one lens above the other, and matches lie along stored rows.
            left, right = (view.swapaxes(0, 1) for view in change(*(view.swapaxes(0, 1) for view in self)))
        else:
            left, right = change(self.left, self.right)
        return replace(self, left=left, right=right)


def read_stereo(sources: Sources, *, swap: bool = False) -> Stereo:
    """Decode one file or a pair of them. A mono picture is both views."""
    pictures, origin = [], Origin()
    for source in sources:
        source.require_layout()
        with naming(source.path):
            found, origin = _read(source, source.path.read_bytes())
        pictures += found
    left, right = (pictures[-1], pictures[0]) if swap else (pictures[0], pictures[-1])
    if size_of(left.pixels) != size_of(right.pixels):
        sizes = " and ".join("{}x{}".format(*size_of(each.pixels)) for each in pictures)
        raise SSRTError(f"{sources[0].path}: the views are {sizes}; they must have one size")
    origin = origin._replace(sources=sources, metadata=(left.metadata, right.metadata))
    return Stereo(left.pixels, right.pixels, origin._replace(view_width=left.pixels.shape[1]))


def _read(source: Source, data: bytes) -> tuple[list[Picture], Origin]:
    layout = source.layout or MONO
    if source.container == "mpo":
        images = [data[offset:] for offset in source.offsets]
        left = decode(images[0])
        geometry = tuple(map(mpo.read_geometry, images))
        return [left, _turned_like(left, images[1])], Origin(mpo_geometry=geometry)
    if source.container == "cardboard":
        eye, extended = cardboard.read_right_eye(data, main_xmp(data))
        left = decode(data)
        return [left, _turned_like(left, eye)], Origin(cardboard_xmp=(main_xmp(data), extended))
    if source.format == "HEIC":
        with heic.opened(data) as both:
            if layout == SEPARATE:
                return [heic.decode(image) for image in both], Origin(cameras=spatial.read_cameras(data))
            picture = heic.decode(both[0])
    else:
        picture = decode(data, views=2 if layout.packed else 1)
    check_size(layout.view_size(size_of(picture.pixels)))
    views = layout.split(picture.pixels) if layout.packed else [picture.pixels]
    return [Picture(view, picture.metadata) for view in views], Origin()


def _turned_like(left: Picture, data: bytes) -> Picture:
    """A right eye often has no metadata of its own, and then shares the left one's."""
    right = decode(data)
    if right.metadata.exif:
        return right._replace(
            metadata=replace(
                right.metadata, icc_profile=right.metadata.icc_profile or left.metadata.icc_profile
            )
        )
    return Picture(to_upright(right.pixels, left.metadata.orientation), left.metadata)
