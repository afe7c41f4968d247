"""The nested boxes that HEIF, MP4 and MOV files are made of."""

import struct
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from ssrt.errors import SSRTError
from ssrt.media.containers.binary import unpack


class Box(NamedTuple):
    """One box. `bytes(box)` gives it with its header."""

    kind: bytes
    content: bytes

    def __bytes__(self) -> bytes:
        return struct.pack(">I4s", 8 + len(self.content), self.kind) + self.content


def _header(head: bytes, room: int) -> tuple[bytes, int, int]:
    """Return a box's type, its header's size and its whole size, when `room` bytes are left."""
    size, kind = unpack(">I4s", head)
    header = 16 if size == 1 else 8
    size = unpack(">Q", head, 8)[0] if size == 1 else size or room
    if not header <= size <= room:
        raise SSRTError("the file is cut off or damaged")
    return kind, header, size


def boxes(data: bytes) -> Iterator[Box]:
    """List the boxes that follow each other in `data`. QuickTime may end a list with four zeros."""
    place = 0
    while place + 8 <= len(data):
        kind, header, size = _header(data[place : place + 16], len(data) - place)
        yield Box(kind, data[place + header : place + size])
        place += size


def child(data: bytes, *kinds: bytes) -> bytes:
    """Follow a path of box types, taking the first of each, and return the last box's content."""
    for kind in kinds:
        if (found := next((box for box in boxes(data) if box.kind == kind), None)) is None:
            raise SSRTError(f"the file is damaged: it has no {kind.decode()} box")
        data = found.content
    return data


def with_child(data: bytes, content: bytes, kind: bytes, *inner: bytes) -> bytes:
    """Return `data` with new content for the box that `child` would find."""
    listed = list(boxes(data))
    index = [box.kind for box in listed].index(kind)
    listed[index] = Box(kind, with_child(listed[index].content, content, *inner) if inner else content)
    return b"".join(map(bytes, listed))


def find_in_file(file: BinaryIO, wanted: bytes) -> tuple[int, bytes]:
    """Return the offset and the content of a top-level box, without reading the others."""
    place = 0
    end = file.seek(0, 2)
    while True:
        file.seek(place)
        kind, header, size = _header(file.read(16), end - place)
        if kind == wanted:
            file.seek(place + header)
            return place, file.read(size - header)
        place += size
