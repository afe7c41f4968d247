"""Running a plan. The next photo is read, and the last one written, while the current one is upscaled."""

from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from itertools import accumulate
from pathlib import Path
from typing import Any, NamedTuple

from ssrt.errors import SSRTError, as_user_error, error_context
from ssrt.files import drafted, remove_abandoned_drafts
from ssrt.geometry.shots import Alignment
from ssrt.jobs.eta import EtaEstimator
from ssrt.jobs.events import Done, Event, Failed, OnEvent, Progressed, Skipped, Started
from ssrt.jobs.explanations import explain
from ssrt.jobs.job import Job, PlanEntry, resolve
from ssrt.jobs.models import Models
from ssrt.jobs.names import publish_outputs
from ssrt.jobs.photo import upscale_photo
from ssrt.jobs.plan import Plan
from ssrt.jobs.prefetch import BackgroundWorker, ahead
from ssrt.jobs.records import job_record
from ssrt.media.stereo import Stereo, read_stereo
from ssrt.media.writing import encode_stereo
from ssrt.notices import inform, notices_to
from ssrt.weights.bundled import DEFAULT_MODEL, PHOTO_MODEL


@dataclass
class Outcome:
    """The files that a run wrote, by input, and its failures."""

    written: list[Sequence[Path]] = field(default_factory=list)
    failures: list[SSRTError] = field(default_factory=list)


def run(plan: Plan, models: Models, on_event: OnEvent, cluster: str | None = None) -> Outcome:
    """Carry out a plan, here or on a Ray cluster. If it has no work, torch is never imported."""
    outcome = Outcome()

    def emit(event: Event) -> None:
        if isinstance(event, Done):
            outcome.written.append(event.paths)
        elif isinstance(event, Failed):
            outcome.failures.append(event.error)
        on_event(event)

    for path, reason in plan.skipped.items():
        emit(Skipped(path, reason))
    for problem in plan.problems:
        emit(Failed(problem))
    for folder in {path.parent for entry in (*plan.entries, *plan.finished) for path in entry.paths}:
        remove_abandoned_drafts(folder)
    if plan.entries and cluster is not None:
        from ssrt.jobs.cluster import run_on_ray

        run_on_ray(cluster, plan.entries, models, emit)
    elif plan.entries:
        with notices_to(emit):
            _Batch(plan.entries, models, emit).run()
    return outcome


def check_memory(job: Job, models: Models) -> None:
    """Refuse a job that would run out of memory on this machine."""
    from ssrt.upscaler.memory import require_memory

    view = job.input.first.view_size
    sizing = job.processing.sizing
    engine = models.upscaler(job.model).engine_for(sizing, view)
    with error_context(job.input.first.path):
        require_memory(engine, *view, result=sizing.stored_size(view))


class _Loaded(NamedTuple):
    """A job with its decoded photo. A video has none, since it is decoded as it is upscaled."""

    job: Job
    photo: Stereo | None
    record: dict[str, Any]


def _load(entry: PlanEntry) -> _Loaded | SSRTError:
    try:
        job = resolve(entry)
        photo = None if job.input.first.video else read_stereo(job.input.files, swap=job.request.swap)
        return _Loaded(job, photo, job_record(job))
    except Exception as error:  # One file must not end a batch, even by a fault of ours.
        return as_user_error(error, entry.input.first.path)


class _Batch:
    """The entries of one run, done in order. A bad file is reported, and the rest go on."""

    def __init__(self, entries: Sequence[PlanEntry], models: Models, emit: OnEvent) -> None:
        self._entries = entries
        self._models = models
        self._emit = emit
        self._work_before = [0, *accumulate(entry.work() for entry in entries)]
        self._eta = EtaEstimator(
            could_be_faster=any(each.model in (None, DEFAULT_MODEL, PHOTO_MODEL) for each in entries)
            and not models.detail_file
        )

    def run(self) -> None:
        with closing(ahead(map(_load, self._entries))) as coming, BackgroundWorker() as writer:
            has_engine = False
            for index, loaded in enumerate(coming):
                if isinstance(loaded, SSRTError):
                    self._emit(Failed(loaded))
                    continue
                if not has_engine:  # An engine that cannot run ends the batch, and does not fail every file.
                    upscaler = self._models.upscaler(loaded.job.model)
                    upscaler.engine_for(loaded.job.processing.sizing, loaded.job.input.first.view_size)
                    has_engine = True
                with self._reporting_failure(loaded.job):
                    self._upscale(index, loaded, writer)

    @contextmanager
    def _reporting_failure(self, job: Job) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # One file must not end a batch, even by a fault of ours.
            self._emit(Failed(as_user_error(error, job.input.first.path)))

    def _report_progress(self, index: int, fraction: float, detail: str = "") -> None:
        start, end = self._work_before[index : index + 2]
        overall = (start + fraction * (end - start)) / max(self._work_before[-1], 1)
        self._emit(Progressed(overall, detail))
        if fraction:
            self._eta.update(overall)

    def _upscale(self, index: int, loaded: _Loaded, writer: BackgroundWorker) -> None:
        job, photo, record = loaded
        self._emit(Started(job))
        self._require_memory(job, writer)
        self._explain_choices(job)
        progress = partial(self._report_progress, index)
        if photo is None:
            from ssrt.jobs.video import upscale_video  # The module imports torch.

            written, alignment = upscale_video(job, self._models, record, progress)
            self._emit(Done(written, None, alignment))
        else:
            result, alignment = upscale_photo(job, photo, self._models.upscaler(job.model), progress)
            writer.do(partial(self._write_photo, job, result, alignment, record))

    def _require_memory(self, job: Job, writer: BackgroundWorker) -> None:
        try:
            check_memory(job, self._models)
        except SSRTError:
            writer.wait()  # The last photo's memory may be what is lacking.
            check_memory(job, self._models)

    def _explain_choices(self, job: Job) -> None:
        for line in explain(job):
            inform(line, job.input.first.path)

    def _write_photo(self, job: Job, photo: Stereo, alignment: Alignment, record: dict[str, Any]) -> None:
        with self._reporting_failure(job):
            output = job.output
            contents = encode_stereo(photo, output.format, output.paths, record, output.quality, output.rig)
            with drafted({path: contents[path] for path in job.missing}) as drafts:
                written = publish_outputs(job, drafts)
            self._emit(Done(written, photo, alignment))
