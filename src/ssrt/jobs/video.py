"""Upscaling one video, so that an interrupted run can be resumed."""

import json
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from ssrt.engines import Engine
from ssrt.errors import error_context
from ssrt.geometry.shots import Alignment
from ssrt.jobs.claims import publish_outputs
from ssrt.jobs.events import Frames, OnEvent, Resumed
from ssrt.jobs.job import Job
from ssrt.jobs.models import Models, fingerprint
from ssrt.media.layouts import Pixels
from ssrt.media.video.clip import Frame, facts_of
from ssrt.media.video.nvenc import on_nvenc
from ssrt.media.video.output import Output
from ssrt.media.video.pieces import VERSION, pieces_folder
from ssrt.media.video.writing import FrameProcessor, writing_video
from ssrt.turns import Turns
from ssrt.upscaler.guide import STUDY_EVERY
from ssrt.upscaler.step import LastRun, Step
from ssrt.upscaler.yuv import TensorConverter, can_convert
from ssrt.weights.bundled import model_for_view, of_either_size

ALIGNMENT_WIDTH = 1280
"""Views at least twice as wide as this are shrunk for finding their shots and their alignment."""

Report = Callable[[float, Frames], None]
"""Receives the fraction of the video that is done."""


def _planes(frame: Frame) -> tuple[torch.Tensor, torch.Tensor]:
    """Return a frame's views as tensors. The encoder wants planes, which is how tensors come back."""
    left, right = (torch.from_numpy(np.ascontiguousarray(view.transpose(2, 0, 1))) for view in frame[2:])
    return left, right


class _Upscaling(FrameProcessor):
    """Upscales each frame, and reports the speed."""

    def __init__(
        self, job: Job, step: Step, engine: Engine, report: Report, on_resume: Callable[[int], None]
    ) -> None:
        self._path = job.input.path
        self._step = step
        self._engine = engine
        # Beside a GPU, finding the search would take longer than the network.
        self.studies_ahead = STUDY_EVERY if engine.model and engine.device.type != "cpu" else 0
        self._report = report
        self._on_resume = on_resume
        self.frames = Frames(0, job.clip.expected_frames(), 0)
        self._frames_resumed = 0
        self._start = time.monotonic()
        self._last: tuple[Frame, tuple[Pixels, Pixels]] | None = None
        """The frame before, with its result."""

    def study(self, frame: Frame) -> Frame:
        if self._step.is_study_due(frame.number):
            self._step.study(*_planes(frame), frame.number, self._engine)
        return frame

    def change(self, frame: Frame) -> tuple[Pixels, Pixels]:
        if not (self._last and self._repeats(self._last[0], frame)):
            self._last = None  # Its memory can hold the next result.
            self._last = frame, self._upscale(frame)
        self._step.steady_search.studied.pop(frame.number, None)
        done = self.frames.done + 1
        rate = (done - self._frames_resumed) / max(time.monotonic() - self._start, 1e-3)
        self.frames = self.frames._replace(done=done, per_second=rate)
        self._report_within_frame(0)
        return self._last[1]

    def _repeats(self, earlier: Frame, frame: Frame) -> bool:
        """Tell whether a frame would get an earlier one's result, as in a title or an animation."""
        shot_at = self._step.alignment.shot_at
        is_same_shot = shot_at(earlier.number) is shot_at(frame.number)
        return is_same_shot and all(map(np.array_equal, earlier[2:], frame[2:]))

    def _upscale(self, frame: Frame) -> tuple[Pixels, Pixels]:
        stays_there = self.converter is TensorConverter
        left, right = (each.to(self._engine.device) if stays_there else each for each in _planes(frame))
        with error_context(self._path):
            results = self._step(left, right, frame.number, self._report_within_frame)
        left, right = (each.permute(1, 2, 0) for each in results)
        return (left, right) if stays_there else (left.numpy(), right.numpy())

    def _report_within_frame(self, fraction: float) -> None:
        done, total, _ = self.frames
        self._report(min((done + fraction) / total, 1) if total else 0, self.frames)

    def resume(self, frames: int) -> None:
        self._on_resume(frames)
        self._frames_resumed = frames
        self.frames = self.frames._replace(done=frames)

    def state(self) -> Any:
        self._last = None  # A piece must be the same whether or not the run was broken off before it.
        return self._step.steady_search.state()

    def restore(self, state: Any) -> None:
        self._step.steady_search.restore(state)


def _frames_for_alignment(job: Job, report: Report) -> Iterator[tuple[Pixels, Pixels]]:
    for frame in job.clip.frames([], shrink=max(job.input.first.view_size[0] // ALIGNMENT_WIDTH, 1)):
        report(0, Frames(frame.number + 1, job.clip.expected_frames(), None))
        yield frame.left, frame.right


def _is_on_nvidia(engine: Engine) -> bool:
    return engine.device.type == "cuda"


def _converts_anywhere(output: Output) -> bool:
    """Tell whether an output's frames are its views as they are, in a format that a GPU can make."""
    is_plain = output.orientation == 1 and output.form.kind != "anaglyph"
    return is_plain and can_convert(output.encoding.colours, output.encoding.pixel_format)


def _pieces_to_go_on_with(
    job: Job, outputs: list[Output], record: dict[str, Any], weights_of: Callable[[str], str]
) -> tuple[str, Path, list[Output]]:
    """Return the model, the folder and the encodings of an interrupted run's pieces, or else of new ones."""
    frames = [
        record["contents"],
        job.settings | {"model": ""},
        [(each.eye, repr(each.encoding)) for each in outputs],
    ]

    def folder_for(model: str) -> Path:
        return pieces_folder(outputs[0].path, json.dumps([frames, weights_of(model)]))

    own = folder_for(job.model)
    for model in (job.model, *(() if job.request.model else of_either_size(job.model))):
        if (folder := folder_for(model)).exists():
            return model, folder, outputs
    if any(own.parent.glob(f"[!{VERSION}]-*")):
        from ssrt.migrations import earlier_pieces

        return earlier_pieces(job, outputs, record, weights_of) or (job.model, own, outputs)
    return job.model, own, outputs


def upscaling_video(
    job: Job,
    models: Models,
    record: dict[str, Any],
    report: Report,
    on_event: OnEvent,
    last_run: LastRun | None,
) -> Turns[tuple[Sequence[Path], Alignment, Frames]]:
    """Write the job's missing files and return them with their alignment, going on from any earlier run."""
    view = job.input.first.view_size
    sizing = job.processing.sizing
    outputs = [output for output in job.output.videos if output.path not in job.existing]
    for output in outputs:
        output.warn_of_losses(sizing.stored_size(view))
    step = models.upscaler(job.model).prepare(
        _frames_for_alignment(job, report), job.processing, is_video=True
    )
    alignment = step.alignment

    def weights_of(model: str) -> str:
        scale = sizing.network_scale(models.upscaler(model).network_scales, view, alignment.kept)
        return fingerprint(model_for_view(model, scale, view), scale)

    model, folder, outputs = _pieces_to_go_on_with(job, outputs, record, weights_of)
    size = sizing.stored_size(view, alignment.kept)
    if not folder.exists() and _is_on_nvidia(models.upscaler(model).engine_for(sizing, view, alignment.kept)):
        faster = [
            each
            if each.is_spatial
            else replace(each, encoding=on_nvenc(each.encoding, each.frame_size(size)))
            for each in outputs
        ]
        model, folder, outputs = _pieces_to_go_on_with(job, faster, record, weights_of)
    upscaler = models.upscaler(model)
    step = Step(upscaler.engine_for, job.processing, alignment, upscaler.detail, is_video=True)
    step.last_run = last_run
    engine = upscaler.engine_for(sizing, view, alignment.kept)
    given = job.output.rig._replace(adjustment=alignment.adjustment)
    rig = given.or_else(facts_of(job.input.first).rig.cropped(alignment.kept[0]))
    outputs = [replace(output, rig=rig) for output in outputs]
    processor = _Upscaling(job, step, engine, report, lambda frames: on_event(Resumed(job, frames, model)))
    processor.resume_folder = folder
    processor.view_size = size
    if _is_on_nvidia(engine) and all(map(_converts_anywhere, outputs)):
        processor.converter = TensorConverter
    if engine.model and not job.request.detail:
        processor.longer_pieces = engine.model.config.unshuffle**2
    written = yield from writing_video(job.clip, outputs, processor, record, partial(publish_outputs, job))
    return written, alignment, processor.frames
