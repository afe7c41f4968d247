"""The nested elements of Matroska and WebM files, for what FFmpeg does not write or check for us."""

import io
import struct
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import IO, NamedTuple

from ssrt.errors import SSRTError

MAGIC = b"\x1a\x45\xdf\xa3"
VOID = 0xEC
SEGMENT = 0x18538067
CLUSTER = 0x1F43B675
DISPLAY_WIDTH = 0x54B0
DISPLAY_HEIGHT = 0x54BA
DISPLAY_UNIT = 0x54B2
COLOUR = 0x55B0
PROJECTION = 0x7670
_TRACKS = 0x1654AE6B
_TRACK = 0xAE
_VIDEO = 0xE0
_NAME = 0x536E

Elements = Mapping[int, bytes]


class Header(NamedTuple):
    """An element's header.

    The content lies from `start` to `end`; a live recording's may have no known end.
    """

    name: int
    start: int
    end: int | None


def read_header(file: IO[bytes], place: int) -> Header:
    """Read the header of the element at `place`."""
    file.seek(place)
    head = file.read(12).ljust(12, b"\0")
    named = 9 - head[0].bit_length()
    sized = 9 - head[min(named, 4)].bit_length()
    if named > 4 or sized > 8:
        raise SSRTError("the file is cut off or damaged")
    unknown = (1 << 7 * sized) - 1
    start = place + named + sized
    size = int.from_bytes(head[named : named + sized]) & unknown
    return Header(int.from_bytes(head[:named]), start, None if size == unknown else start + size)


def _headers(file: IO[bytes], place: int, end: int) -> Iterator[Header]:
    while place < end:
        yield (header := read_header(file, place))
        place = header.end or end


def children(content: bytes) -> dict[int, bytes]:
    """Return the content of the elements inside another, by name."""
    found = _headers(io.BytesIO(content), 0, len(content))
    return {name: content[start:end] for name, start, end in found}


def element(name: int, content: bytes | float | Elements) -> bytes:
    """Return the bytes of an element."""
    if isinstance(content, Mapping):
        content = b"".join(element(*each) for each in content.items())
    elif not isinstance(content, bytes):
        content = content.to_bytes(4) if isinstance(content, int) else struct.pack(">d", content)
    return name.to_bytes((name.bit_length() + 7) // 8) + (1 << 28 | len(content)).to_bytes(4) + content


def _video_track(file: IO[bytes]) -> tuple[Header, dict[int, bytes]]:
    start, end = 0, file.seek(0, 2)
    for wanted in (SEGMENT, _TRACKS):
        found = next(
            (each for each in _headers(file, start, end) if each.name == wanted), Header(0, end, end)
        )
        start, end = found.start, min(found.end or end, end)
    for header in _headers(file, start, end):
        file.seek(header.start)
        if header.name == _TRACK and _VIDEO in (
            track := children(file.read(min(header.end or end, end) - header.start))
        ):
            return header, track
    raise SSRTError("it has no video track")


def read_video(path: Path) -> dict[int, bytes]:
    """Read what describes the pictures of the first video track. Other kinds of file give nothing."""
    with suppress(SSRTError), path.open("rb") as file:
        if file.read(4) == MAGIC:
            return children(_video_track(file)[1][_VIDEO])
    return {}


def room_for(added: Elements, title: str) -> str:
    """Make a placeholder title for the video track, whose space `add_to_video` then uses."""
    return " " * (256 + len(title.encode()) + sum(map(len, added.values())))


def add_to_video(path: Path, added: Elements, title: str) -> None:
    """Change a file of ours that has no checksums, and whose video is titled by `room_for`.

    No offset moves.
    """
    with path.open("r+b") as file:
        header, track = _video_track(file)
        video = children(track[_VIDEO])
        if DISPLAY_WIDTH in added:
            video.pop(DISPLAY_UNIT, None)
        video |= {name: video.get(name, b"") * (name == COLOUR) + content for name, content in added.items()}
        track |= {_VIDEO: b"".join(element(*each) for each in video.items()), _NAME: title.encode()}
        content = b"".join(
            element(*each) for each in track.items() if each[0] != VOID and each != (_NAME, b"")
        )
        assert header.end is not None
        file.seek(header.start)
        file.write(content + element(VOID, bytes(header.end - header.start - len(content) - 5)))
