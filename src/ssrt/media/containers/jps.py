"""The segment in which a JPS file may state its layout."""

from ssrt.errors import SSRTError
from ssrt.media.containers import jpeg
from ssrt.media.containers.binary import unpack
from ssrt.media.layouts import MONO, Layout

_PREFIX = b"_JPSJPS_"
_HALF_HEIGHT = 1
_HALF_WIDTH = 2
_LEFT_FIRST = 4
_SIDE_BY_SIDE = 2
_OVER_UNDER = 3
_STEREO = 1


def read_layout(data: bytes) -> Layout | None:
    """Return the layout that a JPEG states, if it does."""
    for segment in jpeg.find(data, jpeg.APP3, _PREFIX)[:1]:
        flags, layout, kind = unpack(">3xBBB", segment.content)
        if kind != _STEREO:
            return MONO
        if layout not in (_SIDE_BY_SIDE, _OVER_UNDER):
            raise SSRTError("its JPS segment says interleaved or anaglyph, whose views ssrt cannot separate")
        half = bool(flags & (_HALF_WIDTH if layout == _SIDE_BY_SIDE else _HALF_HEIGHT))
        return Layout("sbs" if layout == _SIDE_BY_SIDE else "over-under", not flags & _LEFT_FIRST, half)
    return None


def mark(data: bytes, layout: Layout) -> bytes:
    """Return the JPEG with a segment that states a packed layout."""
    half, code = (_HALF_WIDTH, _SIDE_BY_SIDE) if layout.kind == "sbs" else (_HALF_HEIGHT, _OVER_UNDER)
    flags = half * layout.half | _LEFT_FIRST * (not layout.right_first)
    return jpeg.insert(data, jpeg.segment(jpeg.APP3, _PREFIX + bytes([0, 4, 0, flags, code, _STEREO, 0, 0])))
