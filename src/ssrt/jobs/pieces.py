"""A video's finished pieces, in a hidden folder beside it, from which a killed job resumes."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from ssrt.errors import naming
from ssrt.files import take_lock, write_atomically
from ssrt.media.video.joining import count_packets

VERSION = 1

Record = dict[str, Any]
"""It has a piece's `times`, the `state` after its last frame and, unless the first release wrote it,
`digests`."""


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


def pieces_folder(output: Path, job: str) -> Path:
    """Return where the pieces of a job are kept. `job` names all that its frames depend on."""
    return output.with_name(f".ssrt-{_digest(output.name)}.pieces") / f"{VERSION}-{_digest(job)}"


class Pieces:
    """Piece n is a file for each output, and counts once `n.json` is there too."""

    def __init__(self, folder: Path, outputs: int) -> None:
        self.folder, self._outputs = folder, outputs

    def files(self, piece: int) -> list[Path]:
        """Return where a piece of each output is encoded to."""
        return [self.folder / f"{piece}-{output}.part" for output in range(self._outputs)]

    def _digests(self, piece: int) -> list[str]:
        return [hashlib.sha256(path.read_bytes()).hexdigest()[:16] for path in self.files(piece)]

    def record(self, piece: int) -> Record:
        """Read the record of a piece that is known to be sound."""
        return json.loads((self.folder / f"{piece}.json").read_bytes())

    def is_sound(self, piece: int) -> bool:
        """Tell whether a piece was finished, and is still as it was then."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            record = self.record(piece)
            if not (record["times"] and "state" in record):
                return False
            if "digests" in record:
                return record["digests"] == self._digests(piece)
            return all(count_packets(path) == len(record["times"]) for path in self.files(piece))
        return False

    def sound_pieces(self) -> set[int]:
        """Find the pieces that need not be made again."""
        return {
            int(path.stem)
            for path in self.folder.glob("*.json")
            if path.stem.isdecimal() and self.is_sound(int(path.stem))
        }

    def finish(self, piece: int, times: Sequence[Any], state: Any) -> None:
        """Count a piece whose files are complete."""
        for path in self.files(piece):
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        record = {"times": times, "state": state, "digests": self._digests(piece)}
        write_atomically({self.folder / f"{piece}.json": json.dumps(record).encode()}, overwrite=True)


@contextmanager
def kept_pieces(output: Path, job: str | None, outputs: int, *, supersedes: bool) -> Iterator[Pieces]:
    """Lend the pieces made so far of a `job`. They go when it succeeds, or at any end if it has no name.

    Those of other jobs for this output go only if it succeeds and `supersedes` them.
    """
    pieces = Pieces(pieces_folder(output, job or ""), outputs)
    home, spent = pieces.folder.parent, [pieces.folder]
    with naming(output, "cannot be written"):
        held = take_lock(home / "lock", "another process is writing it")
    try:
        with held:
            try:
                if job is None:
                    shutil.rmtree(pieces.folder, ignore_errors=True)
                pieces.folder.mkdir(exist_ok=True)
                yield pieces
                spent = [each for each in home.iterdir() if each.is_dir()] if supersedes else spent
            except BaseException:
                spent = [] if job and any(pieces.folder.glob("*.json")) else spent
                raise
            finally:
                for folder in spent:
                    shutil.rmtree(folder, ignore_errors=True)
    finally:
        with suppress(OSError):
            if not any(each.is_dir() for each in home.iterdir()):
                (home / "lock").unlink(missing_ok=True)
                home.rmdir()
