"""Running a plan. The next photo is read, and the last one written, while the current one is upscaled."""

import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, closing, contextmanager, nullcontext, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import groupby
from typing import TYPE_CHECKING, Any, NamedTuple

from ssrt.errors import SSRTError, as_user_error, error_context
from ssrt.files import drafted, remove_abandoned_drafts
from ssrt.geometry.shots import Alignment
from ssrt.jobs.claims import publish_outputs
from ssrt.jobs.events import Done, Estimated, Event, Failed, Frames, Noticed, OnEvent, Progressed, Started
from ssrt.jobs.job import Job
from ssrt.jobs.models import Models
from ssrt.jobs.names import Paths
from ssrt.jobs.photo import encode_photo, upscale_photo
from ssrt.jobs.plan import Plan
from ssrt.jobs.records import job_records
from ssrt.media.stereo import Stereo
from ssrt.media.writing import keeps_position
from ssrt.notices import notices_to
from ssrt.prefetch import BackgroundWorker, ahead
from ssrt.turns import Turns, take_turns

if TYPE_CHECKING:
    from ssrt.engines import Engine
    from ssrt.upscaler.step import LastRun

TRIAL_SECONDS = 3
"""How long a run works before its speed is taken to show how long it will last."""

RunJobs = Callable[[Sequence[Job], Models, OnEvent], None]


@dataclass
class Outcome:
    """The jobs that a run did, and its failures."""

    done: list[Done] = field(default_factory=list)
    failures: list[SSRTError] = field(default_factory=list)


def run_here(jobs: Sequence[Job], models: Models, on_event: OnEvent) -> None:
    """Do jobs in order, in this process. A bad file is reported, and the rest go on."""
    _Batch(jobs, models, on_event).run()


def run(plan: Plan, models: Models, on_event: OnEvent, run_jobs: RunJobs = run_here) -> Outcome:
    """Carry out a plan, and report its problems."""
    outcome = Outcome()

    def emit(event: Event) -> None:
        if isinstance(event, Done):
            outcome.done.append(replace(event, views=None))
        elif isinstance(event, Failed):
            outcome.failures.append(event.error)
        on_event(event)

    for problem in plan.problems:
        emit(Failed(None, problem))
    for folder in {path.parent for job in (*plan.jobs, *plan.finished) for path in job.paths}:
        remove_abandoned_drafts(folder)
    if plan.jobs:
        run_jobs(plan.jobs, models, emit)
    return outcome


def _engine_for(job: Job, models: Models) -> "Engine":
    return models.upscaler(job.model).engine_for(job.processing.sizing, job.input.first.view_size)


def _shared_run() -> "LastRun":
    from ssrt.upscaler.step import LastRun  # The module imports torch.

    return LastRun()


def check_memory(job: Job, models: Models) -> None:
    """Refuse a job that would run out of memory on this machine."""
    from ssrt.upscaler.memory import require_memory

    view = job.input.first.view_size
    sizing = job.processing.sizing
    engine = _engine_for(job, models)
    with error_context(job.input.path):
        require_memory(engine, *sizing.network_input(view), result=sizing.stored_size(view))


class _Loaded(NamedTuple):
    """A job, its decoded photo and its record. A video has no photo, and is decoded as it is upscaled."""

    job: Job
    photo: Stereo | None
    record: dict[str, Any]


class _Batch:
    """Runs the jobs of each input together, so that one run of the network can serve several screens."""

    def __init__(self, jobs: Sequence[Job], models: Models, emit: OnEvent) -> None:
        self._inputs = [list(own) for _, own in groupby(jobs, lambda job: job.input.headers)]
        self._models = models
        self._emit = emit
        self._work = max(sum(job.work() for job in jobs), 1)
        self._work_done = 0
        """The work of the inputs before the current one."""
        self._work_done_in: dict[Paths, float] = {}
        """The work done so far for each of the current input's outputs."""
        self._trial_start: tuple[float, float] | None = None
        """The time and the overall fraction of the first progress, which comes after loading."""
        self._has_estimated = False
        self._has_network = False

    def run(self) -> None:
        with closing(ahead(map(self._load, self._inputs))) as coming, BackgroundWorker() as writer:
            for _, group in groupby(self._inputs, lambda jobs: jobs[0].input.first.view_size):
                with self._reusing_memory(alike := list(group)):
                    for jobs in alike:
                        self._run_input(jobs, next(coming), writer)

    def _reusing_memory(self, alike: Sequence[Sequence[Job]]) -> AbstractContextManager[None]:
        """Hand each pair's arrays on to the next, if several of one size are coming and there is room."""
        job = alike[0][0]
        if len(alike) > 1 or job.input.first.video:
            from ssrt.engines.heap import recycling  # These modules import torch.
            from ssrt.upscaler.memory import is_plentiful

            with suppress(SSRTError):  # The job will report that.
                if is_plentiful(_engine_for(job, self._models), *job.input.first.view_size):
                    return recycling()
        return nullcontext()

    def _run_input(
        self, jobs: list[Job], loaded: list[_Loaded] | SSRTError, writer: BackgroundWorker
    ) -> None:
        if isinstance(loaded, SSRTError):
            for job in jobs:
                self._emit(Failed(job, loaded))
        else:
            # An engine that cannot run ends the batch, and does not fail every file.
            self._has_network = self._has_network or _engine_for(jobs[0], self._models).model is not None
            last_run = _shared_run() if len(jobs) > 1 else None
            take_turns(self._upscaling(each, last_run, writer) for each in loaded)
        self._work_done += sum(job.work() for job in jobs)
        self._work_done_in.clear()

    def _load(self, jobs: Sequence[Job]) -> list[_Loaded] | SSRTError:
        photos: dict[int, Stereo] = {}  # A flat view of a panorama is another input.
        try:
            with notices_to(lambda notice: self._emit(Noticed(jobs[0], notice))):
                for job in jobs:
                    if not (job.input.first.video or id(job.input) in photos):
                        photos[id(job.input)] = job.input.read_photo()
                records = zip(jobs, job_records(jobs), strict=True)
                return [_Loaded(job, photos.get(id(job.input)), record) for job, record in records]
        except Exception as error:  # One file must not end a batch, even by a fault of ours.
            return as_user_error(error, jobs[0].input.path)

    @contextmanager
    def _reporting(self, job: Job) -> Iterator[None]:
        try:
            with notices_to(lambda notice: self._emit(Noticed(job, notice))):
                yield
        except Exception as error:  # One file must not end a batch, even by a fault of ours.
            self._emit(Failed(job, as_user_error(error, job.input.path)))

    def _report_progress(self, job: Job, fraction: float, frames: Frames | None = None) -> None:
        self._work_done_in[job.paths] = fraction * job.work()
        overall = (self._work_done + sum(self._work_done_in.values())) / self._work
        self._emit(Progressed(job, overall, frames))
        if fraction and not self._has_estimated:
            self._trial_start = self._trial_start or (time.monotonic(), overall)
            seconds, done = time.monotonic() - self._trial_start[0], overall - self._trial_start[1]
            if seconds > TRIAL_SECONDS and done > 0:
                self._has_estimated = True
                self._emit(Estimated(job, (1 - overall) * seconds / done))

    def _upscaling(
        self, loaded: _Loaded, last_run: "LastRun | None", writer: BackgroundWorker
    ) -> Turns[None]:
        job, photo, record = loaded
        models, progress = self._models, partial(self._report_progress, job)
        with self._reporting(job):
            try:
                check_memory(job, models)
            except SSRTError:
                writer.wait()  # The last photo's memory may be what is lacking.
                check_memory(job, models)
            self._emit(Started(job))
            if photo is None:
                from ssrt.jobs.video import upscaling_video  # The module imports torch.

                work = upscaling_video(job, models, record, progress, self._emit, last_run)
                written, alignment, frames = yield from work
                holds_position = job.output.videos[0].holds_position()
                self._emit(Done(job, written, alignment, frames=frames, holds_position=holds_position))
            else:
                result, alignment = upscale_photo(job, photo, models.upscaler(job.model), progress, last_run)
                writer.do(partial(self._write_photo, job, result, alignment, record))

    def _write_photo(self, job: Job, photo: Stereo, alignment: Alignment, record: dict[str, Any]) -> None:
        with self._reporting(job):
            output = job.output
            contents = encode_photo(photo, output, record)
            with drafted({path: contents[path] for path in job.missing}) as drafts:
                written = publish_outputs(job, drafts)
            self._emit(
                Done(job, written, alignment, photo, holds_position=keeps_position(photo, output.format))
            )
