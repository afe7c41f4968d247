"""TIFF's directories of tags, which EXIF and MPF use too. Offsets count from the byte-order mark."""

import struct
from collections.abc import Mapping
from typing import NamedTuple

from ssrt.errors import SSRTError
from ssrt.media.containers.binary import unpack

SHORT = 3
LONG = 4
RATIONAL = 5
UNDEFINED = 7
SIGNED_RATIONAL = 10
_SIZES = {SHORT: 2, LONG: 4, RATIONAL: 8, SIGNED_RATIONAL: 8}


class Directory(NamedTuple):
    """An image file directory.

    `entries` has each tag's offset, and `link` that of the pointer to the next.
    """

    data: bytes
    order: str
    entries: dict[int, int]
    link: int

    def number(self, tag: int) -> int | None:
        """Return the value of a tag that is one whole number."""
        if tag not in self.entries:
            return None
        kind, count = unpack(self.order + "HI", self.data, self.entries[tag] + 2)
        if count != 1 or kind not in (SHORT, LONG):
            return None
        return unpack(self.order + ("H" if kind == SHORT else "I"), self.data, self.entries[tag] + 8)[0]

    def place(self, tag: int) -> tuple[int, int, int] | None:
        """Return the type, the offset and the size of a tag's value."""
        if tag not in self.entries:
            return None
        kind, count, offset = unpack(self.order + "HII", self.data, self.entries[tag] + 2)
        size = count * _SIZES.get(kind, 1)
        offset = offset if size > 4 else self.entries[tag] + 8
        return (kind, offset, size) if offset + size <= len(self.data) else None

    def following(self) -> "Directory | None":
        """Return the next directory of the chain."""
        (offset,) = unpack(self.order + "I", self.data, self.link)
        return read_directory(self.data, offset) if offset else None


def read_directory(data: bytes, offset: int | None = None) -> Directory:
    """Return the directory at `offset`, or the first."""
    if data[:2] not in (b"II", b"MM"):
        raise SSRTError("the file's metadata is damaged")
    order = "<" if data[:2] == b"II" else ">"
    start: int = unpack(order + "I", data, 4)[0] if offset is None else offset
    (count,) = unpack(order + "H", data, start)
    places = range(start + 2, start + 2 + 12 * count, 12)
    entries = {unpack(order + "H10x", data, place)[0]: place for place in places}
    return Directory(data, order, entries, places.stop)


def write_directory(tags: Mapping[int, tuple[int, bytes]], offset: int, *, continues: bool = False) -> bytes:
    """Write big-endian (type, value) by tag, to lie at `offset`.

    If it `continues`, the next follows at once.
    """
    values_start = offset + 6 + 12 * len(tags)
    entries = b""
    values = b""
    for tag, (kind, value) in sorted(tags.items()):
        inline = value if len(value) <= 4 else struct.pack(">I", values_start + len(values))
        entries += struct.pack(">HHI4s", tag, kind, len(value) // _SIZES.get(kind, 1), inline)
        values += value if len(value) > 4 else b""
    link = values_start + len(values) if continues else 0
    return struct.pack(">H", len(tags)) + entries + struct.pack(">I", link) + values
