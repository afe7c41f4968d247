"""The chunks at the head of a PNG, among them `sTER`, which states a stereo layout."""

import struct
import zlib
from collections.abc import Iterator

from ssrt.errors import Remedy, SSRTError
from ssrt.media.containers.binary import unpack
from ssrt.media.layouts import Layout

MAGIC = b"\x89PNG\r\n\x1a\n"
_AFTER_HEADER = 33


def chunks(data: bytes) -> Iterator[tuple[bytes, bytes]]:
    """Yield the kind and the content of each chunk but the pixels, as far as `data` goes."""
    place = len(MAGIC)
    while place + 8 <= len(data):
        size, kind = unpack(">I4s", data, place)
        if kind != b"IDAT":
            yield kind, data[place + 8 : place + 8 + size]
        place += 12 + size


def read_layout(head: bytes) -> Layout | None:
    """Return the layout that a PNG states, if it does."""
    (width,) = unpack(">I", head, 16)
    mode = dict(chunks(head)).get(b"sTER", b"")
    if len(mode) != 1:
        return None
    if 15 - (width - 1) % 16 > 7:
        raise SSRTError(f"its sTER chunk cannot be true of a picture {width} wide", Remedy.LAYOUT)
    return Layout("sbs", right_first=not mode[0], aligned=True)


def chunk(kind: bytes, content: bytes) -> bytes:
    """Return the bytes of a chunk."""
    return struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))


def insert(data: bytes, new_chunks: bytes) -> bytes:
    """Return the PNG with more chunks."""
    return data[:_AFTER_HEADER] + new_chunks + data[_AFTER_HEADER:]


def mark(data: bytes, layout: Layout) -> bytes:
    """Return the PNG with a chunk that states an aligned side-by-side layout."""
    return insert(data, chunk(b"sTER", bytes([not layout.right_first])))
