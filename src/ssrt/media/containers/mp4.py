"""The boxes in the tracks of an MP4 or MOV file that FFmpeg's muxer does not write for us."""

from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path

from ssrt.errors import SSRTError
from ssrt.media.containers.boxes import Box, boxes, child, find_in_file, with_child
from ssrt.media.layouts import CROSS, OVER_UNDER, SBS

STEREO_MODES = {1: OVER_UNDER, 2: SBS, 4: CROSS}
"""The values of the `st3d` box, which has none for a right view on top."""
BY_THE_MESH = 3
SPHERICAL_XML = bytes.fromhex("ffcc8263f8554a938814587a02521fdd")

_DESCRIPTIONS = (b"mdia", b"minf", b"stbl", b"stsd")
_TABLE_HEAD = 8
_FIRST = (b"hvcC", b"lhvC")
_LAST = (b"clap", b"pasp", b"btrt")
"""The boxes that must follow the spherical video RFC's own."""


def _entry(track: bytes) -> tuple[Box, list[Box]]:
    """Return the fixed part of a track's description, and the boxes that follow it."""
    for kind, entry in boxes(child(track, *_DESCRIPTIONS)[_TABLE_HEAD:]):
        is_video = child(track, b"mdia", b"hdlr")[8:12] == b"vide"
        fixed = 78 if is_video else {b"\0\1": 44, b"\0\2": 64}.get(entry[8:10], 28)
        return Box(kind, entry[:fixed]), list(boxes(entry[fixed:]))
    raise SSRTError("a track is not described")


def _joined(chosen: Iterable[Box]) -> bytes:
    return b"".join(map(bytes, chosen))


def _tracks(path: Path) -> Iterator[bytes]:
    with suppress(SSRTError), path.open("rb") as file:
        yield from [box.content for box in boxes(find_in_file(file, b"moov")[1]) if box.kind == b"trak"]


def read_boxes(path: Path, stream: int) -> dict[bytes, bytes]:
    """Read the boxes that describe a track, and its spherical XML as `uuid`.

    Other kinds of file have none.
    """
    with suppress(SSRTError):
        for track in list(_tracks(path))[stream : stream + 1]:
            spherical = [
                box for box in boxes(track) if box.kind == b"uuid" and box.content[:16] == SPHERICAL_XML
            ]
            return dict([*(box for box in _entry(track)[1] if box.kind != b"uuid"), *spherical])
    return {}


def _with_boxes(track: bytes, added: list[Box]) -> bytes:
    (kind, fixed), present = _entry(track)
    kept = [box for box in present if box.kind not in {each.kind for each in added}]
    inside = [*kept, *(box for box in added if box.kind != b"uuid")]
    inside.sort(key=lambda box: (box.kind not in _FIRST, box.kind in _LAST))
    table = child(track, *_DESCRIPTIONS)[:_TABLE_HEAD] + bytes(Box(kind, fixed + _joined(inside)))
    return with_child(track, table, *_DESCRIPTIONS) + _joined(box for box in added if box.kind == b"uuid")


def add_boxes(path: Path, added: Mapping[int, list[Box]]) -> None:
    """Add to the tracks of a file of ours, by their numbers from 0. `moov` comes last, so no offset moves."""
    with path.open("r+b") as file:
        offset, movie = find_in_file(file, b"moov")
        parts = list(boxes(movie))
        for stream, index in enumerate([index for index, box in enumerate(parts) if box.kind == b"trak"]):
            if added.get(stream):
                parts[index] = Box(b"trak", _with_boxes(parts[index].content, added[stream]))
        file.seek(offset)
        file.write(bytes(Box(b"moov", _joined(parts))))
        file.truncate()
