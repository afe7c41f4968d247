"""`ssrt.read`, `ssrt.write` and `ssrt.upscale`."""

import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ssrt.errors import Remedy, SSRTError, naming
from ssrt.files import check_writable, publish, without_detours, write_atomically
from ssrt.jobs.listener import Listener
from ssrt.jobs.looking import recognised
from ssrt.jobs.models import Models
from ssrt.jobs.planning import make_plan
from ssrt.jobs.records import layout_facts
from ssrt.jobs.request import Request
from ssrt.jobs.run import announce, carry_out
from ssrt.jobs.video_writing import FrameWork, write_video
from ssrt.media import writing
from ssrt.media.forms import Form, choose_form, file_paths, names_the_eyes, read_layout
from ssrt.media.layouts import Layout, Pixels, as_pixels, reshaped, size_of
from ssrt.media.names import split_name
from ssrt.media.pictures import plain_mode
from ssrt.media.recognition import probe
from ssrt.media.source import Sources, pair_up
from ssrt.media.stereo import Change, Stereo, origin_of, read_stereo
from ssrt.media.video.clip import Clip, Frame
from ssrt.media.video.output import plan_outputs
from ssrt.progress import Progress, ignore
from ssrt.schema import from_mapping, require

__all__ = ["Stereo", "Video", "read", "upscale", "write"]

AnyPath = str | os.PathLike[str]


@dataclass(frozen=True)
class Video:
    """Iterating gives `left, right` for each frame, as (height, width, 3) of uint16."""

    _clip: Clip
    _changes: tuple[Change, ...] = ()

    def __iter__(self) -> Iterator[tuple[Pixels, Pixels]]:
        damage: list[str] = []
        yield from map(self._changed, self._clip.frames(damage))
        if damage:
            raise SSRTError("; ".join(damage))

    def map(self, change: Change) -> "Video":
        """Return the video in which each frame is `change(left, right)`.

        That is called as frames are needed.
        """
        require(callable(change), "change", change, "a function")
        return replace(self, _changes=(*self._changes, change))

    def _changed(self, frame: Frame) -> tuple[Pixels, Pixels]:
        left, right = np.ascontiguousarray(frame.left), np.ascontiguousarray(frame.right)
        for change in self._changes:
            left, right = change(left, right)
        return left, right


class _Mapping(FrameWork):
    def __init__(self, video: Video, was: Layout, becomes: Layout) -> None:
        self._video, self._layouts = video, (was, becomes)

    def change(self, frame: Frame) -> tuple[Pixels, Pixels]:
        return _stored(self._video._changed(frame), *self._layouts, deep=True)


def _as_path(value: object) -> Path:
    require(isinstance(value, str | os.PathLike) and "\0" not in str(value), "a path", value, "a file's name")
    return Path(value)  # type: ignore[arg-type]


def read(
    path: AnyPath, right: AnyPath | None = None, *, layout: str = "auto", swap: bool = False
) -> Stereo | Video:
    """Open a stereo photo or video, or the two files of one. `layout` and `swap` are as in `ssrt upscale`."""
    if right is None:
        source = recognised(probe(_as_path(path), layout))
        source.require_layout()
        sources: Sources = (replace(source, order_is_known=source.order_is_known or swap),)
    else:
        require(layout == "auto", "layout", layout, "left out for two files")
        sources = pair_up(probe(_as_path(path)), probe(_as_path(right)))
    return Video(Clip(sources, swap)) if sources[0].video else read_stereo(sources, swap=swap)


def write(
    path: AnyPath,
    stereo: Stereo | Video | tuple[Any, Any],
    *,
    to: str = "same",
    quality: int | None = None,
    codec: str = "same",
    overwrite: bool = False,
    baseline: float | None = None,
    fov: float | None = None,
    stereo_tag: bool = True,
) -> list[Path]:
    """Write what `read` gave, or two images or arrays, as the suffix and `to` say. Returns the files."""
    path = without_detours(_as_path(path))
    require(quality is None or quality in range(1, 101), "quality", quality, "a whole number from 1 to 100")
    Request(baseline=baseline, fov=fov)
    sources = (
        stereo._clip.sources
        if isinstance(stereo, Video)
        else origin_of(stereo).sources
        if isinstance(stereo, Stereo)
        else ()
    )
    with naming(path):
        form = choose_form(sources, to, split_name(path)[1])
    order_is_known, paths = all(source.order_is_known for source in sources), file_paths(path, form)
    if not order_is_known and names_the_eyes(sources, form):
        raise SSRTError(
            f"{sources[0].path}: nothing says which eye comes first; read it with layout= or swap="
        )
    if not overwrite and (existing := next(filter(os.path.lexists, paths), None)):
        raise SSRTError(f"{existing}: it exists already; pass overwrite=True to replace it")
    check_writable(paths, overwrite=overwrite)
    facts = layout_facts(form, order_is_known=order_is_known)
    if isinstance(stereo, Video):
        is_tagged = stereo_tag and (order_is_known or to != "same")
        for output in (
            outputs := plan_outputs(stereo._clip, form, paths, codec, quality, is_tagged=is_tagged)
        ):
            output.tell(sources[0].view_size)
        write_video(
            stereo._clip,
            outputs,
            _Mapping(stereo, read_layout(sources), form.layout),
            facts,
            partial(publish, paths=paths, overwrite=overwrite),
        )
    else:
        photo = _checked_photo(stereo, sources, form, paths)
        write_atomically(
            writing.encode_stereo(photo, form, paths, facts, quality, writing.Rig(baseline, fov)),
            overwrite=overwrite,
        )
    return paths


def _checked_photo(stereo: Any, sources: Sources, form: Form, paths: list[Path]) -> Stereo:
    left, right = _stored(stereo, read_layout(sources), form.layout, deep=False)
    photo = replace(stereo, left=left, right=right) if isinstance(stereo, Stereo) else Stereo(left, right)
    writing.check_formats(form, paths)
    if problem := writing.why_too_large(form, paths, size_of(left)):
        raise SSRTError(f"{paths[0]}: {problem}", Remedy.PNG)
    writing.check_content(photo, form, paths)
    return photo


def _stored(views: object, was: Layout, becomes: Layout, *, deep: bool) -> tuple[Pixels, Pixels]:
    both = list(views) if isinstance(views, Iterable) else []
    require(len(both) == 2, "a stereo picture", type(views).__name__, "a left and a right view")
    left, right = (
        as_pixels(np.asarray(plain_mode(view)) if isinstance(view, Image.Image) else view, deep=deep)
        for view in both
    )
    if size_of(left) != size_of(right):
        raise SSRTError(
            "left is {}x{} but right is {}x{}; crop them to one size".format(*size_of(left), *size_of(right))
        )
    return reshaped(left, was, becomes), reshaped(right, was, becomes)


class _Caller(Listener):
    def __init__(self, progress: Progress) -> None:
        super().__init__()
        self._progress = progress

    def progress(self, share: float) -> None:
        self._progress(share)


def upscale(
    inputs: AnyPath | Iterable[AnyPath], output: AnyPath, *, progress: Progress = ignore, **options: Any
) -> list[Path]:
    """Do what `ssrt upscale` does, with its options as keywords; `--for` is `screen`.

    Returns the results, those that were there already too. If inputs fail, the others are done and then an
    `SSRTError` names them all.
    """
    require(callable(progress), "progress", progress, "a function")
    many = isinstance(inputs, Iterable) and not isinstance(inputs, str)
    paths = [*map(_as_path, inputs if many else [inputs])]  # type: ignore[arg-type]
    request = from_mapping(
        Request,
        {
            name: os.fspath(value) if isinstance(value, os.PathLike) else value
            for name, value in options.items()
        },
    )
    models, listener = Models(request), _Caller(progress)
    announce(plan := make_plan(paths, _as_path(output), request, models), listener)
    carry_out(plan, request, models, listener)
    if listener.failures:
        raise (
            listener.failures[0]
            if len(listener.failures) == 1
            else SSRTError("\n".join(map(str, listener.failures)))
        )
    return sorted(
        chain(*listener.results, *(task.done for task in plan.tasks), *(task.paths for task in plan.finished))
    )
