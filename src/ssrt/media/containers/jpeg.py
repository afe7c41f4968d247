"""The segments at the head of a JPEG."""

import struct
from collections.abc import Iterator
from typing import NamedTuple

from ssrt.media.containers.binary import unpack

MAGIC = b"\xff\xd8\xff"
APP0, APP1, APP2, APP3, _START_OF_SCAN = 0xE0, 0xE1, 0xE2, 0xE3, 0xDA
LONGEST = 0xFFFF - 2
"""Bytes in a segment."""

XMP = b"http://ns.adobe.com/xap/1.0/\0"


class Segment(NamedTuple):
    """`offset` is that of its content in the file."""

    marker: int
    offset: int
    content: bytes


def segments(data: bytes) -> Iterator[Segment]:
    """Those before the pixels. Like decoders, this passes over stray bytes between them."""
    place = 2
    while 0 <= (place := data.find(0xFF, place)) < len(data) - 3:
        marker, length = unpack(">xBH", data, place)
        if marker == _START_OF_SCAN:
            return
        if marker in (0, 0xFF) or length < 2:
            place += 1
        else:
            yield Segment(marker, place + 4, data[place + 4 : place + 2 + length])
            place += 2 + length


def find(data: bytes, marker: int, prefix: bytes) -> list[Segment]:
    """The segments that start with `prefix`, without it."""
    return [
        Segment(marker, each.offset + len(prefix), each.content[len(prefix) :])
        for each in segments(data)
        if each.marker == marker and each.content.startswith(prefix)
    ]


def segment(marker: int, content: bytes) -> bytes:
    """The bytes of one."""
    return struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content


def insertion_point(data: bytes) -> int:
    """After JFIF, EXIF and XMP, which readers expect first."""
    return next(each.offset - 4 for each in segments(data) if each.marker not in (APP0, APP1))


def insert(data: bytes, new_segments: bytes) -> bytes:
    """The JPEG with more segments."""
    place = insertion_point(data)
    return data[:place] + new_segments + data[place:]


def without_jfif(data: bytes) -> bytes:
    """Cameras' files start with their EXIF."""
    first = next(segments(data))
    return data[:2] + data[first.offset + len(first.content) :] if first.marker == APP0 else data
