"""Showing a run of `ssrt upscale`: its plan, its results and its summary."""

import math
import sys
from collections.abc import Callable
from pathlib import Path

from ssrt.cli.display import printable, say, titled_bar
from ssrt.errors import SSRTError
from ssrt.jobs.events import Done, Event, Failed, Progressed, Started, log_event
from ssrt.jobs.explanations import size_of_result
from ssrt.jobs.job import Job, PlanEntry, resolve
from ssrt.jobs.models import Models
from ssrt.jobs.plan import Plan, make_plan
from ssrt.jobs.request import Request
from ssrt.jobs.runner import check_memory, run
from ssrt.progress import Progress

SURELY_FITS = 3_000_000
"""Results of fewer pixels are never refused for memory, so a dry run need not import torch to ask."""


class _Terminal:
    """Shows a run's events: written files on stdout, and the rest on stderr."""

    def __init__(self, progress: Progress, set_title: Callable[[str], None]) -> None:
        self._progress = progress
        self._set_title = set_title
        self._stdout = sys.stdout  # A run on Ray redirects sys.stdout.
        self._name = "Upscaling"

    def __call__(self, event: Event) -> None:
        match event:
            case Started(job):
                self._name = job.input.first.path.name
                self._set_title(self._name)
            case Progressed(fraction, detail):
                self._progress(fraction)
                self._set_title(f"{self._name}: {detail}" if detail else self._name)
            case Done(paths):
                for path in paths:
                    print(printable(str(path)), file=self._stdout, flush=True)
            case Failed(error):
                say(f"ssrt: {error}")
            case _:
                log_event(event)


def run_batch(
    inputs: list[Path], output: Path, request: Request, *, dry_run: bool, cluster: str | None
) -> bool:
    """Plan a run and carry it out, or only show the plan. Return whether nothing failed."""
    models = Models(request)
    plan = make_plan(inputs, output, request, models, resolve_all=dry_run)
    if dry_run:
        _refuse_for_memory(plan, models)
    with titled_bar("Upscaling", shown=not dry_run) as bar:
        to_run = Plan(plan.is_batch, skipped=plan.skipped, problems=plan.problems) if dry_run else plan
        outcome = run(to_run, models, _Terminal(*bar), cluster)
    if dry_run:
        for job in map(resolve, plan.entries):
            _print_entry(
                job,
                f"{_kind_of_input(job)} to {job.output.format}, {job.model}, {size_of_result(job)} a view",
            )
        for entry in plan.finished:
            _print_entry(entry, "already done")
    if plan.is_batch:
        if plan.skipped:
            say(f"{len(plan.skipped)} skipped for the reasons above")
        done = f"{len(plan.entries)} to do" if dry_run else f"{len(outcome.written)} upscaled"
        say(f"{done}, {len(plan.finished)} skipped as already done, {len(outcome.failures)} failed")
    return not outcome.failures


def _refuse_for_memory(plan: Plan, models: Models) -> None:
    """Turn the entries that a real run would refuse for want of memory into problems."""
    for job in list(map(resolve, plan.entries)):
        view = job.input.first.view_size
        if max(16 * math.prod(view), math.prod(job.processing.sizing.stored_size(view))) < SURELY_FITS:
            continue
        try:
            check_memory(job, models)
        except SSRTError as error:
            plan.entries.remove(job)
            plan.problems.append(error)


def _kind_of_input(job: Job) -> str:
    first = job.input.first
    if len(job.input.files) == 2:
        return "two files"
    return str(first.layout) if first.container in ("plain", "video") else first.container


def _print_entry(entry: PlanEntry, note: str) -> None:
    files = " + ".join(str(file.path) for file in entry.input.files)
    print(printable(f"{files} -> {' + '.join(map(str, entry.paths))} ({note})"))
