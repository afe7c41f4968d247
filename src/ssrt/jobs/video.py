"""Upscaling a video: steadily, with its speed shown, and so that it can be resumed."""

import json
import logging
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import nullcontext
from dataclasses import replace
from datetime import timedelta
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ssrt.engines.heap import recycling
from ssrt.errors import naming
from ssrt.geometry.shots import Study
from ssrt.jobs.models import Models
from ssrt.jobs.photo import study
from ssrt.jobs.pieces import pieces_folder
from ssrt.jobs.records import publish_outputs, task_facts
from ssrt.jobs.tasks import Task
from ssrt.jobs.video_writing import FrameWork, write_video
from ssrt.media.layouts import Pixels
from ssrt.media.video.clip import Frame, facts_of
from ssrt.media.video.output import Output
from ssrt.progress import Progress
from ssrt.upscaler.enlarger import Enlarger, Treatment, searching
from ssrt.upscaler.memory import is_plentiful
from ssrt.upscaler.steady import SteadySearch
from ssrt.upscaler.views import take_apart

log = logging.getLogger(__name__)

LOG_SECONDS = 60
"""So long passes between lines on the speed, which are for logs. A terminal shows it all the time."""
STUDIED_WIDTH = 1280
"""Views that are twice as wide as this, or more, are shrunk for finding their shots and corrections."""

Status = Callable[[str], None]


class _Upscaling(FrameWork):
    """It enlarges each frame with its shot's correction, and tells how far it is."""

    def __init__(
        self, task: Task, enlarger: Enlarger, shots: Study, progress: Progress, status: Status
    ) -> None:
        self._task, self._enlarger, self._shots, self._progress, self._status = (
            task,
            enlarger,
            shots,
            progress,
            status,
        )
        self._path, self._total, self._framing = (
            task.sources[0].path,
            task.clip.expected_frames(),
            task.framing,
        )
        self._steady, self.frames, self._resumed = SteadySearch(), 0, 0
        self._start = self._logged = time.monotonic()

    def change(self, frame: Frame) -> tuple[Pixels, Pixels]:
        asked = self._task.request
        treatment = Treatment(self._framing, self._shots.shot_at(frame.number), asked.denoise)
        search = self._steady if asked.search == "auto" else searching(asked.search)
        first, second = (
            take_apart(torch.from_numpy(np.ascontiguousarray(view.transpose(2, 0, 1)))) for view in frame[2:]
        )
        with naming(self._path):
            left, right = self._enlarger.enlarge(first, second, treatment, search, self._within_a_frame)
        self.frames += 1
        self._status(f"{self._path.name}: {self.speed()}")
        if time.monotonic() - self._logged > LOG_SECONDS:
            self._logged = time.monotonic()
            log.info("%s: %s", self._path, self.speed())
        return left.permute(1, 2, 0).numpy(), right.permute(1, 2, 0).numpy()

    def _within_a_frame(self, share: float) -> None:
        self._progress(min((self.frames + share) / self._total, 1) if self._total else 0)

    def resume(self, frames: int) -> None:
        log.info("%s: resuming after frame %d", self._path, frames)
        self.frames = self._resumed = frames

    def state(self) -> Any:
        return self._steady.state()

    def restore(self, state: Any) -> None:
        self._steady.restore(state)

    def speed(self, *, finished: bool = False) -> str:
        """Say how many frames are done, and how quickly."""
        rate = (self.frames - self._resumed) / max(time.monotonic() - self._start, 1e-3)
        if finished or not self._total:
            return f"{self.frames} frames, {rate:.3g} frames/s"
        left = timedelta(seconds=round(max(self._total - self.frames, 0) / rate))
        return f"frame {self.frames} of {self._total}, {rate:.3g} frames/s, {left} left"


def _small_frames(task: Task, status: Status) -> Iterator[tuple[Pixels, Pixels]]:
    for frame in task.clip.frames([], shrink=max(task.sources[0].view_size[0] // STUDIED_WIDTH, 1)):
        status(f"{task.sources[0].path.name}: studying frame {frame.number + 1}")
        yield frame.left, frame.right


def _first_release_jobs(task: Task, outputs: list[Output], files: object, weights: str) -> Iterator[str]:
    """Yield the names that the first release may have given this job, if it made the same frames."""
    facts = [facts_of(source) for source in task.sources]
    is_alike = not any(each.interlaced or each.orientation != 1 or len(each.streams) == 2 for each in facts)
    if (
        not is_alike
        or task.wishes.moves
        or task.settings.keys() & {"size", "denoise", "match_colour", "screen"}
    ):
        return
    for matrix in (None, 2):  # It left an unknown matrix unknown.
        described = []
        for output in outputs:
            colours = output.encoding.colours._replace(matrix=matrix or output.encoding.colours.matrix)
            encoding = repr(replace(output.encoding, colours=colours)).partition(", levels=")[0]
            described.append(
                f"({output.source.layout!r}, {encoding}), {task.form.layout!r}, {output.span!r})"
            )
        work = f"{weights} x{task.request.scale:g} {task.request.search}"
        yield f"({files!r}, {task.request.swap!r}, {task.form!r}, [{', '.join(described)}], {work!r})"


def upscale_video(task: Task, models: Models, progress: Progress, status: Status) -> Sequence[Path]:
    """Write the task's files, going on from where a killed run of the same task stopped."""
    outputs, name, view = (
        [each for each in task.video_outputs() if each.path not in task.done],
        str(task.request.model),
        task.sources[0].view_size,
    )
    for output in outputs:
        output.tell(task.framing.stored_size(view))
    shots = study(task, _small_frames(task, status), task.framing.shown_aspect)
    enlarger = models.enlarger(name)
    work = _Upscaling(task, enlarger, shots, progress, status)
    scale = task.framing.network_scale(models.scales, view, shots.kept)
    weights = models.fingerprint(name, scale)
    files = [
        (each.path.resolve(), each.path.stat().st_size, each.path.stat().st_mtime_ns) for each in task.sources
    ]
    facts = task_facts(task)
    work.job = json.dumps([facts, weights, [(each.eye, repr(each.encoding)) for each in outputs]])
    for job in _first_release_jobs(task, outputs, files, weights):
        if pieces_folder(outputs[0].path, job).exists():
            # Pieces can be joined only if they were encoded alike.
            work.job, preset = job, {"h264": "medium"}.get
            outputs = [
                replace(each, encoding=replace(each.encoding, preset=preset(each.encoding.codec)))
                for each in outputs
            ]
    with recycling() if is_plentiful(enlarger.engine(scale), *view) else nullcontext():
        written = write_video(task.clip, outputs, work, facts, partial(publish_outputs, task))
    log.info("%s: %s", task.sources[0].path, work.speed(finished=True))
    return written
