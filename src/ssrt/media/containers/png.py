"""The chunks at the head of a PNG, among them `sTER`, which states a stereo layout."""

import struct
import zlib

from ssrt.errors import SSRTError
from ssrt.media.containers.binary import unpack
from ssrt.media.layouts import Layout

MAGIC = b"\x89PNG\r\n\x1a\n"
_AFTER_HEADER = 33


def read_layout(data: bytes) -> Layout | None:
    """The layout that a PNG states, if it does."""
    place, (width,) = len(MAGIC), unpack(">I", data, 16)
    while (head := unpack(">I4s", data, place))[1] != b"IDAT":
        if head == (1, b"sTER"):
            if 15 - (width - 1) % 16 > 7:
                raise SSRTError(f"its sTER chunk cannot be true of a picture {width} wide; give --layout")
            return Layout("sbs", right_first=not unpack("B", data, place + 8)[0], aligned=True)
        place += 12 + head[0]
    return None


def insert(data: bytes, kind: bytes, content: bytes) -> bytes:
    """The PNG with one more chunk."""
    chunk = struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))
    return data[:_AFTER_HEADER] + chunk + data[_AFTER_HEADER:]


def mark(data: bytes, layout: Layout) -> bytes:
    """The PNG with a chunk that states an aligned side-by-side layout."""
    return insert(data, b"sTER", bytes([not layout.right_first]))
