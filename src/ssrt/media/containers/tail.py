"""A record at the end of a file that we wrote: its layout, and what it was made from.

Each format has room for data that readers skip. Putting the record last lets one read find it, and means that
a cut-off file has none.
"""

import hashlib
import json
import struct
from collections.abc import Mapping
from typing import IO, Any, NamedTuple

from ssrt.media.containers import jpeg, matroska, mpo, png
from ssrt.media.containers.boxes import Box

VERSION = 1
LONGEST = 8192
SAMPLES = 5
SAMPLE_BYTES = 8192

_MARK = b"ssrt-record "


class Record(NamedTuple):
    """A file's record. The file is `intact` if its size and samples are as they were when it was written."""

    facts: dict[str, Any]
    intact: bool


def sample_digest(file: IO[bytes], end: int | None = None) -> str:
    """Digest a file's size and a few stretches of it before `end`. A small file is digested whole."""
    size = file.seek(0, 2)
    digest = hashlib.sha256(b"%d" % size)
    end = size if end is None else end
    for index in range(SAMPLES):
        file.seek(start := max(end - SAMPLE_BYTES, 0) * index // (SAMPLES - 1))
        digest.update(file.read(min(SAMPLE_BYTES, end - start)))
    return digest.hexdigest()[:24]


def _wrapped(head: bytes, text: bytes) -> tuple[bytes, int]:
    """Return the text as this format holds it, and how many bytes must stay behind that."""
    if head.startswith(jpeg.MAGIC):
        return jpeg.segment(jpeg.COMMENT, text), 2
    if head.startswith(png.MAGIC):
        return png.chunk(b"tEXt", b"ssrt\0" + text), 12
    if head.startswith(matroska.MAGIC):
        return matroska.element(matroska.VOID, text), 0
    if head.startswith(b"RIFF"):
        return struct.pack("<4sI", b"SSRT", len(text)) + text + bytes(len(text) % 2), 0
    return bytes(Box(b"free", text)) if head[4:8] == b"ftyp" else text, 0


def attach(file: IO[bytes], facts: Mapping[str, Any]) -> None:
    """Add a record to a file that we have just written."""

    def text(seal: str) -> bytes:
        return _MARK + json.dumps({"version": VERSION, **facts, "seal": seal}, separators=(",", ":")).encode()

    file.seek(0)
    blank, behind = _wrapped(head := file.read(12), text("0" * 24))
    if head.startswith(jpeg.MAGIC):
        head = mpo.grow_last_image(jpeg.read_head(file), len(blank))
    elif head.startswith(b"RIFF"):
        head = head[:4] + struct.pack("<I", file.seek(0, 2) - 8 + len(blank)) + head[8:]
    file.seek(0)
    file.write(head)
    place = file.seek(-behind, 2)
    ending = file.read()
    file.seek(place)
    file.write(blank + ending)
    seal = sample_digest(file, place + blank.index(_MARK))
    file.seek(place)
    file.write(_wrapped(head, text(seal))[0])


def read_record(file: IO[bytes]) -> Record | None:
    """Find a file's record. One of a later version counts as none."""
    start = file.seek(max(file.seek(0, 2) - LONGEST, 0))
    before, mark, after = file.read().rpartition(_MARK)
    try:
        facts = json.JSONDecoder().raw_decode(after.decode("latin-1"))[0] if mark else None
    except (ValueError, RecursionError):
        return None
    if not isinstance(facts, dict) or facts.get("version") != VERSION:
        return None
    return Record(facts, facts.get("seal") == sample_digest(file, start + len(before)))
