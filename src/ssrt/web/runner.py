"""Upscaling the queue's items, one at a time."""

import hashlib
import json
import logging
import threading
import time
from collections.abc import Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ssrt.errors import SSRTError, naming, reason_of
from ssrt.files import write_atomically
from ssrt.geometry.shots import Study
from ssrt.jobs.batch import Batch
from ssrt.jobs.inputs import Item as Found
from ssrt.jobs.listener import Listener
from ssrt.jobs.outputs import paths_for
from ssrt.jobs.tasks import ONLY_FOR_VIDEO, Task, make_task, settled
from ssrt.media.source import Sources
from ssrt.media.stereo import Stereo, origin_of
from ssrt.web import words
from ssrt.web.items import Item, Result
from ssrt.web.options import Options
from ssrt.web.pictures import for_browser, to_views
from ssrt.web.reader import Reader
from ssrt.web.store import Missing, Store


class Cancelled(BaseException):
    """It is no `Exception`, so that a batch does not take it for one file's failure."""


def plan_task(sources: Sources, settings: Mapping[str, Any], options: Options, folder: Path) -> Task:
    """Make the task that writes into a folder, or raise why there can be none."""
    request = options.request(settings)
    models = options.models_for(request)
    with naming(sources[0].path):
        task = make_task(
            sources,
            replace(request, overwrite=True),
            models.name(sources),
            models.file_digest,
            models.scale,
            None,
        )
    return settled(replace(task, paths=paths_for(Found(sources, (Path(),) * len(sources)), task, folder)))


def job_settings(item: Item, chosen: Mapping[str, Any]) -> dict[str, Any]:
    """Add an item's own settings to those chosen for all."""
    settings = {
        name: value for name, value in chosen.items() if item.facts.get("video") or name not in ONLY_FOR_VIDEO
    }
    if item.converge is not None:
        settings |= {"converge": item.converge, "align": settings.get("align") is not False}
    return {
        name: value for name, value in (settings | {"swap": item.swap or None}).items() if value is not None
    }


def result_id(item: Item, settings: Mapping[str, Any]) -> str:
    """Name the result of these settings."""
    digest = hashlib.sha256(json.dumps([item.reading, settings], sort_keys=True).encode())
    return f"{item.id}-{digest.hexdigest()[:10]}"


class Job(Listener):
    """It is one task of the page's, which follows its own progress and can be cancelled from another
    thread."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        self.task, self.folder, self.cancelled = task, task.paths[0].parent, threading.Event()
        self.share, self.words, self.work = 0.0, "", task.work()
        self.view_types: list[str] = []
        self.to_views: list[Any] | None = None

    def progress(self, share: float) -> None:
        if self.cancelled.is_set():
            raise Cancelled
        self.share = share

    def status(self, text: str) -> None:
        self.progress(self.share)
        self.words = text.removeprefix(self.task.sources[0].path.name).removeprefix(": ")

    def made(self, photo: Stereo, study: Study) -> None:
        """Not every form of output can be taken apart again, so the views are kept as they are written."""
        origin, framing = origin_of(photo), self.task.framing
        for eye, view in enumerate(photo):
            shown = for_browser(view, profile=origin.metadata[0].icc_profile)
            write_atomically({self.folder / f".view-{eye}": shown.content}, overwrite=True)
            self.view_types.append(shown.media_type)
        size, kept = (
            self.task.sources[0].view_size,
            (study.kept[1], study.kept[0]) if origin.is_sideways else study.kept,
        )
        bars = np.diag(
            np.divide((*framing.stored_size(size, kept), 1), (*framing.picture_size(size, kept), 1))
        )
        self.to_views = (to_views(study.shots[0].correction, is_sideways=origin.is_sideways) @ bars).tolist()

    def run(self, options: Options, settings: Mapping[str, Any]) -> None:
        """Do the task. Failures are kept, and `Cancelled` is raised."""
        try:
            self.progress(0)
            Batch(options.models_for(options.request(settings)), self).run([self.task])
        except Exception as error:  # Nothing else would tell the page.
            self.failed(reason_of(error, self.task.sources[0].path))


@contextmanager
def _warnings() -> Iterator[list[str]]:
    lines: list[str] = []

    class Keeping(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            lines.append(record.getMessage())

    logging.getLogger("ssrt").addHandler(handler := Keeping(logging.WARNING))
    try:
        yield lines
    finally:
        logging.getLogger("ssrt").removeHandler(handler)


class Runner:
    """It has the waiting jobs. Those since it was last idle make up the total progress."""

    def __init__(self, store: Store, reader: Reader, options: Options) -> None:
        self._store, self._reader, self._options, self._thread = store, reader, options, ThreadPoolExecutor(1)
        self._jobs: dict[str, Job] = {}
        self._finished, self._finished_work, self._began = 0, 0, 0.0

    def close(self) -> None:
        """Stop. The items keep their jobs, which go on at the next start."""
        for job in list(self._jobs.values()):
            job.cancelled.set()
        self._thread.shutdown(cancel_futures=True)

    def task(self, item: Item, settings: Mapping[str, Any]) -> Task:
        """Plan an item's job, or raise why it cannot be done."""
        folder = self._store.folder / "results" / result_id(item, settings)
        return plan_task(self._reader.sources(item), settings, self._options, folder)

    def explain(self, error: SSRTError, item: Item) -> str:
        """Word an error for the line below an item's name."""
        return words.explain(error, self._store.folder).removeprefix(f"{Path(item.files[0]).name}: ")

    def start(self, name: str, settings: dict[str, Any]) -> None:
        """Queue an item, unless it has a job or this very result."""
        with self._store.changing(name) as item:
            if name in self._jobs or any(
                each.is_whole and each.id == result_id(item, settings) for each in item.results
            ):
                return
            try:
                job = Job(self.task(item, settings))
            except SSRTError as error:
                item.state, item.message, item.job = "failed", self.explain(error, item), None
                return
            if not self._jobs:
                self._finished, self._finished_work, self._began = 0, 0, time.monotonic()
            item.state, item.message, item.job, self._jobs[name] = "waiting", "", settings, job
            self._thread.submit(self._run, name, job, settings)

    def cancel(self, name: str) -> None:
        """End an item's job. It counts as ended at once, though its thread may need a moment."""
        with self._store.changing(name) as item:
            if job := self._jobs.pop(name, None):
                job.cancelled.set()
                item.state, item.message, item.job = "cancelled", "", None

    def _run(self, name: str, job: Job, settings: dict[str, Any]) -> None:
        with suppress(Cancelled, Missing):
            with self._store.changing(name) as item:
                job.progress(0)
                item.state = "running"
            with _warnings() as notes:
                job.run(self._options, settings)
            with self._store.changing(name) as item:
                job.progress(1)
                self._keep(item, job, settings, notes)
        if job.cancelled.is_set() and name not in self._store.items:
            self._store.delete_folder(job.folder)

    def _keep(self, item: Item, job: Job, settings: dict[str, Any], notes: list[str]) -> None:
        del self._jobs[item.id]
        self._finished, self._finished_work = self._finished + 1, self._finished_work + job.work
        item.state, item.job = "failed" if job.failures else "done", None
        item.message = " ".join(self.explain(each, item) for each in job.failures)
        if all(
            path.exists() for path in job.task.paths
        ):  # A damaged video fails, but gives what could be decoded.
            label = words.label(
                self._options.request(settings), str(job.task.request.model), job.task.framing.scale
            )
            told = [
                words.without_folders(note, self._store.folder).partition(": ")[2]
                for note in dict.fromkeys(notes)
            ]
            result = Result(
                job.folder.name,
                label,
                [path.name for path in job.task.paths],
                item.reading,
                settings,
                told,
                not job.failures,
                job.to_views,
            )
            item.results = [result, *(each for each in item.results if each.id != result.id)]

    def summary(self) -> dict[str, Any] | None:
        """Describe the total progress, if there is work."""
        with self._store.lock:
            if not (jobs := dict(self._jobs)):
                return None
        done = self._finished_work + sum(job.share * job.work for job in jobs.values())
        total, seconds = (
            self._finished_work + sum(job.work for job in jobs.values()),
            time.monotonic() - self._began,
        )
        name, current = next(iter(jobs.items()))
        return {
            "share": done / total,
            "finished": self._finished,
            "count": self._finished + len(jobs),
            "secondsLeft": seconds * (total - done) / done if done and seconds > 2 else None,
            "current": {"id": name, "share": current.share, "words": current.words},
        }
