"""The record at the end of every output, which tells what the output was made from."""

import hashlib
import os
from dataclasses import fields
from enum import Enum, auto
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from ssrt.errors import SSRTError, error_context
from ssrt.files import patiently
from ssrt.jobs.discovery import StereoInput, quick_digest
from ssrt.jobs.inference import infer
from ssrt.jobs.job import Job, PlanEntry, choose_model, is_eye_order_known
from ssrt.jobs.request import MACHINE_OPTIONS, VIDEO_OPTIONS, Request
from ssrt.media.containers import tail
from ssrt.media.forms import OutputFormat
from ssrt.media.layouts import SBS, looks_squeezed
from ssrt.media.recognition import probe
from ssrt.media.source import Sources
from ssrt.media.stereo import read_stereo
from ssrt.media.video.clip import Clip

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
    stereo_input: StereoInput, request: Request, scale: float, output_format: OutputFormat
) -> dict[str, str]:
    """List the choices that a result depends on. Stored records are compared with this, text for text.

    Defaults are left out, so that a new option does not make old outputs stale. They are as headers and
    names give them, so that a finished input need not be decoded again.
    """
    layout = stereo_input.first.layout
    ignored = MACHINE_OPTIONS + (() if stereo_input.first.video else VIDEO_OPTIONS)
    given = {each.name: getattr(request, each.name) for each in fields(request) if each.name not in ignored}
    given |= {"layout": "auto"}
    if len(stereo_input.files) == 1:
        given["pair"] = Request.pair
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


def layout_record(files: Sources, request: Request, output_format: OutputFormat) -> dict[str, Any]:
    """Return the part of a record that lets an output be read back with no option."""
    if output_format.kind not in ("packed", "mono", "anaglyph"):
        return {}
    doubts = {
        "order_is_unknown": not is_eye_order_known(files, request),
        "half_is_unknown": any(file.half_basis == "unknown" for file in files),
    }
    return {"layout": str(output_format.layout)} | {name: True for name, holds in doubts.items() if holds}


def job_record(job: Job) -> dict[str, Any]:
    """Return the record for a job's outputs. A record holds no name, path or time."""
    files = job.input.files
    record = layout_record(files, job.request, job.output.format) | {
        "inputs": list(map(quick_digest, files)),
        "contents": _whole_digests(files),
        "settings": {"model": job.model} | job.record_settings,
    }
    return record if "model" in job.record_settings else record | {"model_is_inferred": True}


def examine(entry: PlanEntry, path: Path, eye: int) -> Finding:
    """Find out what the name of an entry's first or second output holds.

    The input is read whole only if it is newer than that file.
    """
    # Absence is asked first, so that a result which appears between two looks is still read.
    if not os.path.lexists(path) or os.path.isdir(path):
        return Finding(State.ABSENT)
    if not os.path.isfile(path):
        return Finding(State.FOREIGN)
    files = entry.input.files
    with error_context(path), patiently(lambda: path.open("rb")) as stream:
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
    wanted = {"model": _default_model(entry, record)} | entry.record_settings
    if names := [name for name in settings | wanted if settings.get(name) != wanted.get(name)]:
        options = ", ".join("--" + name.replace("screen", "for").replace("_", "-") for name in sorted(names))
        return Finding(State.STALE, f"made with other settings ({options})")
    with error_context(path), path.open("rb") as stream:
        is_sealed = tail.is_sealed(stream, record) and record.facts.get("eye", eye) == eye
    is_first_version = record.facts["version"] == 1
    if not is_sealed or (is_first_version and not _decodes(path)):
        return Finding(State.STALE, "changed since ssrt wrote it")
    if is_first_version and has_changed_since_version_1(entry):
        return Finding(
            State.STALE, "made by an earlier ssrt, which read the input or served the screen otherwise"
        )
    return Finding(State.DAMAGED if record.facts.get("damaged") else State.DONE)


def _default_model(entry: PlanEntry, record: tail.Record) -> object:
    """Return the model that the input's pixels choose, without decoding if the record has that."""
    if entry.model is None and record.facts.get("model_is_inferred"):
        return record.facts["settings"].get("model")
    return entry.model or choose_model(infer(entry.input.files, degradation=True), entry.request)


def _decodes(path: Path) -> bool:
    """Look for damage in a file whose seal, of version 1, covers only samples."""
    if path.suffix.lower() == ".gif":
        return True
    damage: list[str] = []
    try:
        files = (probe(path),)
        files = files if files[0].layout else (probe(path, "mono"),)
        if files[0].video:
            list(Clip(files).frames(damage, wanted=lambda _: False))
        else:
            read_stereo(files)
    except SSRTError as error:
        return "animation" in error.problem
    return not damage


def has_changed_since_version_1(entry: PlanEntry) -> bool:
    """Tell whether the releases of that version made another result of this input and these settings."""
    request = entry.request
    if request.screen in ("tv", "vision-pro"):
        return True
    converts = request.to != "same" or bool(request.screen)
    first = infer(entry.input.files, order=converts and not request.swap and len(entry.paths) == 1)[0]
    layout = first.layout or SBS
    is_reversed = first.is_right_view or (first.order_basis == "pixels" and layout.right_first)
    is_other_shape = first.half_basis == "pixels" and layout.half != looks_squeezed(layout, first.aspect)
    is_other_frame = (
        layout.gap or first.card or (first.video and (any(first.video.crop) or first.video.jumps))
    )
    return bool(is_other_frame or (converts and (is_reversed or is_other_shape)))
