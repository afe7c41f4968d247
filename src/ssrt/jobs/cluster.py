"""A batch on Ray Data. Every machine must have ssrt, and see the files at the same paths."""

import logging
import os
import pickle
import sys
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, nullcontext, redirect_stdout, suppress
from dataclasses import replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

from ssrt.choices import NEAREST_FLOATS
from ssrt.errors import SSRTError
from ssrt.extras import need
from ssrt.inputs.pairing import Candidate, try_recognise
from ssrt.inputs.recognise import Reading
from ssrt.jobs.events import Done, Event, OnEvent, Progressed
from ssrt.jobs.job import Job
from ssrt.jobs.models import Models
from ssrt.jobs.records import State, examine
from ssrt.jobs.request import Request
from ssrt.jobs.runner import run_here

MOST_BLOCKS = 10_000
"""Ray's bookkeeping grows with the blocks, so a larger batch has several jobs in each."""
FILES_IN_A_TASK = 16


def _enter(folder: Path) -> None:
    """Go to the driver's current folder, which only relative paths need."""
    with suppress(OSError):
        os.chdir(folder)


def _recognise(folder: Path, candidates: Sequence[Candidate]) -> list[Reading | SSRTError]:
    _enter(folder)
    return list(map(try_recognise, candidates))


class _Worker:
    """A Ray actor, which loads its models once. If it dies, Ray gives its jobs to another."""

    def __init__(self, folder: Path, request: Request) -> None:
        _enter(folder)
        self._models = Models(request)

    def __call__(self, row: dict[str, Any]) -> dict[str, Any]:
        job: Job = pickle.loads(row["job"])
        # Another worker may have written some outputs, and then died.
        eyes = [] if job.request.overwrite else [job.paths.index(path) for path in job.missing]
        written = tuple(
            job.paths[eye] for eye in eyes if examine(job, job.paths[eye], eye).state == State.DONE
        )
        events: list[Event] = []
        if len(written) < len(job.missing):
            run_here([replace(job, existing=job.existing + written)], self._models, events.append)
        else:
            events.append(Done(job, ()))
        reported = [
            replace(each, paths=[*written, *each.paths], views=None) if isinstance(each, Done) else each
            for each in events
            if not isinstance(each, Progressed)
        ]
        return {"events": pickle.dumps(reported)}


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
        return int(
            "GPU" in offered and request.engine != "native" and request.precision not in NEAREST_FLOATS
        )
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


class Cluster:
    """A connected cluster, with as many workers as fit it. Each has the request's threads and GPU."""

    def __init__(self, ray: Any, address: str, request: Request) -> None:
        self._ray = ray
        self._request = request
        offered = ray.cluster_resources()
        self.gpus_per_worker = gpus_per_worker(request, offered)
        needs = {"CPU": request.threads or 1, "GPU": self.gpus_per_worker}
        self._room = int(min(offered.get(name, 0) // each for name, each in needs.items() if each))
        if not self._room:
            raise SSRTError(
                "{}: the cluster has no room for a worker with {CPU} CPUs and {GPU} GPUs".format(
                    address, **needs
                )
            )

    def recognise_all(self, candidates: Sequence[Candidate]) -> Iterable[Reading | SSRTError]:
        """Read files on the cluster, since that may take decoding them."""
        start = partial(self._ray.remote(_recognise).remote, Path.cwd())
        tasks = [
            start(candidates[first : first + FILES_IN_A_TASK])
            for first in range(0, len(candidates), FILES_IN_A_TASK)
        ]
        return chain.from_iterable(self._ray.get(tasks))

    def run(self, jobs: Sequence[Job], _: Models, on_event: OnEvent) -> None:
        """Do what `run_here` does."""
        rows = [{"job": pickle.dumps(job)} for job in jobs]
        results = self._ray.data.from_items(rows, override_num_blocks=min(len(rows), MOST_BLOCKS)).map(
            _Worker,
            fn_constructor_args=(Path.cwd(), self._request),
            compute=self._ray.data.ActorPoolStrategy(
                size=min(self._room, len(rows)), max_tasks_in_flight_per_actor=1
            ),
            num_cpus=self._request.threads,
            num_gpus=self.gpus_per_worker,
        )
        for done, row in enumerate(results.iter_rows(), start=1):
            for event in (events := pickle.loads(row["events"])):
                on_event(event)
            on_event(Progressed(events[0].job, done / len(rows)))


@contextmanager
def cluster_at(address: str, request: Request) -> Iterator[Cluster]:
    """Connect to a cluster, or start one for `local`."""
    request = replace(_without_gpu_number(request, address), threads=request.threads or 1)
    with redirect_stdout(sys.stderr), connected(address) as ray:  # Ray prints to stdout when a worker dies.
        try:
            yield Cluster(ray, address, request)
        except ray.exceptions.RayError as error:
            cause = str(error).strip().splitlines()[-1]
            raise SSRTError(f"{address}: a worker failed ({cause}); repeat the command to go on") from error
