"""What a request means for one photo or video: its form, its size and its corrections."""

from collections.abc import Callable
from dataclasses import dataclass, fields, replace
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import Any

from ssrt.errors import Remedy, SSRTError, naming
from ssrt.geometry.shots import Wishes
from ssrt.jobs import screens
from ssrt.jobs.looking import recognised
from ssrt.jobs.request import Request
from ssrt.media import writing
from ssrt.media.forms import Form, choose_form, names_the_eyes, read_layout
from ssrt.media.layouts import MONO, SBS, Size
from ssrt.media.source import Sources
from ssrt.media.video.clip import Clip
from ssrt.media.video.decoding import Span
from ssrt.media.video.encoder import is_deep
from ssrt.media.video.output import Output, plan_outputs
from ssrt.upscaler.framing import Framing

_NO_EFFECT_ON_THE_RESULT = ("overwrite", "engine", "device", "precision", "threads")
ONLY_FOR_VIDEO = ("start", "end", "codec", "stereo_tag")


@dataclass(frozen=True)
class Task:
    """It makes one or two files from one or two others. Its layout may be unclear until it is `settled`."""

    sources: Sources
    request: Request
    """Its `model` and `scale` are filled in."""
    settings: dict[str, Any]
    """These are all the choices that the result depends on, for its record."""
    suffix: str | None = None
    """The user named a file with this suffix."""
    paths: tuple[Path, ...] = ()
    done: tuple[Path, ...] = ()
    """These of `paths` are there already, and stay as they are."""
    spare_paths: tuple[tuple[Path, ...], ...] = ()
    """Longer names, in case another run takes one of `paths` first."""

    @property
    def missing(self) -> list[Path]:
        return [path for path in self.paths if path not in self.done]

    @property
    def preset(self) -> screens.Preset | None:
        return (
            self.request.screen
            and (screens.VIDEOS if self.sources[0].video else screens.PHOTOS)[self.request.screen]
        )

    @property
    def is_settled(self) -> bool:
        return self.sources[0].layout is not None

    @property
    def assumed_sources(self) -> Sources:
        """Names do not depend on the layout that pixels will show, so any stands in for it."""
        return self.sources if self.is_settled else (replace(self.sources[0], layout=SBS),)

    @property
    def form(self) -> Form:
        to, preset = self.request.to, self.preset
        form = choose_form(self.assumed_sources, preset.to if preset and to == "same" else to, self.suffix)
        takes_suffix = (
            form.kind in ("packed", "anaglyph")
            and not form.marked
            and self.request.codec in ("same", "h264", "hevc", "av1", "vp9")
        )
        if preset and not self.suffix and takes_suffix:
            return replace(form, suffix=".jpg" if preset.to == "spatial" else preset.suffix)
        return form

    @property
    def framing(self) -> Framing:
        first, stretch, preset = (
            self.assumed_sources[0],
            read_layout(self.assumed_sources).stretch,
            self.preset,
        )
        box = self.request.size
        if preset and not box and "scale" not in self.settings:
            width, height = first.view_size
            box = preset.box((width * stretch[0] * float(first.pixel_aspect), height * stretch[1]))
        fills = bool(preset and preset.frame and not first.spherical)
        return Framing(
            self.request.scale or 1, box, stretch, self.form.layout.stretch, float(first.pixel_aspect), fills
        )

    @property
    def wishes(self) -> Wishes:
        asked = self.request
        if read_layout(self.sources) == MONO:
            return Wishes()
        if self.sources[0].spherical:
            return Wishes(match_colour=asked.match_colour)
        by_default = bool(self.preset) or self.form.kind in ("anaglyph", "wiggle")
        return Wishes(by_default if asked.align is None else asked.align, asked.converge, asked.match_colour)

    @property
    def order_is_known(self) -> bool:
        return self.sources[0].order_is_known or self.request.swap

    @property
    def clip(self) -> Clip:
        start, end = (each and Fraction(str(each)) for each in (self.request.start, self.request.end))
        return Clip(
            self.sources, self.request.swap, Span(Fraction(start or 0), Fraction(end) if end else None)
        )

    def video_outputs(self) -> list[Output]:
        """Describe each of `paths`."""
        asked, preset, facts = self.request, self.preset, self.sources[0].video
        codec = asked.codec
        if preset and facts and codec == "same" and self.form.suffix.lower() != ".webm":
            codec = "hevc" if is_deep(facts) else preset.codec
        # A tag names the eyes, so an unknown order gets one only where a layout was asked for.
        is_tagged = asked.stereo_tag and (self.order_is_known or bool(preset) or asked.to != "same")
        square = bool(self.framing.box)
        return plan_outputs(
            self.clip,
            self.form,
            self.paths,
            codec,
            asked.quality,
            is_tagged=is_tagged,
            for_devices=bool(preset),
            square_pixels=square,
        )

    def work(self) -> int:
        """Count the input pixels, to which the time is in proportion."""
        width, height = self.assumed_sources[0].view_size
        return width * height * ((self.clip.expected_frames() or 1000) if self.sources[0].video else 1)


def make_task(
    sources: Sources, request: Request, model: str, identity: str | None, scale: float, suffix: str | None
) -> Task:
    """Make a task that has no paths yet. `identity` stands for the model if that is a file."""
    ignored = _NO_EFFECT_ON_THE_RESULT + (() if sources[0].video else ONLY_FOR_VIDEO)
    given = {each.name: getattr(request, each.name) for each in fields(request) if each.name not in ignored}
    given |= {"model": identity or model, "layout": "auto"}
    if not (request.screen or request.size):
        given["scale"] = scale
    settings = {name: _in_words(value) for name, value in given.items() if value != getattr(Request, name)}
    settings["layout"] = str(sources[0].layout or "auto")
    task = Task(sources, replace(request, model=model, scale=scale), settings, suffix)
    settings["to"] = str(task.form) if task.is_settled else request.to
    return task


def _in_words(value: object) -> str:
    return f"{float(value):.10g}" if type(value) in (int, float, Fraction) else str(value)  # type: ignore[arg-type]


def settled(task: Task) -> Task:
    """Find the layout if it is unclear, and refuse all that would otherwise fail after the work."""
    task = replace(task, sources=tuple(map(recognised, task.sources)))
    first = task.sources[0]
    first.require_layout()
    if not task.order_is_known and (
        names_the_eyes(task.sources, task.form) or task.wishes.converge == "near"
    ):
        problem = (
            f"it is {_LAYOUT_WORDS[first.require_layout().kind]}, but nothing says which eye comes first"
        )
        raise SSRTError(f"{first.path}: {problem}", Remedy.EYE_ORDER)
    if first.video:
        for output in task.video_outputs():
            _check_size(task, output.why_too_large)
    else:
        writing.check_formats(task.form, task.paths)
        _check_size(task, partial(writing.why_too_large, task.form, task.paths))
    return task


_LAYOUT_WORDS = {"sbs": "side by side", "over-under": "over-under"}


def _check_size(task: Task, limit: Callable[[Size], str | None]) -> None:
    view, framing = task.sources[0].view_size, task.framing
    if not (problem := limit(size := framing.stored_size(view))):
        return
    scales = (tenths / 10 for tenths in range(40, 9, -1))
    fitting = next(
        (each for each in scales if not limit(replace(framing, scale=each, box=None).stored_size(view))), None
    )
    problem += ", and the result would be {}x{}".format(*task.form.layout.stored_size(size))
    with naming(task.paths[0]):
        raise SSRTError(problem + (f"; a scale of {fitting:g} would fit" if fitting else ""), Remedy.SMALLER)
