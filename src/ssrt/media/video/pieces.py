"""A video's finished pieces, in a hidden folder beside it, from which a killed job resumes."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from ssrt.errors import naming
from ssrt.files import take_lock, write_atomically

VERSION = 1

Record = dict[str, Any]


class Pieces:
    """Piece n is a file for each output, and counts once `n.json` is there too."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder

    def file(self, piece: int, output: int) -> Path:
        """Where a piece of an output is encoded to."""
        return self.folder / f"{piece}-{output}.part"

    def records(self) -> Iterator[Record]:
        """Of the finished pieces, in order."""
        for piece in count():
            if not (path := self.folder / f"{piece}.json").exists():
                return
            yield json.loads(path.read_bytes())

    def finish(self, piece: int, record: Record) -> None:
        """Count a piece whose files are complete."""
        for path in self.folder.glob(f"{piece}-*.part"):
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        write_atomically({self.folder / f"{piece}.json": json.dumps(record).encode()})


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


@contextmanager
def kept_pieces(output: Path, job: str | None) -> Iterator[Pieces]:
    """The pieces made so far of the same `job`. They go when it succeeds, or at any end if it has no name."""
    home = output.with_name(f".ssrt-{_digest(output.name)}.pieces")
    pieces = Pieces(home / f"{VERSION}-{_digest(job or '')}")
    with naming(output, "cannot be written"):
        held = take_lock(home / "lock", "another process is writing it")
    worth_keeping = False
    try:
        with held:
            for other in home.iterdir():
                if other.is_dir() and (other != pieces.folder or job is None):
                    shutil.rmtree(other)
            pieces.folder.mkdir(exist_ok=True)
            yield pieces
    except BaseException:
        worth_keeping = job is not None and any(pieces.records())
        raise
    finally:
        if not worth_keeping:
            shutil.rmtree(home, ignore_errors=True)
