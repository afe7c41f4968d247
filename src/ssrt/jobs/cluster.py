"""A batch on Ray Data. Every machine must have ssrt, and see the files at the same paths."""

import logging
import os
import pickle
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any
from unittest import mock

from ssrt.errors import SSRTError
from ssrt.extras import need
from ssrt.jobs.batch import Batch, Listener
from ssrt.jobs.models import Models
from ssrt.jobs.outputs import Task
from ssrt.jobs.settings import Settings

MOST_BLOCKS = 10_000
"""Ray's bookkeeping grows with the blocks, so a larger batch has several tasks in each."""


class _Notes(logging.Handler):
    """What a worker tells the driver of one task. See `Listener`."""

    lines: list[tuple[str, str]]

    def progress(self, share: float) -> None:
        pass

    def status(self, text: str) -> None:
        pass

    def wrote(self, paths: Sequence[Path]) -> None:
        self.lines.append(("wrote", ""))

    def failed(self, message: str) -> None:
        self.lines.append(("failed", message))

    def emit(self, record: logging.LogRecord) -> None:
        self.lines.append(("said", record.getMessage()))


class _Worker:
    """It loads its models once. Ray gives the tasks of one that dies to another."""

    def __init__(self, make_models: Callable[[], Models], settings: Settings) -> None:
        self.notes, logger = _Notes(), logging.getLogger("ssrt")
        self.notes.lines = []
        logger.handlers, logger.propagate = [self.notes], False
        logger.setLevel(logging.INFO)
        self.batch = Batch(make_models(), settings, self.notes)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        task, self.notes.lines = pickle.loads(row["task"]), []
        if not self.batch.settings.overwrite and all(path.exists() for path in task.paths):
            self.notes.wrote(task.paths)  # The plan found none, so a worker wrote them and then died.
        else:
            self.batch.run([task])
        return {"index": row["index"], "notes": pickle.dumps(self.notes.lines)}


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Ray, connected to a cluster or, for `local`, to a new one on this machine's loopback."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # Or it warns of how Ray Data starts workers.
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # On any system, this means loopback only.
    need("ray.data", "ray")
    ray = need("ray", "ray")
    try:
        # Even with its reports off, that server asks cloud providers' metadata addresses who hosts it.
        with mock.patch("ray._private.node.Node.start_api_server"):
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
    except (ConnectionError, ValueError, RuntimeError) as error:
        raise SSRTError(f"{address}: no Ray cluster answers ({' '.join(str(error).split())})") from error
    try:
        logging.getLogger("ray.data").setLevel(logging.ERROR)
        ray.data.DataContext.get_current().enable_progress_bars = False
        yield ray
    finally:
        ray.shutdown()


def run_on_ray(
    address: str,
    tasks: Sequence[Task],
    make_models: Callable[[], Models],
    settings: Settings,
    listener: Listener,
    *,
    cpus: int,
    gpus: int,
) -> None:
    """Do the tasks on as many workers, each with so many CPUs and GPUs, as the cluster has room for."""
    if not tasks:
        return
    # Ray prints to stdout when a worker dies.
    with redirect_stdout(sys.stderr), connected(address) as ray:
        rows = [{"index": index, "task": pickle.dumps(_absolute(task))} for index, task in enumerate(tasks)]
        offered = ray.cluster_resources()
        room = int(min(offered.get(name, 0) // each for name, each in (("CPU", cpus), ("GPU", gpus)) if each))
        if not room:
            raise SSRTError(
                f"{address}: the cluster has no room for a worker with {cpus} CPUs and {gpus} GPUs"
            )
        results = ray.data.from_items(rows, override_num_blocks=min(len(rows), MOST_BLOCKS)).map(
            _Worker,
            fn_constructor_args=(make_models, settings),
            compute=ray.data.ActorPoolStrategy(size=min(room, len(rows)), max_tasks_in_flight_per_actor=1),
            num_cpus=cpus,
            num_gpus=gpus,
        )
        try:
            for done, row in enumerate(results.iter_rows(), start=1):
                _report(pickle.loads(row["notes"]), tasks[row["index"]], listener)
                listener.progress(done / len(rows))
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise SSRTError(f"{address}: a worker failed ({cause}); repeat the command to go on") from error


def _absolute(task: Task) -> Task:
    sources = tuple(replace(source, path=source.path.absolute()) for source in task.sources)
    return Task(sources, task.form, [path.absolute() for path in task.paths])


def _report(notes: list[tuple[str, str]], task: Task, listener: Listener) -> None:
    for kind, text in notes:
        if kind == "wrote":
            listener.wrote(task.paths)
        elif kind == "failed":
            listener.failed(text)
        else:
            logging.getLogger(__name__).info("%s", text)
