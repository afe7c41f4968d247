"""Bringing EXIF up to date in place. Writing it afresh would break the offsets inside makers' notes."""

import struct

from ssrt.media.containers.ifd import LONG, RATIONAL, SHORT, Directory, read_directory

PREFIX = b"Exif\0\0"
ORIENTATION, EXIF_DIRECTORY = 0x0112, 0x8769
_WIDTHS, _HEIGHTS = (0x0100, 0xA002), (0x0101, 0xA003)
_FOCAL_PLANE_RESOLUTIONS = (0xA20E, 0xA20F)


def update_exif(exif: bytes, size: tuple[int, int], scale: float, orientation: int) -> bytes:
    """EXIF, without its prefix, for a picture of `size` that is `scale` times what it was."""
    first, result = read_directory(exif), bytearray(exif)

    def put(directory: Directory, tag: int, kind: int, value: int) -> None:
        if directory.number(tag) is not None:
            form = directory.order + ("HIH2x" if kind == SHORT else "HII")
            struct.pack_into(form, result, directory.entries[tag] + 2, kind, 1, value)

    was = first.number(ORIENTATION)
    if was in range(1, 9) and was != orientation and first.link + 4 <= len(exif):
        result[first.link : first.link + 4] = bytes(4)  # The thumbnail would lie on its side.
    put(first, ORIENTATION, SHORT, orientation)
    inner = first.number(EXIF_DIRECTORY)
    for directory in (first, read_directory(exif, inner)) if inner else (first,):
        for tags, length in zip((_WIDTHS, _HEIGHTS), size, strict=True):
            for tag in tags:
                put(directory, tag, LONG, length)
        for kind, offset, count in filter(None, map(directory.place, _FOCAL_PLANE_RESOLUTIONS)):
            if (kind, count) == (RATIONAL, 8):
                above, below = struct.unpack_from(directory.order + "II", exif, offset)
                fits = above * scale < 2**32
                ratio = (round(above * scale), below) if fits else (above, round(below / scale))
                struct.pack_into(directory.order + "II", result, offset, *ratio)
    return bytes(result)
