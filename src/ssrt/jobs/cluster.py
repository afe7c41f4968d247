"""A batch on Ray Data. Every machine must have ssrt, and see the files at the same paths."""

import logging
import os
import pickle
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import replace
from pathlib import Path
from typing import Any

from ssrt.errors import SSRTError
from ssrt.extras import need
from ssrt.jobs.listener import Listener
from ssrt.jobs.models import Models
from ssrt.jobs.records import State, examine
from ssrt.jobs.request import Request
from ssrt.jobs.tasks import Task

MOST_BLOCKS = 10_000
"""Ray's bookkeeping grows with the blocks, so a larger batch has several tasks in each."""


class _Lines(logging.Handler):
    """It keeps what a worker logs, for the driver to say."""

    def __init__(self) -> None:
        super().__init__()
        self.lines: list[str] = []

    def emit(self, record: logging.LogRecord) -> None:
        self.lines.append(record.getMessage())


class _Worker:
    """It loads its models once. Ray gives the tasks of one that dies to another."""

    def __init__(self, request: Request) -> None:
        self._log, logger = _Lines(), logging.getLogger("ssrt")
        logger.handlers, logger.propagate = [self._log], False
        logger.setLevel(logging.INFO)
        self._models = Models(request)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        from ssrt.jobs.batch import Batch

        task, listener, self._log.lines = pickle.loads(row["task"]), Listener(), []
        if not task.request.overwrite:  # A worker may have written some of them, and then died.
            task = replace(
                task,
                done=(
                    *task.done,
                    *(path for path in task.missing if examine(task, path).state == State.DONE),
                ),
            )
        Batch(self._models, listener).run([task] if task.missing else [])
        return {
            "index": row["index"],
            "outcome": pickle.dumps((self._log.lines, listener.failures, listener.results)),
        }


@contextmanager
def _own_cluster() -> Iterator[str]:
    """Start a cluster on this machine's loopback, and lend its address.

    `ray.init` would also start the API server, which asks cloud providers' metadata addresses who hosts it
    even with its reports off. No option prevents that, which is why Ray's version is bounded.
    """
    parameters = need("ray._private.parameter", "ray").RayParams

    class HeadWithoutServer(need("ray._private.node", "ray").Node):  # type: ignore[misc]
        def start_api_server(self, **_: Any) -> None:
            """Start nothing: only the dashboard and job submission need it."""

    # As in `ray.init`, a token in the user's home keeps the machine's other users out.
    need("ray._private.authentication.authentication_token_setup", "ray").ensure_token_if_auth_enabled()
    head = HeadWithoutServer(parameters(node_ip_address="127.0.0.1", include_dashboard=False), head=True)
    try:
        yield head.address
    finally:
        head.kill_all_processes(check_alive=False, allow_graceful=True)


@contextmanager
def connected(address: str) -> Iterator[Any]:
    """Lend Ray, connected to a cluster or, for `local`, to a new one on this machine's loopback."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Under `uv run`, Ray would upload the current folder, and start each worker with uv inside that copy.
    os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")  # Or it warns of how Ray Data starts workers.
    if address == "local":
        os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "0"  # On any system, this means loopback only.
    need("ray.data", "ray")
    ray = need("ray", "ray")
    with _own_cluster() if address == "local" else nullcontext(address) as found:
        try:
            ray.init(found, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, ValueError, RuntimeError) as error:
            raise SSRTError(f"{address}: no Ray cluster answers ({' '.join(str(error).split())})") from error
        try:
            logging.getLogger("ray.data").setLevel(logging.ERROR)
            ray.data.DataContext.get_current().enable_progress_bars = False
            yield ray
        finally:
            ray.shutdown()


def run_on_ray(
    address: str, tasks: Sequence[Task], request: Request, models: Models, listener: Listener
) -> None:
    """Do the tasks on as many workers as the cluster has room for.

    Each takes the request's threads and GPU.
    """
    cpus, gpus = request.threads or 1, int(request.device.startswith("cuda") or request.engine == "triton")
    own = str(models.file.absolute()) if models.file else None  # A worker's folder is another.
    request = replace(request, model=own or request.model, threads=cpus)
    # Ray prints to stdout when a worker dies.
    with redirect_stdout(sys.stderr), connected(address) as ray:
        rows = [
            {"index": index, "task": pickle.dumps(_absolute(task, own))} for index, task in enumerate(tasks)
        ]
        offered = ray.cluster_resources()
        room = int(min(offered.get(name, 0) // each for name, each in (("CPU", cpus), ("GPU", gpus)) if each))
        if not room:
            raise SSRTError(
                f"{address}: the cluster has no room for a worker with {cpus} CPUs and {gpus} GPUs"
            )
        results = ray.data.from_items(rows, override_num_blocks=min(len(rows), MOST_BLOCKS)).map(
            _Worker,
            fn_constructor_args=(request,),
            compute=ray.data.ActorPoolStrategy(size=min(room, len(rows)), max_tasks_in_flight_per_actor=1),
            num_cpus=cpus,
            num_gpus=gpus,
        )
        try:
            for done, row in enumerate(results.iter_rows(), start=1):
                lines, failures, written = pickle.loads(row["outcome"])
                _report(lines, failures, tasks[row["index"]], written, listener)
                listener.progress(done / len(rows))
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise SSRTError(f"{address}: a worker failed ({cause}); repeat the command to go on") from error


def _absolute(task: Task, weights: str | None) -> Task:
    sources = tuple(replace(source, path=source.path.absolute()) for source in task.sources)
    paths, done = (tuple(path.absolute() for path in each) for each in (task.paths, task.done))
    request = replace(task.request, model=weights or task.request.model)
    spare = tuple(tuple(path.absolute() for path in each) for each in task.spare_paths)
    return replace(task, sources=sources, paths=paths, done=done, spare_paths=spare, request=request)


def _report(
    lines: list[str], failures: list[SSRTError], task: Task, written: list[Sequence[Path]], listener: Listener
) -> None:
    for line in lines:
        logging.getLogger(__name__).info("%s", line)
    for failure in failures:
        listener.failed(failure)
    if not failures:
        names = [path.name for paths in written for path in paths] or [path.name for path in task.missing]
        listener.wrote([path.with_name(name) for path, name in zip(task.missing, names, strict=True)])
