"""Running tasks: the next photo is read and the last one written while this one is upscaled."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from functools import partial
from itertools import accumulate
from typing import Any

from ssrt.engines import Engine
from ssrt.errors import SSRTError, naming, reason_of
from ssrt.files import drafted
from ssrt.geometry.shots import Study
from ssrt.jobs.forecast import Forecast
from ssrt.jobs.listener import Listener
from ssrt.jobs.models import Models
from ssrt.jobs.photo import upscale_photo
from ssrt.jobs.records import publish_outputs, task_facts
from ssrt.jobs.tasks import Task, settled
from ssrt.jobs.video import upscale_video
from ssrt.media.stereo import Stereo, read_stereo
from ssrt.media.writing import Rig, check_content, encode_stereo
from ssrt.overlap import BackgroundWorker, ahead
from ssrt.progress import Progress, between
from ssrt.upscaler.memory import require_memory
from ssrt.weights.bundled import DEFAULT_MODEL, PHOTO_MODEL

log = logging.getLogger(__name__)

_Read = tuple[Stereo, dict[str, Any]] | SSRTError | None
"""It is a photo with its record, or why there is none. A video is read as it is upscaled."""


class Batch:
    """A bad file is reported, and the rest go on."""

    def __init__(self, models: Models, listener: Listener) -> None:
        self._models, self._listener, self._said = models, listener, set[str]()

    def run(self, tasks: Sequence[Task]) -> None:
        """Do the tasks in order."""
        if not tasks:
            return
        self._engine(tasks[0])  # An engine that cannot run ends the batch, rather than failing every file.
        ends = [0, *accumulate(task.work() for task in tasks)]
        slow = any(task.request.model in (DEFAULT_MODEL, PHOTO_MODEL) for task in tasks)
        forecast = Forecast(self._listener.progress, could_be_faster=slow)
        with closing(ahead(map(_read, tasks))) as coming, BackgroundWorker() as writer:
            for index, (task, photo) in enumerate(coming):
                self._listener.status(task.sources[0].path.name)
                with self._reporting(task):
                    self._do(
                        task,
                        photo,
                        writer,
                        between(forecast, ends[index] / ends[-1], ends[index + 1] / ends[-1]),
                    )

    @contextmanager
    def _reporting(self, task: Task) -> Iterator[None]:
        try:
            yield
        except Exception as error:  # One file must not end a batch, even by a fault of ours.
            self._listener.failed(reason_of(error, task.sources[0].path))

    def _engine(self, task: Task) -> Engine:
        enlarger = self._models.enlarger(str(task.request.model))
        return enlarger.engine(task.framing.network_scale(enlarger.scales, task.assumed_sources[0].view_size))

    def _do(self, task: Task, photo: _Read, writer: BackgroundWorker, progress: Progress) -> None:
        if isinstance(photo, SSRTError):
            raise photo
        first = task.sources[0]
        try:
            require_memory(self._engine(task), *first.view_size)
        except SSRTError:
            writer.wait()  # The last photo's memory may be what is lacking.
            with naming(first.path):
                require_memory(self._engine(task), *first.view_size)
        for remark in _remarks(task, self._models):
            if remark and remark not in self._said:
                self._said.add(remark)
                log.info("%s", remark)
        if photo is None:
            self._listener.wrote(upscale_video(task, self._models, progress, self._listener.status))
        else:
            check_content(photo[0], task.form, task.paths)
            result = upscale_photo(task, photo[0], self._models.enlarger(str(task.request.model)), progress)
            writer.do(partial(self._write, task, *result, photo[1]))

    def _write(self, task: Task, photo: Stereo, study: Study, facts: dict[str, Any]) -> None:
        with self._reporting(task):
            asked = task.request
            contents = encode_stereo(
                photo, task.form, task.paths, facts, asked.quality, Rig(asked.baseline, asked.fov)
            )
            with drafted({path: contents[path] for path in task.missing}) as drafts:
                written = publish_outputs(task, drafts)
            self._listener.made(photo, study)
            self._listener.wrote(written)


def _read(task: Task) -> tuple[Task, _Read]:
    try:
        task = task if task.is_settled else settled(task)
        return task, None if task.sources[0].video else (
            read_stereo(task.sources, swap=task.request.swap),
            task_facts(task),
        )
    except Exception as error:
        return task, reason_of(error, task.sources[0].path)


def _remarks(task: Task, models: Models) -> Iterator[str]:
    first = task.sources[0]
    yield models.remark(str(task.request.model))
    yield task.preset.remark if task.preset else ""
    if first.by_name:
        yield f"{first.path}: read as {first.layout}, by {first.reason}"
    elif not task.order_is_known:
        yield f"{first.path}: read as {first.layout}, with its eyes as they are; --swap exchanges them"
