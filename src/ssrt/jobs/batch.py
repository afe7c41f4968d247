"""Running tasks: the next photo is read and the last one written while this one is upscaled."""

import logging
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Protocol

from ssrt.errors import SSRTError, naming
from ssrt.files import check_writable, write_atomically
from ssrt.jobs.inputs import find_inputs
from ssrt.jobs.models import Models
from ssrt.jobs.outputs import Task, plan_tasks
from ssrt.jobs.settings import Settings
from ssrt.jobs.video import upscale_video
from ssrt.media.stereo import Stereo, read_stereo
from ssrt.media.writing import check_fits, encode_stereo
from ssrt.overlap import Behind, ahead
from ssrt.progress import Progress, part
from ssrt.upscaler.memory import require_memory

log = logging.getLogger(__name__)


class Listener(Protocol):
    """Hears how a batch goes, from any thread."""

    def progress(self, share: float) -> None:
        """So much of all the work is done."""

    def status(self, text: str) -> None:
        """A few words on what is being done now."""

    def wrote(self, paths: Sequence[Path]) -> None:
        """A task is done."""

    def failed(self, message: str) -> None:
        """An input could not be upscaled, or only in part."""


@dataclass
class Plan:
    """`finished` tasks have their outputs already, and `problems` tell why other inputs have no task."""

    tasks: list[Task]
    finished: list[Task]
    problems: list[str]
    is_batch: bool


def make_plan(paths: Sequence[Path], output: Path, scale: int, settings: Settings) -> Plan:
    """Work out all that will be done, writing nothing."""
    inputs = find_inputs(paths, settings.layout, output)
    tasks = plan_tasks(inputs, output, settings.to, scale)
    is_batch = len(tasks) + len(inputs.problems) > 1 or any(path.is_dir() for path in paths)
    plan = Plan([], [], list(inputs.problems.values()), is_batch)
    for task in tasks:
        try:
            with naming(task.paths[0], "cannot be written"):
                existing = [path for path in task.paths if path.is_file()]
            for path in existing:
                if any(path.samefile(source.path) for source in task.sources):
                    raise SSRTError(f"{path}: the output would replace an input")
            if is_batch and not settings.overwrite and existing == task.paths:
                plan.finished.append(task)
                continue
            check_writable(task.paths, overwrite=settings.overwrite)
            plan.tasks.append(task)
        except SSRTError as error:
            plan.problems.append(str(error))
    return plan


class Batch:
    """A bad file is reported, and the rest go on."""

    def __init__(self, models: Models, settings: Settings, listener: Listener) -> None:
        self.models, self.settings, self.listener = models, settings, listener

    def run(self, tasks: Sequence[Task]) -> None:
        """Do the tasks in order."""
        with closing(ahead(map(self._read, tasks))) as photos, Behind() as behind:
            for index, (task, photo) in enumerate(photos):
                progress = part(self.listener.progress, index, len(tasks))
                self.listener.status(task.sources[0].path.name)
                with self._reporting(task):
                    if isinstance(photo, SSRTError):
                        raise photo
                    self._make_room(task, behind)
                    if task.sources[0].by_name:
                        source = task.sources[0]
                        log.info("%s: read as %s, by %s", source.path, source.layout, source.reason)
                    if photo is None:
                        upscale_video(task, self.models, self.settings, progress, self.listener.status)
                        self.listener.wrote(task.paths)
                    else:
                        behind.do(partial(self._write, task, self._upscale(task, photo, progress)))

    @contextmanager
    def _reporting(self, task: Task) -> Iterator[None]:
        try:
            yield
        except SSRTError as error:
            self.listener.failed(str(error))
        except MemoryError:
            self.listener.failed(f"{task.sources[0].path}: memory ran out")

    def _read(self, task: Task) -> tuple[Task, Stereo | SSRTError | None]:
        """A video is read as it is upscaled."""
        try:
            return task, None if task.sources[0].video else read_stereo(task.sources, swap=self.settings.swap)
        except SSRTError as error:
            return task, error

    def _make_room(self, task: Task, behind: Behind) -> None:
        engine = self.models.first._engine
        try:
            require_memory(engine, *task.sources[0].view_size)
        except SSRTError:
            behind.wait()  # The last photo's memory may be what is lacking.
            with naming(task.sources[0].path):
                require_memory(engine, *task.sources[0].view_size)

    def _upscale(self, task: Task, photo: Stereo, progress: Progress) -> Stereo:
        check_fits(photo, task.form, task.paths, self.models.scale)
        upscaler = self.models.upscaler(task.sources)
        with naming(task.sources[0].path):
            return photo.map(partial(upscaler, search=self.settings.search, progress=progress))

    def _write(self, task: Task, photo: Stereo) -> None:
        with self._reporting(task):
            contents = encode_stereo(photo, task.form, task.paths, self.settings.quality)
            check_writable(task.paths, overwrite=self.settings.overwrite)  # Minutes may have passed.
            write_atomically(contents)
            self.listener.wrote(task.paths)
