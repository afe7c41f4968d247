"""Planning a run, mostly from headers and records: what to upscale, under which names, and what is done."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cache
from itertools import chain
from pathlib import Path

from ssrt.errors import Remedy, SSRTError, as_user_error, error_context
from ssrt.files import check_writable, without_detours
from ssrt.jobs.discovery import StereoInput, discover
from ssrt.jobs.job import PlanEntry, choose_model, resolve, resolves_without_decoding
from ssrt.jobs.models import Models
from ssrt.jobs.names import (
    Paths,
    format_for_naming,
    longer_names,
    marked_names,
    name_key,
    names_a_file,
    output_paths,
    unique_names,
)
from ssrt.jobs.records import Finding, State, examine, record_settings
from ssrt.jobs.request import Request
from ssrt.jobs.scales import with_default_scale
from ssrt.media.names import split_name


@dataclass
class Plan:
    """The fate of every file that was found."""

    is_batch: bool
    entries: list[PlanEntry] = field(default_factory=list)
    """The work to do. Entries that need no decoding for it are resolved already."""
    finished: list[PlanEntry] = field(default_factory=list)
    """Entries whose outputs are whole, and were made from these inputs with these settings."""
    skipped: dict[Path, str] = field(default_factory=dict)
    problems: list[SSRTError] = field(default_factory=list)


def make_entry(stereo_input: StereoInput, output: Path, request: Request, models: Models) -> PlanEntry:
    """Choose one input's scale, and the usual names of its outputs."""
    suffix = split_name(output)[1] if names_a_file(output) else None
    with error_context(output if suffix else stereo_input.first.path):
        output_format = format_for_naming(stereo_input, request, suffix)
    entry = PlanEntry(
        input=stereo_input,
        request=request,
        model=choose_model(stereo_input.files, request),
        scale=models.scale,
        record_settings={},
        destination=output,
        suffix=suffix,
    )
    if len(models.scales) > 1 and not (request.scale or request.size or request.screen):
        entry = with_default_scale(replace(entry, paths=output_paths(entry)))
    recorded = replace(request, model=models.file_digest or entry.model, detail=models.detail_digest)
    settings = record_settings(stereo_input, recorded, entry.scale, output_format)
    return replace(entry, paths=output_paths(entry), record_settings=settings)


def make_plan(
    paths: Sequence[Path], output: Path, request: Request, models: Models, *, resolve_all: bool = False
) -> Plan:
    """Plan a run. Unless `resolve_all`, a batch leaves files that must be decoded for their turn."""
    output = without_detours(output)
    found = discover(paths, request, output, one_result=names_a_file(output))
    count = len(found.inputs) + len(found.problems)
    if count > 1 and names_a_file(output):
        raise SSRTError(f"one file cannot hold {count} results; name a folder", path=output)
    is_batch = count > 1 or any(map(os.path.isdir, paths))
    plan = Plan(is_batch, skipped=found.skipped, problems=list(found.problems.values()))
    entries = []
    for stereo_input in found.inputs:
        try:
            entries.append(make_entry(stereo_input, output, request, models))
        except Exception as error:  # One file must not end a batch, even by a fault of ours.
            plan.problems.append(as_user_error(error, stereo_input.first.path))
    entries = unique_names(entries)
    claims = _NameClaims(
        entries, protected=[*found.protected, *filter(None, [models.file, models.detail_file])]
    )
    for entry in entries:
        try:
            entry = _without_finished_outputs(*claims.choose(entry), is_batch=is_batch)
            if entry.missing and (resolve_all or not is_batch or resolves_without_decoding(entry)):
                entry = resolve(entry)
            # Another run may have taken a name since it was chosen. Publishing settles that, atomically.
            check_writable(entry.missing, overwrite=True, is_video=bool(entry.input.first.video))
            claims.take(entry)
            (plan.entries if entry.missing else plan.finished).append(entry)
        except Exception as error:  # One file must not end a batch, even by a fault of ours.
            plan.problems.append(as_user_error(error, entry.input.first.path))
    return plan


def _file_identity(path: Path) -> object:
    """Return a value that all names of one file share, or None if there is no such file."""
    with suppress(OSError):
        status = path.stat()
        return (status.st_dev, status.st_ino) if status.st_ino else name_key(Path(os.path.realpath(path)))
    return None


def _sorted_names(folder: Path) -> list[str]:
    with suppress(OSError):
        return sorted(path.name for path in folder.iterdir())
    return []


class _NameClaims:
    """Gives each entry the name that holds its own result, or else the first that holds nobody's."""

    def __init__(self, entries: Sequence[PlanEntry], protected: Sequence[Path]) -> None:
        self._inputs = set(map(_file_identity, protected)) - {None}
        self._reserved = {name_key(path) for entry in entries for path in entry.paths}
        self._taken: set[str] = set()
        self._listing = cache(_sorted_names)

    def take(self, entry: PlanEntry) -> None:
        self._taken.update(map(name_key, entry.paths))

    def _earlier_result(self, entry: PlanEntry) -> Iterator[Paths]:
        """Find the entry's result under a name that it no longer gets, since a folder was renamed."""
        if entry.suffix or (
            entry.paths == output_paths(entry) and not any(map(os.path.lexists, entry.paths))
        ):
            return
        for paths in marked_names(entry, self._listing(entry.paths[0].parent)):
            is_free = self._reserved.isdisjoint(
                keys := list(map(name_key, paths))
            ) and self._taken.isdisjoint(keys)
            if is_free and examine(entry, paths[0], 0).state in (State.DONE, State.STALE):
                yield paths

    def choose(self, entry: PlanEntry) -> tuple[PlanEntry, dict[Path, Finding]]:
        """Return the entry under its final names, and what they hold now. Raise if it can have none."""
        overwrite = entry.request.overwrite
        longer = (paths for paths in longer_names(entry) if self._reserved.isdisjoint(map(name_key, paths)))
        refusal = SSRTError("several inputs would be written there", path=entry.paths[0])
        replaceable = None
        findings_at = cache(lambda paths: {path: examine(entry, path, eye) for eye, path in enumerate(paths)})
        is_elsewhere = findings_at(entry.paths)[entry.paths[0]].state in (State.ABSENT, State.FOREIGN)
        for paths in chain(self._earlier_result(entry) if is_elsewhere else (), [entry.paths], longer):
            if not self._taken.isdisjoint(map(name_key, paths)):
                continue
            findings = findings_at(paths)
            states = {finding.state for finding in findings.values()}
            choice = replace(entry, paths=paths), findings
            inputs = [path for path in paths if _file_identity(path) in self._inputs]
            if inputs and (overwrite or states != {State.DONE}):
                refusal = SSRTError("the output would replace an input", path=inputs[0])
            elif State.FOREIGN not in states:
                # --overwrite takes a longer name only if this input's own result is there.
                return replaceable if replaceable and states == {State.ABSENT} else choice
            elif overwrite:
                replaceable = replaceable or choice
            else:
                foreign = next(path for path in paths if findings[path].state == State.FOREIGN)
                refusal = SSRTError("it exists already", Remedy.OVERWRITE, foreign)
        if replaceable:
            return replaceable
        raise refusal


def _without_finished_outputs(
    entry: PlanEntry, findings: dict[Path, Finding], *, is_batch: bool
) -> PlanEntry:
    """Mark the outputs that an earlier run finished, and refuse those that it made differently."""
    if entry.request.overwrite:
        return entry
    existing = tuple(path for path, finding in findings.items() if finding.state != State.ABSENT)
    for path, (state, difference) in findings.items():
        if state == State.STALE:
            raise SSRTError(f"it exists already, but was {difference}", Remedy.OVERWRITE, path)
        if state == State.DAMAGED and existing == entry.paths:
            problem = f"it is cut off or damaged; what could be decoded is in {path}"
            raise SSRTError(problem, path=entry.input.first.path)
    if existing == entry.paths and not is_batch:
        raise SSRTError("it exists already", Remedy.OVERWRITE, existing[0])
    return replace(entry, existing=existing)
