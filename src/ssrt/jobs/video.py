"""Upscaling one video, so that an interrupted run can be resumed."""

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
from ssrt.errors import error_context
from ssrt.geometry.shots import Alignment
from ssrt.jobs.job import Job
from ssrt.jobs.models import Models, fingerprint
from ssrt.jobs.names import publish_outputs
from ssrt.jobs.photo import warn_if_unaligned
from ssrt.jobs.resume import choose_resume_key
from ssrt.jobs.video_writing import FrameProcessor, write_video
from ssrt.media.layouts import Pixels
from ssrt.media.video.clip import Frame, facts_of
from ssrt.notices import inform
from ssrt.upscaler.memory import is_plentiful
from ssrt.upscaler.step import Step
from ssrt.weights.bundled import model_for_view

LOG_SECONDS = 60
"""The time between notices of the speed, which are for logs. A terminal shows the speed all the time."""
ALIGNMENT_WIDTH = 1280
"""Views at least twice as wide as this are shrunk for finding their shots and their alignment."""

Report = Callable[[float, str], None]
"""Receives the fraction of the video that is done, and a few words on the current frame."""


class _Upscaling(FrameProcessor):
    """Upscales each frame, and reports the speed."""

    def __init__(self, job: Job, step: Step, report: Report) -> None:
        self._path = job.input.first.path
        self._step = step
        self._report = report
        self._total_frames = job.clip.expected_frames()
        self._frames_done = self._frames_resumed = 0
        self._start = self._last_logged = time.monotonic()
        self._detail = ""
        self._last: tuple[Frame, tuple[Pixels, Pixels]] | None = None
        """The frame before, with its result."""

    def change(self, frame: Frame) -> tuple[Pixels, Pixels]:
        if not (self._last and self._repeats(self._last[0], frame)):
            self._last = None  # Its memory can hold the next result.
            self._last = frame, self._upscale(frame)
        self._frames_done += 1
        self._detail = self.speed()
        self._report_within_frame(0)
        if time.monotonic() - self._last_logged > LOG_SECONDS:
            self._last_logged = time.monotonic()
            inform(self._detail, self._path)
        return self._last[1]

    def _repeats(self, earlier: Frame, frame: Frame) -> bool:
        """Tell whether a frame would get an earlier one's result, as in a title or an animation."""
        shot_at = self._step.alignment.shot_at
        is_same_shot = shot_at(earlier.number) is shot_at(frame.number)
        return is_same_shot and all(map(np.array_equal, earlier[2:], frame[2:]))

    def _upscale(self, frame: Frame) -> tuple[Pixels, Pixels]:
        # The encoder wants planes, which is how tensors come back.
        planes = [torch.from_numpy(np.ascontiguousarray(view.transpose(2, 0, 1))) for view in frame[2:]]
        with error_context(self._path):
            left, right = self._step(planes[0], planes[1], frame.number, self._report_within_frame)
        return left.permute(1, 2, 0).numpy(), right.permute(1, 2, 0).numpy()

    def _report_within_frame(self, fraction: float) -> None:
        done = (self._frames_done + fraction) / self._total_frames if self._total_frames else 0
        self._report(min(done, 1), self._detail)

    def resume(self, frames: int) -> None:
        inform(f"resuming after frame {frames}", self._path)
        self._frames_done = self._frames_resumed = frames

    def state(self) -> Any:
        self._last = None  # A piece must be the same whether or not the run was broken off before it.
        return self._step.steady_search.state()

    def restore(self, state: Any) -> None:
        self._step.steady_search.restore(state)

    def speed(self, *, finished: bool = False) -> str:
        """Say how many frames are done, and how quickly."""
        done = self._frames_done
        total = self._total_frames
        rate = (done - self._frames_resumed) / max(time.monotonic() - self._start, 1e-3)
        if finished or not total:
            return f"{done} frames, {rate:.3g} frames/s"
        time_left = timedelta(seconds=round(max(total - done, 0) / rate))
        return f"frame {done} of {total}, {rate:.3g} frames/s, {time_left} left"


def _frames_for_alignment(job: Job, report: Report) -> Iterator[tuple[Pixels, Pixels]]:
    for frame in job.clip.frames([], shrink=max(job.input.first.view_size[0] // ALIGNMENT_WIDTH, 1)):
        report(0, f"studying frame {frame.number + 1}")
        yield frame.left, frame.right


def upscale_video(
    job: Job, models: Models, record: dict[str, Any], report: Report
) -> tuple[Sequence[Path], Alignment]:
    """Write the job's missing files and return them with their alignment, going on from any earlier run."""
    view = job.input.first.view_size
    sizing = job.processing.sizing
    outputs = [output for output in job.output.videos if output.path not in job.existing]
    for output in outputs:
        output.warn_of_losses(sizing.stored_size(view))
    upscaler = models.upscaler(job.model)
    step = upscaler.prepare(_frames_for_alignment(job, report), job.processing, is_video=True)
    warn_if_unaligned(job, step.alignment)
    engine = upscaler.engine_for(sizing, view, step.alignment.kept)
    given = job.output.rig._replace(adjustment=step.alignment.adjustment)
    rig = given.or_else(facts_of(job.input.first).rig.cropped(step.alignment.kept[0]))
    outputs = [replace(output, rig=rig) for output in outputs]
    processor = _Upscaling(job, step, report)
    processor.view_size = sizing.stored_size(view, step.alignment.kept)
    if engine.model and "detail" not in job.record_settings:
        processor.longer_pieces = engine.model.config.unshuffle**2
    weights = fingerprint(model_for_view(job.model, engine.scale, view), engine.scale)
    processor.resume_key, outputs = choose_resume_key(job, outputs, record, weights)
    with recycling() if is_plentiful(engine, *view) else nullcontext():
        written = write_video(job.clip, outputs, processor, record, partial(publish_outputs, job))
    inform(processor.speed(finished=True), job.input.first.path)
    return written, step.alignment
