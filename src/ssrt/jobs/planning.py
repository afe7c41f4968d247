"""Working out all that a run will do, from headers and records, before anything is written."""

import os
from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import chain
from pathlib import Path

from ssrt.errors import Remedy, SSRTError, naming, reason_of
from ssrt.files import check_writable, without_detours
from ssrt.jobs.inputs import Inputs, find_inputs
from ssrt.jobs.looking import recognised
from ssrt.jobs.models import Models
from ssrt.jobs.outputs import Paths, first_choices, later_choices, name_key, names_a_file
from ssrt.jobs.records import Finding, State, examine, resembles
from ssrt.jobs.request import Request
from ssrt.jobs.tasks import Task, make_task, settled
from ssrt.media.forms import file_paths
from ssrt.media.names import split_name
from ssrt.media.recognition import probe


@dataclass
class Plan:
    """Every file that was found is in one of these."""

    is_batch: bool
    tasks: list[Task] = field(default_factory=list)
    finished: list[Task] = field(default_factory=list)
    """Their outputs were made from these inputs with these settings, and are whole."""
    skipped: dict[Path, str] = field(default_factory=dict)
    problems: list[SSRTError] = field(default_factory=list)


def make_plan(
    paths: Sequence[Path], output: Path, request: Request, models: Models, *, settle: bool = False
) -> Plan:
    """Plan a run. In a batch, files of unclear layout are looked at only in their turn, unless `settle`."""
    output = without_detours(output)
    inputs = find_inputs(paths, request.layout, output, one_result=names_a_file(output))
    is_batch = len(inputs.items) + len(inputs.problems) > 1 or any(map(os.path.isdir, paths))
    return plan_items(inputs, output, request, models, is_batch=is_batch, settle=settle or not is_batch)


def plan_items(
    inputs: Inputs, output: Path, request: Request, models: Models, *, is_batch: bool, settle: bool
) -> Plan:
    """Plan a run on inputs that have been found."""
    plan, is_file = (
        Plan(is_batch, skipped=dict(inputs.skipped), problems=[*inputs.problems.values()]),
        names_a_file(output),
    )
    if is_file and (count := len(inputs.items) + len(inputs.problems)) > 1:
        raise SSRTError(f"{output}: one file cannot hold {count} results; name a folder")
    planned = []
    for item in inputs.items:
        try:
            with naming(output if is_file else item.sources[0].path):
                suffix = split_name(output)[1] if is_file else None
                task = make_task(
                    item.sources, request, models.name(item.sources), models.file_digest, models.scale, suffix
                )
            planned.append((item, task))
        except SSRTError as error:
            plan.problems.append(error)
    names = (
        [tuple(file_paths(output, task.form)) for _, task in planned]
        if is_file
        else first_choices(planned, output)
    )
    places = _Places(plan, [*inputs.protected, *filter(None, [models.file])], names, settle)
    for (item, task), first in zip(planned, names, strict=True):
        try:
            later = () if is_file else tuple(later_choices(item, task, output))
            places.assign(replace(task, spare_paths=later), first, later)
        except Exception as error:  # One file must not end a batch, even by a fault of ours.
            plan.problems.append(reason_of(error, item.sources[0].path))
    return plan


def _identity(path: Path) -> object:
    """It is equal for all the names of one file, and None where there is no file."""
    with suppress(OSError):
        facts = path.stat()
        return (facts.st_dev, facts.st_ino) if facts.st_ino else name_key(Path(os.path.realpath(path)))
    return None


class _Places:
    """It gives each task the name that holds its own result, or else the first that holds nobody's."""

    def __init__(self, plan: Plan, protected: list[Path], first_choices: list[Paths], settle: bool) -> None:
        self._plan, self._settle = plan, settle
        self._looks: dict[Paths, bool | None] = {}
        self._inputs = {*map(_identity, protected)} - {None}
        self._reserved, self._taken = {name_key(path) for path in chain(*first_choices)}, set[str]()

    def assign(self, task: Task, first: Paths, later: Iterable[Paths]) -> None:
        """Add the task to the plan, or raise why it cannot be done."""
        free = (paths for paths in later if self._reserved.isdisjoint(map(name_key, paths)))
        refusal, replaceable = SSRTError(f"{first[0]}: several inputs would be written there"), None
        for paths in (each for each in chain([first], free) if self._taken.isdisjoint(map(name_key, each))):
            task = replace(task, paths=paths)
            findings = {path: examine(task, path) for path in paths}
            states = {each.state for each in findings.values()}
            is_foreign = State.FOREIGN in states
            if (path := next((each for each in paths if _identity(each) in self._inputs), None)) and (
                task.request.overwrite or not (states == {State.DONE} or self._looks_done(task))
            ):
                refusal = SSRTError(f"{path}: the output would replace an input")
            elif task.request.overwrite:
                if not is_foreign:  # A later name counts only if this input's result is there.
                    return self._add(task if states - {State.ABSENT, State.UNKNOWN} else replaceable or task)
                replaceable = replaceable or task
            elif is_foreign or (
                self._plan.is_batch and State.UNKNOWN in states and self._looks_done(task) is False
            ):
                refusal = SSRTError(
                    f"{paths[0]}: it exists already, and is another input's result", Remedy.OVERWRITE
                )
            else:
                return self._go_on(task, findings)
        if not replaceable:
            raise refusal
        return self._add(replaceable)

    def _looks_done(self, task: Task) -> bool | None:
        """The first release wrote no records. None says that a file cannot be read."""
        if task.paths not in self._looks:
            self._looks = {task.paths: _looks_done(task)}
        return self._looks[task.paths]

    def _go_on(self, task: Task, findings: dict[Path, Finding]) -> None:
        present = tuple(path for path, each in findings.items() if each.state != State.ABSENT)
        is_whole, source = present == task.paths, task.sources[0].path
        for path, (state, why) in findings.items():
            if state == State.STALE:
                raise SSRTError(f"{path}: it exists already, but was {why}", Remedy.OVERWRITE)
            if state == State.DAMAGED and is_whole:
                raise SSRTError(f"{source}: it is cut off or damaged; what could be decoded is in {path}")
        is_unknown = any(each.state == State.UNKNOWN for each in findings.values())
        if (is_unknown and not self._looks_done(task)) or (is_whole and not self._plan.is_batch):
            check_writable(task.paths, overwrite=False)
        if not is_whole:
            return self._add(replace(task, done=present))
        self._taken.update(map(name_key, task.paths))
        if is_unknown:
            self._plan.skipped[source] = (
                f"{task.paths[0]} looks like its result, but has no record of that; {Remedy.OVERWRITE}"
            )
        else:
            self._plan.finished.append(task)
        return None

    def _add(self, task: Task) -> None:
        task = settled(task) if self._settle or task.is_settled else task
        check_writable(task.missing, overwrite=task.request.overwrite)
        self._taken.update(map(name_key, task.paths))
        self._plan.tasks.append(task)


def _looks_done(task: Task) -> bool | None:
    try:
        task = replace(task, sources=tuple(map(recognised, task.sources)))
        size = task.form.layout.stored_size(task.framing.stored_size(task.assumed_sources[0].view_size))
        present = [
            (eye, path, probe(path, "mono").size)
            for eye, path in enumerate(task.paths)
            if os.path.lexists(path)
        ]
    except SSRTError:
        return None
    if any(
        abs(side - wanted) > 2 for _, _, found in present for side, wanted in zip(found, size, strict=True)
    ):
        return False
    verdicts = [
        resembles(task.sources, eye ^ task.request.swap, path, [task.form.layout]) for eye, path, _ in present
    ]
    return None if None in verdicts else all(verdicts)
