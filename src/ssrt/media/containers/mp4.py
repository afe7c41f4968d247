"""The boxes of an MP4 or MOV video track that FFmpeg's muxer does not write for us."""

from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

from ssrt.errors import SSRTError
from ssrt.media.containers.boxes import Box, boxes, child, find_in_file, with_child
from ssrt.media.layouts import Layout

_DESCRIPTIONS = (b"mdia", b"minf", b"stbl", b"stsd")
_TABLE_HEAD, _ENTRY_HEAD = 8, 78
_MODES = {("over-under", False): 1, ("sbs", False): 2, ("sbs", True): 4}
_SPHERICAL_XML = bytes.fromhex("ffcc8263f8554a938814587a02521fdd")


def stereo_box(layout: Layout) -> Box | None:
    """`st3d`, which has no value for a right view on top."""
    mode = _MODES.get((layout.kind, layout.right_first))
    return Box(b"st3d", bytes([0, 0, 0, 0, mode])) if mode else None


def _video_track(movie: bytes) -> bytes:
    for box in boxes(movie):
        if box.kind == b"trak" and child(box.content, b"mdia", b"hdlr")[8:12] == b"vide":
            return box.content
    raise SSRTError("it has no video track")


def _entry(track: bytes) -> Box:
    for entry in boxes(child(track, *_DESCRIPTIONS)[_TABLE_HEAD:]):
        return entry
    raise SSRTError("its video track is not described")


def read_boxes(path: Path) -> list[Box]:
    """A video's projection and HDR levels, which hold at any size. Other kinds of file have none."""
    with suppress(SSRTError), path.open("rb") as file:
        track = _video_track(find_in_file(file, b"moov")[1])
        found = [
            box
            for box in boxes(_entry(track).content[_ENTRY_HEAD:])
            if box.kind in (b"sv3d", b"mdcv", b"clli")
        ]
        return found + [
            box for box in boxes(track) if box.kind == b"uuid" and box.content[:16] == _SPHERICAL_XML
        ]
    return []


def add_boxes(path: Path, added: list[Box]) -> None:
    """Change a file of ours. Its first track is the video, and `moov` comes last, so no offset moves."""

    def joined(chosen: Iterable[Box]) -> bytes:
        return b"".join(map(bytes, chosen))

    with path.open("r+b") as file:
        offset, movie = find_in_file(file, b"moov")
        track = _video_track(movie)
        kind, entry = _entry(track)
        inside = [*boxes(entry[_ENTRY_HEAD:]), *(box for box in added if box.kind != b"uuid")]
        table = child(track, *_DESCRIPTIONS)[:_TABLE_HEAD] + bytes(
            Box(kind, entry[:_ENTRY_HEAD] + joined(inside))
        )
        track = with_child(track, table, *_DESCRIPTIONS) + joined(box for box in added if box.kind == b"uuid")
        file.seek(offset)
        file.write(bytes(Box(b"moov", with_child(movie, track, b"trak"))))
        file.truncate()
