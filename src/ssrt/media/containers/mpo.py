"""MPO (CIPA DC-007): whole JPEGs one after another, with an index in the first."""

import struct
from contextlib import suppress
from typing import IO, NamedTuple

from ssrt.errors import SSRTError
from ssrt.media.containers import jpeg
from ssrt.media.containers.binary import unpack
from ssrt.media.containers.ifd import (
    LONG,
    RATIONAL,
    SIGNED_RATIONAL,
    UNDEFINED,
    Directory,
    read_directory,
    write_directory,
)

DISPARITY = 0x020002
PRIMARY = 0x030000
UNTYPED = 0
_REPRESENTATIVE = 0x20000000
_PREFIX = b"MPF\0"
_HEADER = b"MM\0*\0\0\0\x08"
_VERSION = 0xB000
_COUNT = 0xB001
_ENTRIES = 0xB002
_VIEWPOINT = 0xB101
_BASE_VIEWPOINT = 0xB204
_CONVERGENCE = 0xB205
_BASELINE = 0xB206

MOST_IMAGES = 64
"""The most images that are looked at. Multi-angle files have 15."""


class Entry(NamedTuple):
    """An image of the index."""

    kind: int
    offset: int
    size: int

    def read_head(self, file: IO[bytes]) -> bytes:
        """Read the image's segments. Its stated size is not relied on, since some programs get that wrong."""
        if not (head := jpeg.read_head(file, self.offset)).startswith(jpeg.MAGIC):
            raise SSRTError("the file is cut off or damaged: an image of its MPO index is missing")
        return head


def read_index(data: bytes) -> list[Entry]:
    """Return the images that a JPEG lists. Without a readable index there are none."""
    with suppress(SSRTError):
        for _, start, content in jpeg.find(data, jpeg.APP2, _PREFIX)[:1]:
            index = read_directory(content)
            _, first, size = index.place(_ENTRIES) or (0, 0, 0)
            places = range(first, first + size - 15, 16)[:MOST_IMAGES]
            entries = (unpack(index.order + "III", content, place) for place in places)
            return [Entry(kind & 0xFFFFFF, offset and start + offset, size) for kind, size, offset in entries]
    return []


def _attributes(image: bytes) -> Directory | None:
    with suppress(SSRTError):
        for segment in jpeg.find(image, jpeg.APP2, _PREFIX)[:1]:
            first = read_directory(segment.content)
            return first.following() if _ENTRIES in first.entries else first
    return None


def from_the_left(file: IO[bytes], entries: list[Entry]) -> list[Entry]:
    """Sort images by their viewpoint numbers or, if any lacks one, leave them as they are."""
    attributes = (_attributes(entry.read_head(file)) for entry in entries)
    numbers = [each.number(_VIEWPOINT) or 0 if each else 0 for each in attributes]
    return [entry for _, entry in sorted(zip(numbers, entries, strict=True))] if all(numbers) else entries


def read_geometry(image: bytes) -> bytes:
    """Return an image's convergence angle and baseline, as two big-endian fractions.

    All ones means unknown.
    """
    attributes = _attributes(image)
    values = b""
    for tag in (_CONVERGENCE, _BASELINE):
        if attributes and (place := attributes.place(tag)) and place[2] == 8:
            values += struct.pack(">II", *unpack(attributes.order + "II", attributes.data, place[1]))
        else:
            values += b"\xff" * 8
    return values


def baseline_mm(geometry: tuple[bytes, ...]) -> float | None:
    """Return the distance between the lenses, from what `read_geometry` gave for each image."""
    fractions = (struct.unpack(">8xII", each) for each in geometry)
    return next((1000 * above / below for above, below in fractions if 0 < above < below), None)


def grow_last_image(head: bytes, more: int) -> bytes:
    """Return the head of one of our JPEGs with `more` added to the last size in its index, if it has one."""
    result = bytearray(head)
    for _, start, content in jpeg.find(head, jpeg.APP2, _PREFIX)[:1]:
        if place := read_directory(content).place(_ENTRIES):
            at = start + place[1] + place[2] - 12
            struct.pack_into(">I", result, at, unpack(">I", head, at)[0] + more)
    return bytes(result)


def write_mpo(left: bytes, right: bytes, geometry: tuple[bytes, ...] = ()) -> bytes:
    """Return two JPEGs as a Disparity pair, with what `read_geometry` gave for each."""
    left, right = jpeg.without_jfif(left), jpeg.without_jfif(right)
    version = {_VERSION: (UNDEFINED, b"0100")}

    def attributes(viewpoint: int) -> dict[int, tuple[int, bytes]]:
        values = geometry[viewpoint - 1] if geometry else b"\xff" * 16
        return {
            _VIEWPOINT: (LONG, struct.pack(">I", viewpoint)),
            _BASE_VIEWPOINT: (LONG, struct.pack(">I", 1)),
            _CONVERGENCE: (SIGNED_RATIONAL, values[:8]),
            _BASELINE: (RATIONAL, values[8:]),
        }

    def first_segment(entries: bytes) -> bytes:
        tags = version | {_COUNT: (LONG, struct.pack(">I", 2)), _ENTRIES: (UNDEFINED, entries)}
        index = _HEADER + write_directory(tags, len(_HEADER), continues=True)
        return jpeg.segment(jpeg.APP2, _PREFIX + index + write_directory(attributes(1), len(index)))

    own = _PREFIX + _HEADER + write_directory(version | attributes(2), len(_HEADER))
    right = jpeg.insert(right, jpeg.segment(jpeg.APP2, own))
    left_size = len(left) + len(first_segment(bytes(32)))
    origin = jpeg.insertion_point(left) + 4 + len(_PREFIX)
    entries = struct.pack(">III4x", _REPRESENTATIVE | DISPARITY, left_size, 0)
    entries += struct.pack(">III4x", DISPARITY, len(right), left_size - origin)
    return jpeg.insert(left, first_segment(entries)) + right
