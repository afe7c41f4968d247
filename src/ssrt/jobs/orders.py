"""The page's work: showing a pair, previewing a crop of it, and upscaling all of it."""

import io
import logging
import shutil
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal

import torch
from PIL import Image

from ssrt.errors import SSRTError, naming
from ssrt.files import write_atomically
from ssrt.jobs.batch import Batch
from ssrt.jobs.inputs import Inputs, Item
from ssrt.jobs.models import Models
from ssrt.jobs.outputs import Task, plan_tasks
from ssrt.jobs.settings import Settings
from ssrt.jobs.views import typical_pair
from ssrt.media.layouts import Pixels, convert, size_of
from ssrt.media.source import Sources
from ssrt.media.stereo import Stereo
from ssrt.upscaler.alignment import estimate_guide
from ssrt.upscaler.views import take_apart

log = logging.getLogger(__name__)

PREVIEW = (320, 224)
"""Input pixels, which take a bundled model about a second on two cores."""
LONGEST_SHOWN, LARGEST_PNG = 16_000, 4_000_000
"""Browsers draw no larger picture, and are slow to fetch a larger PNG."""


class _Cancelled(Exception):
    pass


@dataclass
class Order:
    """One piece of work. It is its own `Listener`."""

    kind: Literal["original", "preview", "whole"]
    sources: Sources
    settings: Settings
    folder: Path
    centre: tuple[float, float] = (0.5, 0.5)
    """Of a preview, as shares of the left view's width and height."""
    state: Literal["waiting", "running", "done", "failed", "cancelled"] = "waiting"
    share: float = 0.0
    words: str = ""
    cancelled: bool = False
    views: list[dict[str, Any]] = field(default_factory=list)
    """For each eye: the `file` and `type` of a picture, and the `place` that it covers in input pixels."""
    files: list[Path] = field(default_factory=list)

    def run(self, load_models: Callable[[], Models]) -> None:
        """Do it, and keep how it ended."""
        try:
            self.progress(0)
            self.state = "running"
            if self.kind == "whole":
                self._upscale(load_models())
            else:
                pair = typical_pair(self.sources, swap=self.settings.swap)
                self.show(pair) if self.kind == "original" else self._preview(pair, load_models())
            self.state = "done" if self.state == "running" else self.state
        except _Cancelled:
            shutil.rmtree(self.folder, ignore_errors=True)
            self.state = "cancelled"
        except SSRTError as error:
            self.failed(str(error))
        except Exception as error:  # Nothing else would tell the page.
            log.exception("%s: %r", self.sources[0].path.name, error)
            self.failed(f"something went wrong in ssrt ({type(error).__name__}: {error})")

    def progress(self, share: float) -> None:
        if self.cancelled:
            raise _Cancelled
        self.share = share

    def status(self, text: str) -> None:
        self.progress(self.share)
        self.words = text.removeprefix(self.sources[0].path.name).removeprefix(": ")

    def wrote(self, paths: Sequence[Path]) -> None:
        """`_upscale` lists the files at its end, since a task that fails may leave some too."""

    def failed(self, message: str) -> None:
        self.words, self.state = message, "failed"

    def _upscale(self, models: Models) -> None:
        inputs = Inputs([Item(self.sources, (Path(),) * len(self.sources))])
        tasks = plan_tasks(inputs, self.folder, self.settings.to, models.scale)
        for problem in inputs.problems.values():
            raise SSRTError(problem)
        _ShowingBatch(models, self).run(tasks)
        # A cut-off video fails, but gives what could be decoded.
        self.files = [path for task in tasks for path in task.paths if path.exists()]

    def _preview(self, pair: tuple[Pixels, Pixels], models: Models) -> None:
        """The right crop is moved by the typical disparity, so that both show the same things."""
        size = size_of(pair[0])
        width, height = map(min, PREVIEW, size)

        def start(middle: float, axis: int) -> int:
            return round(min(max(middle - PREVIEW[axis] / 2, 0), size[axis] - (width, height)[axis]))

        x, top = self.centre[0] * size[0], start(self.centre[1] * size[1], 1)
        strips = [view[top : top + height] for view in pair]
        disparity = (
            sum(estimate_guide(torch.cat([take_apart(each).colour for each in strips])).disparities) / 2
        )
        lefts = start(x, 0), start(x - disparity, 0)
        first, second = (strip[:, left : left + width] for strip, left in zip(strips, lefts, strict=True))
        with naming(self.sources[0].path):
            results = models.upscaler(self.sources)(first, second, progress=self.progress)
        self.show(results, [(left, top, width, height) for left in lefts])

    def show(self, views: Sequence[Pixels], places: Sequence[Sequence[int]] = ()) -> None:
        """Keep both views in a form that a browser draws."""
        for index, view in enumerate(views):
            picture, buffer = (
                Image.fromarray(convert(view, colour=True, alpha=False, deep=False)),
                io.BytesIO(),
            )
            picture.thumbnail((LONGEST_SHOWN, LONGEST_SHOWN))
            form = "png" if picture.width * picture.height <= LARGEST_PNG else "jpeg"
            picture.save(buffer, form, quality=95, subsampling=0, compress_level=1)
            write_atomically({(file := self.folder / f".view-{index}"): buffer.getvalue()})
            self.views.append(
                {"file": file, "type": f"image/{form}", "place": places[index] if places else None}
            )


class _ShowingBatch(Batch):
    """Not every form of output can be taken apart again, so the views are kept as they are written."""

    def __init__(self, models: Models, order: Order) -> None:
        super().__init__(models, order.settings, order)
        self.order = order

    def _write(self, task: Task, photo: Stereo) -> None:
        super()._write(task, photo)
        self.order.show([*photo])
