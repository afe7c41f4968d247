"""The depth and the colour tags of an AVIF picture, which Pillow does not tell."""

from typing import NamedTuple

from ssrt.media.containers.binary import unpack
from ssrt.media.containers.boxes import boxes, child


class Colour(NamedTuple):
    """An AVIF's bit depth, and its colour primaries and transfer function as H.273 numbers them."""

    bits: int
    codes: tuple[int, int] | None


def read_colour(data: bytes) -> Colour:
    """Read the first such properties, which are the main picture's."""
    properties = list(boxes(child(child(data, b"meta")[4:], b"iprp", b"ipco")))
    flags = next((unpack("B", content, 2)[0] for kind, content in properties if kind == b"av1C"), 0)
    tags = (unpack(">HH", content, 4) for kind, content in properties if kind + content[:4] == b"colrnclx")
    return Colour(8 + 2 * (flags & 0x60).bit_count(), next(tags, None))
