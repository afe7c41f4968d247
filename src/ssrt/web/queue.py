"""Running the queue's jobs one at a time, and turning their events into the items' states."""

import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass, field, replace
from typing import Any

from ssrt.errors import SSRTError, as_user_error
from ssrt.jobs.discovery import StereoInput
from ssrt.jobs.events import Done, Event, Progressed
from ssrt.jobs.job import Job, resolve
from ssrt.jobs.plan import Plan, make_entry
from ssrt.jobs.runner import run
from ssrt.notices import Notice, log_notice
from ssrt.web import words
from ssrt.web.options import Options
from ssrt.web.preview import save_result_views
from ssrt.web.reader import Reader
from ssrt.web.schemas import QueueItem, Result, Settings
from ssrt.web.store import Missing, Store


class Cancelled(BaseException):
    """Ends a run. A run would take an `Exception` for one file's failure, and go on."""


@dataclass
class ActiveJob:
    """A waiting or running job, with what its events have told so far."""

    job: Job
    settings: Settings
    cancelled: threading.Event = field(default_factory=threading.Event)
    progress: Progressed = field(default_factory=lambda: Progressed(0))
    warnings: list[str] = field(default_factory=list)
    to_views: list[Any] | None = None

    def stop_if_cancelled(self) -> None:
        if self.cancelled.is_set():
            raise Cancelled

    def on_event(self, event: Event) -> None:
        self.stop_if_cancelled()
        if isinstance(event, Progressed):
            self.progress = event
        elif isinstance(event, Notice):
            log_notice(event)
            if event.is_warning and event.text not in self.warnings:
                self.warnings.append(event.text)
        elif isinstance(event, Done) and event.views and event.alignment:
            self.to_views = save_result_views(self.job, event.views, event.alignment)


class Queue:
    """The active jobs. Total progress counts all jobs since the queue was last idle."""

    def __init__(self, store: Store, reader: Reader, options: Options) -> None:
        self._store = store
        self._reader = reader
        self._options = options
        self._thread = ThreadPoolExecutor(1)
        self._active: dict[str, ActiveJob] = {}
        self._finished_work: list[int] = []
        self._start_time = 0.0

    def close(self) -> None:
        """Stop. The items keep their jobs, which go on at the next start."""
        for active in list(self._active.values()):
            active.cancelled.set()
        self._thread.shutdown(cancel_futures=True)

    def resolve(self, item: QueueItem, settings: Settings) -> Job:
        """Return the job for an item under these settings, or raise why there can be none."""
        request = replace(self._options.request(settings), overwrite=True)
        folder = self._store.folder / "results" / item.result_id(settings)
        stereo_input = StereoInput(self._reader.sources(item))
        return resolve(make_entry(stereo_input, folder, request, self._options.models_for(request)))

    def start(self, item_id: str, settings: Settings) -> None:
        """Queue an item, unless it has a job or this very result."""
        with self._store.changing(item_id) as item:
            whole_results = [result.id for result in item.results if result.is_whole]
            if item_id in self._active or item.result_id(settings) in whole_results:
                return
            try:
                active = ActiveJob(self.resolve(item, settings), settings)
            except SSRTError as error:
                item.set_state("failed", words.explain(error, self._store.folder, item))
                return
            if not self._active:
                self._finished_work = []
                self._start_time = time.monotonic()
            item.set_state("waiting", job=settings)
            self._active[item_id] = active
            self._thread.submit(self._run, item_id, active)

    def cancel(self, item_id: str) -> None:
        """End an item's job. The item shows that at once, though the job's thread may need a moment."""
        with self._store.changing(item_id) as item:
            if active := self._active.pop(item_id, None):
                active.cancelled.set()
                item.set_state("cancelled")

    def _run(self, item_id: str, active: ActiveJob) -> None:
        job = active.job
        with suppress(Cancelled, Missing):
            with self._store.changing(item_id) as item:
                active.stop_if_cancelled()
                item.state = "running"
            try:
                failures = run(
                    Plan(False, [job]), self._options.models_for(job.request), active.on_event
                ).failures
            except Exception as error:  # Nothing else would tell the page.
                failures = [as_user_error(error, job.input.first.path)]
            with self._store.changing(item_id) as item:
                active.stop_if_cancelled()
                self._finish(item, active, failures)
        if active.cancelled.is_set() and item_id not in self._store.items:
            self._store.delete_folder(job.destination)

    def _finish(self, item: QueueItem, active: ActiveJob, failures: list[SSRTError]) -> None:
        job = active.job
        folder = self._store.folder
        del self._active[item.id]
        self._finished_work.append(job.work())
        message = " ".join(words.explain(failure, folder, item) for failure in failures)
        item.set_state("failed" if failures else "done", message)
        # A damaged video fails, but gives what could be decoded.
        if all(path.exists() for path in job.paths):
            result = Result(
                id=job.destination.name,
                label=words.label(job.request, job.model, job.scale),
                files=[path.name for path in job.paths],
                reading=item.reading,
                settings=active.settings,
                notes=[words.without_folders(text, folder) for text in active.warnings],
                is_whole=not failures,
                to_views=active.to_views,
            )
            item.results = [result, *(each for each in item.results if each.id != result.id)]

    def summary(self) -> dict[str, Any] | None:
        """Describe the total progress, if there is work."""
        with self._store.lock:
            if not (active := dict(self._active)):
                return None
        done = sum(self._finished_work) + sum(
            each.progress.fraction * each.job.work() for each in active.values()
        )
        total = sum(self._finished_work) + sum(each.job.work() for each in active.values())
        seconds = time.monotonic() - self._start_time
        item_id, current = next(iter(active.items()))
        return {
            "share": done / total,
            "finished": len(self._finished_work),
            "count": len(self._finished_work) + len(active),
            "secondsLeft": seconds * (total - done) / done if done and seconds > 2 else None,
            "current": {"id": item_id, "share": current.progress.fraction, "words": current.progress.detail},
        }
