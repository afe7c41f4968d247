"""A batch on Ray Data. Every machine must have ssrt, and see the files at the same paths."""

import logging
import os
import pickle
import sys
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout
from dataclasses import fields, replace
from pathlib import Path
from typing import Any

from ssrt.errors import SSRTError
from ssrt.extras import need
from ssrt.jobs.events import Done, Event, Failed, OnEvent, Progressed
from ssrt.jobs.job import PlanEntry
from ssrt.jobs.models import Models
from ssrt.jobs.plan import Plan
from ssrt.jobs.records import State, examine
from ssrt.jobs.request import Request
from ssrt.jobs.runner import run
from ssrt.notices import Notice

MOST_BLOCKS = 10_000
"""Ray's bookkeeping grows with the blocks, so a larger batch has several entries in each."""


class _Worker:
    """A Ray actor, which loads its models once. If it dies, Ray gives its entries to another."""

    def __init__(self, request: Request) -> None:
        self._models = Models(request)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        entry: PlanEntry = pickle.loads(row["entry"])
        names = [path.name for path in entry.missing]
        if not entry.request.overwrite:  # Another worker may have written some outputs, and then died.
            written = [
                path
                for path in entry.missing
                if examine(entry, path, entry.paths.index(path)).state == State.DONE
            ]
            entry = replace(entry, existing=(*entry.existing, *written))
        events: list[Event] = []
        outcome = run(Plan(True, [entry] if entry.missing else []), self._models, events.append)
        if outcome.written and len(outcome.written[0]) == len(names):
            names = [path.name for path in outcome.written[0]]
        reported = [event for event in events if isinstance(event, Notice | Failed)]
        return {
            "index": row["index"],
            "outcome": pickle.dumps((reported, None if outcome.failures else names)),
        }


@contextmanager
def _own_cluster() -> Iterator[str]:
    """Start a cluster on this machine's loopback, and yield its address.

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
    """Yield Ray, connected to a cluster or, for `local`, to a new one on this machine's loopback."""
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    # Under `uv run`, Ray would upload the current folder, and start each worker with uv inside that copy.
    os.environ["RAY_ENABLE_UV_RUN_RUNTIME_ENV"] = "0"
    # Otherwise Ray warns of how Ray Data starts workers.
    os.environ.setdefault("RAY_BACKEND_LOG_LEVEL", "fatal")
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


def gpus_per_worker(request: Request, offered: Mapping[str, float]) -> int:
    """Count the GPUs to reserve. Without a reservation, all of a node's workers would share its first."""
    if request.device == "auto" and request.engine != "triton":
        return int("GPU" in offered and request.engine != "native" and request.precision != "int16")
    return int(request.device == "auto" or request.device.startswith("cuda"))


def _without_gpu_number(request: Request, address: str) -> Request:
    """Turn `cuda:N` into a local cluster with that GPU alone, since each worker sees its own as the first."""
    kind, _, number = request.device.partition(":")
    if kind != "cuda" or not number.isdecimal():
        return request
    if address == "local":
        visible = os.environ.get("CUDA_VISIBLE_DEVICES")
        chosen = number if visible is None else "".join(visible.split(",")[int(number) :][:1])
        os.environ["CUDA_VISIBLE_DEVICES"] = chosen
    elif int(number):
        advice = "give --device cuda, and limit a node's GPUs by CUDA_VISIBLE_DEVICES when it starts"
        raise SSRTError(f"{request.device}: Ray chooses each worker's GPU; {advice}")
    return replace(request, device="cuda")


def run_on_ray(address: str, entries: Sequence[PlanEntry], models: Models, on_event: OnEvent) -> None:
    """Run entries on as many workers as fit the cluster, each with the request's threads and GPU."""
    request = entries[0].request
    cpus = request.threads or 1
    request = _without_gpu_number(request, address)
    weights = str(models.file.absolute()) if models.file else None
    detail = str(models.detail_file.absolute()) if models.detail_file else None
    request = replace(request, model=weights or request.model, detail=detail, threads=cpus)
    # Ray prints to stdout when a worker dies.
    with redirect_stdout(sys.stderr), connected(address) as ray:
        rows = [
            {"index": index, "entry": pickle.dumps(_portable(entry, weights))}
            for index, entry in enumerate(entries)
        ]
        offered = ray.cluster_resources()
        gpus = gpus_per_worker(request, offered)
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
                events, names = pickle.loads(row["outcome"])
                for event in events:
                    on_event(event)
                if names:
                    on_event(Done(list(map(Path.with_name, entries[row["index"]].missing, names))))
                on_event(Progressed(done / len(rows)))
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise SSRTError(f"{address}: a worker failed ({cause}); repeat the command to go on") from error


def _portable(entry: PlanEntry, weights: str | None) -> PlanEntry:
    """Return an unresolved copy with absolute paths, since a worker has another current folder."""
    files = tuple(replace(file, path=file.path.absolute()) for file in entry.input.files)
    return replace(
        PlanEntry(**{each.name: getattr(entry, each.name) for each in fields(PlanEntry)}),
        input=replace(entry.input, files=files),
        model=weights or entry.model,
        destination=entry.destination.absolute(),
        paths=tuple(path.absolute() for path in entry.paths),
        existing=tuple(path.absolute() for path in entry.existing),
    )
