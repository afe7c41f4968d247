"""A video's finished pieces, in a hidden folder beside it, from which an interrupted job resumes."""

import hashlib
import json
import os
import shutil
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from ssrt.errors import error_context
from ssrt.files import take_lock, write_atomically
from ssrt.jobs.job import Job
from ssrt.jobs.records import has_changed_since_version_1
from ssrt.media.layouts import Layout
from ssrt.media.video.clip import facts_of
from ssrt.media.video.encoder import Encoding
from ssrt.media.video.joining import count_packets
from ssrt.media.video.output import Output

VERSION = 1

_LATER_FACTS = ("model_is_inferred", "half_is_unknown")
"""What output records have gained since keys were first made of them. Neither changes a frame."""

Record = dict[str, Any]
"""A piece's `times`, the `state` after its last frame and, unless the first release wrote it, `digests`."""


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode(errors="backslashreplace")).hexdigest()[:16]


def pieces_folder(output: Path, key: str) -> Path:
    """Return where the pieces of a job are kept. `key` states all that its frames depend on."""
    return output.with_name(f".ssrt-{_digest(output.name)}.pieces") / f"{VERSION}-{_digest(key)}"


def choose_resume_key(
    job: Job, outputs: list[Output], record: Record, weights: str
) -> tuple[str, list[Output]]:
    """Return the key of a job's pieces, and its outputs as any earlier pieces were encoded.

    Keys are stored, as folder names. Their text is therefore spelt out here, and must never change.
    """
    for key in _first_release_keys(job, outputs, weights):
        if pieces_folder(outputs[0].path, key).exists():
            # Pieces can be joined only if they were encoded alike.
            preset = "medium" if outputs[0].encoding.codec == "h264" else None
            return key, [replace(each, encoding=replace(each.encoding, preset=preset)) for each in outputs]
    described = []
    for output in outputs:
        display, light = output.encoding.levels
        hdr = f"levels=Levels(display={display!r}, light={light!r})"
        described.append((output.eye, f"Encoding({_encoding_text(output.encoding)}, {hdr}, preset=None)"))
    stored = {name: value for name, value in record.items() if name not in _LATER_FACTS}
    return json.dumps(
        [stored, weights, described, *(["changed"] if has_changed_since_version_1(job) else [])]
    ), outputs


def _encoding_text(encoding: Encoding, matrix: int | None = None) -> str:
    colours = encoding.colours
    return (
        f"muxer={encoding.muxer!r}, codec={encoding.codec!r}, quality={encoding.quality!r}, "
        f"pixel_format={encoding.pixel_format!r}, colours=Colours(matrix={matrix or colours.matrix!r}, "
        f"range={colours.range!r}, primaries={colours.primaries!r}, transfer={colours.transfer!r}), "
        f"rate={encoding.rate!r}"
    )


def _layout_text(layout: Layout | None) -> str:
    assert layout is not None
    return (
        f"Layout(kind={layout.kind!r}, right_first={layout.right_first}, half={layout.half}, "
        f"aligned={layout.aligned})"
    )


def _first_release_keys(job: Job, outputs: list[Output], weights: str) -> Iterator[str]:
    """Yield the keys that the first release may have given this job, if it made the same frames."""
    videos = map(facts_of, job.input.files)
    if any(each.interlaced or each.orientation != 1 or len(each.streams) == 2 for each in videos):
        return
    if (
        has_changed_since_version_1(job)
        or job.processing.alignment.moves
        or job.record_settings.keys()
        & {
            "size",
            "denoise",
            "detail",
            "match_colour",
            "screen",
        }
    ):
        return
    paths = [file.path for file in job.input.files]
    files = [(path.resolve(), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    form = job.output.format
    start, end = job.clip.span
    layout = _layout_text(form.layout)
    form_text = f"Form(kind={form.kind!r}, suffix={form.suffix!r}, layout={layout}, marked={form.marked})"
    work = f"{weights} x{job.scale:g} {job.request.search}"
    for matrix in (None, 2):  # The first release left an unknown colour matrix unknown, which is 2.
        described = ", ".join(
            f"({_layout_text(each.source.layout)}, Encoding({_encoding_text(each.encoding, matrix)}), "
            f"{layout}, Span(start={start!r}, end={end!r}))"
            for each in outputs
        )
        yield f"({files!r}, {job.request.swap!r}, {form_text}, [{described}], {work!r})"


class Pieces:
    """One job's pieces. Piece n is a file for each output, and counts once `n.json` is there too."""

    def __init__(self, folder: Path, outputs: int) -> None:
        self.folder = folder
        self._outputs = outputs

    def files(self, piece: int) -> list[Path]:
        """Return where a piece of each output is encoded to."""
        return [self.folder / f"{piece}-{output}.part" for output in range(self._outputs)]

    def _digests(self, piece: int) -> list[str]:
        return [hashlib.sha256(path.read_bytes()).hexdigest()[:16] for path in self.files(piece)]

    def record(self, piece: int) -> Record:
        """Read the record of a piece that is known to be intact."""
        return json.loads((self.folder / f"{piece}.json").read_bytes())

    def is_intact(self, piece: int) -> bool:
        """Tell whether a piece was finished, and is still as it was then."""
        with suppress(OSError, ValueError, LookupError, TypeError):
            record = self.record(piece)
            if not (record["times"] and "state" in record):
                return False
            if "digests" in record:
                return record["digests"] == self._digests(piece)
            return all(count_packets(path) == len(record["times"]) for path in self.files(piece))
        return False

    def intact_pieces(self) -> set[int]:
        """Find the pieces that need not be made again."""
        return {
            int(path.stem)
            for path in self.folder.glob("*.json")
            if path.stem.isdecimal() and self.is_intact(int(path.stem))
        }

    def finish(self, piece: int, times: Sequence[Any], state: Any) -> None:
        """Count a piece whose files are complete."""
        for path in self.files(piece):
            with path.open("r+b") as file:
                os.fsync(file.fileno())
        record = {"times": times, "state": state, "digests": self._digests(piece)}
        write_atomically({self.folder / f"{piece}.json": json.dumps(record).encode()}, overwrite=True)


@contextmanager
def kept_pieces(output: Path, key: str | None, outputs: int, *, supersedes: bool) -> Iterator[Pieces]:
    """Yield the pieces made so far under `key`, and delete them on success or, without a key, at any end.

    Pieces under other keys for this output are deleted on success, if this job `supersedes` them.
    """
    pieces = Pieces(pieces_folder(output, key or ""), outputs)
    home = pieces.folder.parent
    spent = [pieces.folder]
    with error_context(output, "cannot be written"):
        held = take_lock(home / "lock", "another process is writing it")
    try:
        with held:
            try:
                if key is None:
                    shutil.rmtree(pieces.folder, ignore_errors=True)
                pieces.folder.mkdir(exist_ok=True)
                yield pieces
                spent = [each for each in home.iterdir() if each.is_dir()] if supersedes else spent
            except BaseException:
                spent = [] if key and any(pieces.folder.glob("*.json")) else spent
                raise
            finally:
                for folder in spent:
                    shutil.rmtree(folder, ignore_errors=True)
    finally:
        with suppress(OSError):
            if not any(each.is_dir() for each in home.iterdir()):
                (home / "lock").unlink(missing_ok=True)
                home.rmdir()
