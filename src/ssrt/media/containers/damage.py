"""Finding where a file's structure breaks. FFmpeg and libheif read past such places without complaint."""

import re
from typing import IO, NamedTuple

from ssrt.errors import SSRTError
from ssrt.media.containers import matroska
from ssrt.media.containers.binary import unpack


class Break(NamedTuple):
    """The first position at which a file departs from its format."""

    offset: int
    is_cut_off: bool


def transport_packet_size(head: bytes) -> int | None:
    """Recognise an MPEG transport stream. Camcorders put a time of four bytes before each packet."""
    return next((size for size in (188, 192) if head[size - 188 :: size][:3] == b"GGG"), None)


def find_break(file: IO[bytes]) -> Break | None:
    """Walk the headers of a Matroska, AVI, MP4 or HEIF file, or look at the length of a transport stream."""
    end = file.seek(0, 2)
    file.seek(0)
    head = file.read(512)
    if head.startswith(matroska.MAGIC):
        return _walk_matroska(file, end)
    if head.startswith(b"RIFF"):
        return _walk_avi(file, end)
    if size := transport_packet_size(head):
        return Break(end, True) if end % size else None
    place = 0
    while place + 16 <= end and head[4:8].isalpha():
        file.seek(place)
        size, kind, long_size = unpack(">I4sQ", file.read(16))
        if (size := long_size if size == 1 else size or end - place) < 8:
            break
        if (place := place + size) > end and kind in (
            b"mdat",
            b"moov",
            b"moof",
        ):  # Cameras append other data.
            return Break(end, True)
    return None


def _walk_matroska(file: IO[bytes], size: int) -> Break | None:
    place = 0
    end = size
    while place < min(end, size):
        try:
            header = matroska.read_header(file, place)
        except SSRTError:
            return Break(place, size - place < 12)
        if header.name == matroska.SEGMENT:
            end = header.end or size
        place = header.start if header.name in (matroska.SEGMENT, matroska.CLUSTER) else header.end or end
    return Break(size, True) if max(place, end) > size else None


def _walk_avi(file: IO[bytes], size: int) -> Break | None:
    place = 0
    end = 12
    while place + 8 <= size:
        file.seek(place)
        kind, length = unpack("<4sI", file.read(8))
        if kind == b"RIFF":
            end = place + 8 + length
        elif place >= end:
            break
        elif not re.fullmatch(rb"[ -~]{4}", kind):
            return Break(place, False)
        is_walked = kind == b"RIFF" or (kind == b"LIST" and file.read(4) in (b"movi", b"rec "))
        place += 12 if is_walked else 8 + length + length % 2
    return Break(size, True) if end > size else None
