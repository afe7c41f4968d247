"""Telling what made a file that is already there, by the record at its end or else by its looks."""

import hashlib
import os
from collections.abc import Iterable, Sequence
from dataclasses import replace
from enum import Enum, auto
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ssrt.errors import SSRTError, naming
from ssrt.files import NameTaken, publish
from ssrt.jobs.looking import pair_at
from ssrt.jobs.tasks import Task
from ssrt.media.containers import tail
from ssrt.media.forms import Form
from ssrt.media.layouts import MONO, Layout, Pixels, convert
from ssrt.media.recognition import probe
from ssrt.media.source import Source, Sources

_UNCOMPRESSED = ("BMP", "PPM", "TIFF", "rawvideo")
"""Two different files of these formats may well agree in their size and in every sample of
`sample_digest`."""


class State(Enum):
    ABSENT = auto()
    DONE = auto()
    DAMAGED = auto()
    """It holds what could be decoded of a damaged input."""
    STALE = auto()
    """It was made from this input, but with other settings, or it has been changed."""
    FOREIGN = auto()
    """It was made from another input."""
    UNKNOWN = auto()


class Finding(NamedTuple):
    """`why` says how a stale file differs."""

    state: State
    why: str = ""


def quick_digest(source: Source) -> str:
    """Tell files apart by their size and a few samples."""
    with naming(source.path), source.path.open("rb") as file:
        return tail.sample_digest(file)


def _whole_digests(sources: Sources) -> list[str]:
    digests = []
    for source in sources:
        with naming(source.path), source.path.open("rb") as file:
            digests.append(hashlib.file_digest(file, "sha256").hexdigest()[:24])
    return digests


def layout_facts(form: Form, *, order_is_known: bool) -> dict[str, Any]:
    """Return what lets a file of this form be read back with no option."""
    if form.kind not in ("packed", "mono", "anaglyph"):
        return {}
    return {"layout": str(form.layout)} | ({} if order_is_known else {"order_is_unknown": True})


def task_facts(task: Task) -> dict[str, Any]:
    """Return the record for a task's outputs. It holds no name, path or time."""
    inputs = {"inputs": list(map(quick_digest, task.sources)), "contents": _whole_digests(task.sources)}
    return layout_facts(task.form, order_is_known=task.order_is_known) | inputs | {"settings": task.settings}


def examine(task: Task, path: Path) -> Finding:
    """Find out what is at one of a task's paths.

    An input is read whole only if it is newer than that file.
    """
    if not os.path.lexists(path):
        return Finding(State.ABSENT)
    if not os.path.isfile(path):
        return Finding(State.UNKNOWN)
    with naming(path), path.open("rb") as file:
        record, written = tail.read_record(file), os.fstat(file.fileno()).st_mtime_ns
        times = [
            max(facts.st_mtime_ns, facts.st_ctime_ns) for facts in (each.path.stat() for each in task.sources)
        ]
    if record is None or not isinstance(settings := record.facts.get("settings"), dict):
        return Finding(State.UNKNOWN)
    is_doubtful = max(times) >= written or any(source.format in _UNCOMPRESSED for source in task.sources)
    if record.facts.get("inputs") != list(map(quick_digest, task.sources)) or (
        is_doubtful and record.facts.get("contents") != _whole_digests(task.sources)
    ):
        return Finding(State.FOREIGN)
    if names := [name for name in settings | task.settings if settings.get(name) != task.settings.get(name)]:
        options = ", ".join("--" + name.replace("screen", "for").replace("_", "-") for name in sorted(names))
        return Finding(State.STALE, f"made with other settings ({options})")
    if not record.intact:
        return Finding(State.STALE, "changed since ssrt wrote it")
    return Finding(State.DAMAGED if record.facts.get("damaged") else State.DONE)


def publish_outputs(task: Task, drafts: Sequence[Path]) -> Sequence[Path]:
    """Give the drafts of a task's missing files their names, or longer ones if those were taken meanwhile."""
    choices = [task.missing, *(() if task.done else task.spare_paths)]
    for paths in choices[:-1]:
        try:
            publish(drafts, paths, overwrite=task.request.overwrite)
        except NameTaken:
            if any(examine(task, path).state != State.DONE for path in paths):
                continue  # Otherwise another run has just written this very result.
        return paths
    return publish(drafts, choices[-1], overwrite=task.request.overwrite)


def _thumbnail(view: Pixels, size: tuple[int, int]) -> Pixels:
    """It shows red, which an anaglyph has from the left view too."""
    red = convert(view, colour=True, alpha=False, deep=False)[..., 0]
    return np.asarray(Image.fromarray(np.ascontiguousarray(red)).resize(size, Image.Resampling.BOX), float)


def resembles(sources: Sources, eye: int, path: Path, layouts: Iterable[Layout]) -> bool | None:
    """Tell whether a file without a record shows a view of `sources`, in one of `layouts`.

    None is "unreadable".
    """
    try:
        result = probe(path, "mono")
        whole = pair_at((result,), 0.5)[0]
        view = pair_at(tuple(replace(each, layout=each.layout or MONO) for each in sources), 0.5)[eye]
        parts = [layout.split(whole)[0] if layout.packed else whole for layout in layouts]
    except SSRTError:
        return None
    before, after = (each.video.seconds or 0 if each.video else 0 for each in (sources[0], result))
    size = min(max(view.shape[1] // 4, 1), 32), min(max(view.shape[0] // 4, 1), 32)
    small = _thumbnail(view, size)
    allowed = 2.5 + 0.15 * np.abs(small - small.mean()).mean()
    return abs(before - after) < 0.1 and any(
        np.abs(_thumbnail(part, size) - small).mean() < allowed for part in parts
    )
