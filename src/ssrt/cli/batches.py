"""Showing a run of `ssrt upscale`: its plan, its results and its summary."""

import sys
from collections.abc import Callable, Sequence
from pathlib import Path

from ssrt.cli.display import printable, say, titled_bar
from ssrt.errors import SSRTError
from ssrt.jobs.listener import Listener
from ssrt.jobs.models import Models
from ssrt.jobs.planning import make_plan
from ssrt.jobs.request import Request
from ssrt.jobs.run import announce, carry_out
from ssrt.jobs.tasks import Task
from ssrt.progress import Progress


class _Terminal(Listener):
    def __init__(self, progress: Progress, status: Callable[[str], None]) -> None:
        super().__init__()
        self._progress, self._status, self._stdout = progress, status, sys.stdout

    def progress(self, share: float) -> None:
        self._progress(share)

    def status(self, text: str) -> None:
        self._status(text)

    def wrote(self, paths: Sequence[Path]) -> None:
        super().wrote(paths)
        for path in paths:
            print(printable(str(path)), file=self._stdout, flush=True)

    def failed(self, error: SSRTError) -> None:
        super().failed(error)
        say(f"ssrt: {error}")


def run_batch(
    inputs: list[Path], output: Path, request: Request, *, dry_run: bool, cluster: str | None
) -> bool:
    """Plan a run and carry it out, or only show the plan. Return whether nothing failed."""
    models = Models(request)
    plan = make_plan(inputs, output, request, models, settle=dry_run)
    with titled_bar("Upscaling", shown=not dry_run) as bar:
        announce(plan, terminal := _Terminal(*bar))
        if dry_run:
            for task in plan.tasks:
                _print_task(task, f"{_kind_of_input(task)} to {task.form}, {task.request.model}")
            for task in plan.finished:
                _print_task(task, "already done")
        else:
            carry_out(plan, request, models, terminal, cluster)
    if plan.is_batch:
        if plan.skipped:
            say(f"{len(plan.skipped)} skipped for the reasons above")
        done = f"{len(plan.tasks)} to do" if dry_run else f"{len(terminal.results)} upscaled"
        say(f"{done}, {len(plan.finished)} skipped as already done, {len(terminal.failures)} failed")
    return not terminal.failures


def _kind_of_input(task: Task) -> str:
    first = task.sources[0]
    return (
        "two files"
        if len(task.sources) == 2
        else str(first.layout)
        if first.container in ("plain", "video")
        else first.container
    )


def _print_task(task: Task, what: str) -> None:
    files = " + ".join(str(source.path) for source in task.sources)
    print(printable(f"{files} -> {' + '.join(map(str, task.paths))} ({what})"))
