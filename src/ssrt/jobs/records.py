"""The record at the end of every output, which tells what the output was made from."""

import hashlib
import os
from dataclasses import fields
from enum import Enum, auto
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from ssrt.errors import error_context
from ssrt.jobs.discovery import StereoInput, quick_digest
from ssrt.jobs.job import Job, PlanEntry, is_eye_order_known
from ssrt.jobs.request import MACHINE_OPTIONS, VIDEO_OPTIONS, Request
from ssrt.media.containers import tail
from ssrt.media.forms import OutputFormat
from ssrt.media.source import Sources

_UNCOMPRESSED = ("BMP", "PPM", "TIFF", "rawvideo")
"""Formats in which two different files may well have the same `quick_digest`."""


class State(Enum):
    """What an output's name holds."""

    ABSENT = auto()
    DONE = auto()
    DAMAGED = auto()
    """What could be decoded of a damaged input."""
    STALE = auto()
    """The same input's result, but made with other settings or changed since."""
    FOREIGN = auto()
    """Another input's result, or a file without a record."""


class Finding(NamedTuple):
    state: State
    difference: str = ""
    """How a stale file differs."""


def record_settings(
    stereo_input: StereoInput, request: Request, model: str, scale: float, output_format: OutputFormat
) -> dict[str, str]:
    """List the choices that a result depends on. Stored records are compared with this, text for text.

    Defaults are left out, so that a new option does not make old outputs stale. A layout that only pixels
    show is stored as `auto`, so that a finished input need not be decoded again.
    """
    layout = stereo_input.first.layout
    ignored = MACHINE_OPTIONS + (() if stereo_input.first.video else VIDEO_OPTIONS)
    given = {each.name: getattr(request, each.name) for each in fields(request) if each.name not in ignored}
    given |= {"model": model, "layout": "auto"}
    if not (request.screen or request.size):
        given["scale"] = scale
    settings = {
        name: f"{float(value):.10g}" if type(value) in (int, float, Fraction) else str(value)
        for name, value in given.items()
        if value != getattr(Request, name)
    }
    return settings | {"layout": str(layout or "auto"), "to": str(output_format) if layout else request.to}


def _whole_digests(files: Sources) -> list[str]:
    digests = []
    for file in files:
        with error_context(file.path), file.path.open("rb") as stream:
            digests.append(hashlib.file_digest(stream, "sha256").hexdigest()[:24])
    return digests


def layout_record(output_format: OutputFormat, *, order_is_known: bool) -> dict[str, Any]:
    """Return the part of a record that lets an output be read back with no option."""
    if output_format.kind not in ("packed", "mono", "anaglyph"):
        return {}
    return {"layout": str(output_format.layout)} | ({} if order_is_known else {"order_is_unknown": True})


def job_record(job: Job) -> dict[str, Any]:
    """Return the record for a job's outputs. A record holds no name, path or time."""
    files = job.input.files
    return layout_record(job.output.format, order_is_known=is_eye_order_known(files, job.request)) | {
        "inputs": list(map(quick_digest, files)),
        "contents": _whole_digests(files),
        "settings": job.record_settings,
    }


def examine(entry: PlanEntry, path: Path) -> Finding:
    """Find out what an output's name holds. The input is read whole only if it is newer than that file."""
    if not os.path.isfile(path):
        return Finding(State.FOREIGN if os.path.lexists(path) and not os.path.isdir(path) else State.ABSENT)
    files = entry.input.files
    wanted = entry.record_settings
    with error_context(path), path.open("rb") as stream:
        record = tail.read_record(stream)
        written = os.fstat(stream.fileno()).st_mtime_ns
        changed = max(
            max(status.st_mtime_ns, status.st_ctime_ns) for status in (file.path.stat() for file in files)
        )
    if record is None or not isinstance(settings := record.facts.get("settings"), dict):
        return Finding(State.FOREIGN)
    if record.facts.get("inputs") != list(map(quick_digest, files)):
        return Finding(State.FOREIGN)
    is_doubtful = changed >= written or any(file.format in _UNCOMPRESSED for file in files)
    if is_doubtful and record.facts.get("contents") != _whole_digests(files):
        return Finding(State.FOREIGN)
    if names := [name for name in settings | wanted if settings.get(name) != wanted.get(name)]:
        options = ", ".join("--" + name.replace("screen", "for").replace("_", "-") for name in sorted(names))
        return Finding(State.STALE, f"made with other settings ({options})")
    if not record.intact:
        return Finding(State.STALE, "changed since ssrt wrote it")
    return Finding(State.DAMAGED if record.facts.get("damaged") else State.DONE)
