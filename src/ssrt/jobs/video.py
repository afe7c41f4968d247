"""Upscaling a video: with a steady search, its speed shown, and resumable."""

import logging
import time
from collections.abc import Callable
from datetime import timedelta
from typing import Any

from ssrt.jobs.models import Models
from ssrt.jobs.outputs import Task
from ssrt.jobs.settings import Settings
from ssrt.media.layouts import Pixels
from ssrt.media.video.clip import Video
from ssrt.media.video.writing import plan_video
from ssrt.progress import Progress
from ssrt.upscaler.steady import SteadyUpscaler

log = logging.getLogger(__name__)

LOG_SECONDS = 60
"""Between lines on the speed, which are for logs; a terminal shows it all the time."""


class _Watcher:
    """See `Watcher`."""

    def __init__(
        self,
        task: Task,
        upscaler: SteadyUpscaler,
        job: str,
        total: int | None,
        progress: Progress,
        status: Callable[[str], None],
    ) -> None:
        self.path, self.upscaler, self.job, self.total = task.sources[0].path, upscaler, job, total
        self.progress, self.status = progress, status
        self.frames = self.resumed = 0
        self.start = self.logged = time.monotonic()

    def resume(self, frames: int, state: Any) -> None:
        log.info("%s: resuming after frame %d", self.path, frames)
        self.frames = self.resumed = frames
        self.upscaler.restore(state)

    def state(self) -> Any:
        return self.upscaler.state()

    def advance(self) -> None:
        self.frames += 1
        self.status(f"{self.path.name}: {self.speed()}")
        if self.total:
            self.progress(min(self.frames / self.total, 1))
        if time.monotonic() - self.logged > LOG_SECONDS:
            self.logged = time.monotonic()
            log.info("%s: %s", self.path, self.speed())

    def speed(self, *, finished: bool = False) -> str:
        rate = (self.frames - self.resumed) / max(time.monotonic() - self.start, 1e-3)
        if finished or not self.total:
            return f"{self.frames} frames, {rate:.3g} frames/s"
        left = timedelta(seconds=round(max(self.total - self.frames, 0) / rate))
        return f"frame {self.frames} of {self.total}, {rate:.3g} frames/s, {left} left"


def _expected_frames(task: Task, settings: Settings) -> int | None:
    facts, (start, end) = task.sources[0].video, settings.span
    assert facts is not None
    if not (facts.frames and facts.seconds):
        return None
    share = (min(facts.seconds, end or facts.seconds) - start) / facts.seconds
    return max(round(facts.frames * share), 1)


def upscale_video(
    task: Task, models: Models, settings: Settings, progress: Progress, status: Callable[[str], None]
) -> None:
    """Write the task's files, going on from where a killed run of the same task stopped."""

    def enlarge(left: Pixels, right: Pixels) -> tuple[Pixels, Pixels]:
        return upscaler(left, right)

    video = Video(task.sources, settings.swap, settings.span).map(enlarge)
    writer = plan_video(video, task.form, task.paths, settings.codec, settings.quality)
    writer.check(models.scale)
    upscaler = SteadyUpscaler(models.upscaler(task.sources), settings.search)
    job = f"{models.fingerprint(task.sources)} {settings.search}"
    watcher = _Watcher(task, upscaler, job, _expected_frames(task, settings), progress, status)
    writer.write(overwrite=settings.overwrite, watcher=watcher)
    log.info("%s: %s", watcher.path, watcher.speed(finished=True))
