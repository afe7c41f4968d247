"""The segments at the head of a JPEG."""

import re
import struct
from collections.abc import Iterator
from typing import IO, NamedTuple

from ssrt.media.containers.binary import unpack

MAGIC = b"\xff\xd8\xff"
APP0 = 0xE0
APP1 = 0xE1
APP2 = 0xE2
APP3 = 0xE3
APP13 = 0xED
COMMENT = 0xFE
_START_OF_SCAN = 0xDA
LONGEST = 0xFFFF - 2
"""The most bytes in a segment."""

XMP = b"http://ns.adobe.com/xap/1.0/\0"


class Segment(NamedTuple):
    """A JPEG marker segment. `offset` is that of its content in the file."""

    marker: int
    offset: int
    content: bytes


def segments(data: bytes) -> Iterator[Segment]:
    """List the segments before the pixels, passing over stray bytes between them as decoders do."""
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


def read_head(file: IO[bytes], offset: int = 0) -> bytes:
    """Read the JPEG at `offset` as far as its pixels, and little further."""
    file.seek(offset)
    head = file.read(4096)
    while True:
        end = max((each.offset + len(each.content) for each in segments(head)), default=0)
        if (end < len(head) - 32 and head.find(b"\xff\xda", end, -32) >= 0) or not (
            more := file.read(len(head))
        ):
            return head
        head += more


def main_xmp(data: bytes) -> bytes:
    """Return the main XMP packet, which may be empty."""
    return b"".join(each.content for each in find(data, APP1, XMP)[:1])


def find(data: bytes, marker: int, prefix: bytes) -> list[Segment]:
    """Return the segments that start with `prefix`, without it."""
    return [
        Segment(marker, each.offset + len(prefix), each.content[len(prefix) :])
        for each in segments(data)
        if each.marker == marker and each.content.startswith(prefix)
    ]


def segment(marker: int, content: bytes) -> bytes:
    """Return one segment's bytes."""
    return struct.pack(">BBH", 0xFF, marker, len(content) + 2) + content


def insertion_point(data: bytes) -> int:
    """Return the offset after JFIF, EXIF and XMP, which readers expect first."""
    return next(each.offset - 4 for each in segments(data) if each.marker not in (APP0, APP1))


def insert(data: bytes, new_segments: bytes) -> bytes:
    """Return the JPEG with more segments."""
    place = insertion_point(data)
    return data[:place] + new_segments + data[place:]


def without_jfif(data: bytes) -> bytes:
    """Remove the JFIF segment, since cameras' files start with their EXIF."""
    first = next(segments(data))
    return data[:2] + data[first.offset + len(first.content) :] if first.marker == APP0 else data


def find_damage(data: bytes) -> str | None:
    """Return what libjpeg notices in the pixels' data. Pillow hides that, and shows garbage."""
    import simplejpeg

    try:
        simplejpeg.decode_jpeg(data, "GRAY", min_height=1, min_width=1, min_factor=8, strict=True)
    except ValueError as error:
        if spare := re.search(r"(\d+) extraneous bytes before marker 0x(..)", str(error)):
            # Cameras leave a few bytes or some padding there, and stray bytes in the head do no harm.
            count = int(spare[1])
            marker = int(spare[2], 16)
            padded = any(bytes([fill]) * (count - 8) + bytes([0xFF, marker]) in data for fill in (0, 0xFF))
            return None if count <= 16 or padded or not 0xD0 <= marker <= 0xD9 else str(error)
        return str(error) if "Corrupt JPEG data" in str(error) else None
    return None
