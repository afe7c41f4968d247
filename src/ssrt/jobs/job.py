"""From a request to a `Job`: the layout, size, alignment and output format of one photo or video."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from ssrt.errors import Remedy, SSRTError
from ssrt.geometry.shots import AlignOptions
from ssrt.jobs.discovery import StereoInput
from ssrt.jobs.inference import infer, needs_pixels
from ssrt.jobs.request import Request
from ssrt.media import writing
from ssrt.media.forms import OutputFormat, format_for, input_layout, names_the_eyes
from ssrt.media.layouts import MONO, SBS, Size
from ssrt.media.source import Sources
from ssrt.media.video.clip import Clip
from ssrt.media.video.decoding import Span
from ssrt.media.video.encoder import is_deep
from ssrt.media.video.output import Output, plan_outputs
from ssrt.media.video.tracks import Keeping
from ssrt.upscaler.processing import Processing
from ssrt.upscaler.sizing import Sizing
from ssrt.weights.bundled import DEFAULT_MODEL, PHOTO_MODEL

_ORDER_REMEDIES = {
    ("sbs", False): Remedy.ORDER_SBS,
    ("sbs", True): Remedy.ORDER_HALF_SBS,
    ("over-under", False): Remedy.ORDER_OVER_UNDER,
    ("over-under", True): Remedy.ORDER_HALF_OVER_UNDER,
}


@dataclass(frozen=True, kw_only=True)
class PlanEntry:
    """One input, and the names of its outputs. The input's layout may still be unknown."""

    input: StereoInput
    request: Request
    model: str | None
    """None until the pixels have been examined."""
    scale: float
    record_settings: dict[str, str]
    """Every choice that the result depends on, as the output's record stores it."""
    destination: Path
    """What `-o` named: a folder, or the output file."""
    suffix: str | None = None
    """The suffix of `destination`, if that is a file."""
    paths: tuple[Path, ...] = ()
    existing: tuple[Path, ...] = ()
    """Those of `paths` that an earlier run finished."""

    @property
    def missing(self) -> list[Path]:
        return [path for path in self.paths if path not in self.existing]

    @property
    def clip(self) -> Clip:
        """The part of a video input that is asked for."""
        start, end = self.request.start, self.request.end
        span = Span(Fraction(str(start or 0)), Fraction(str(end)) if end else None)
        return Clip(self.input.files, self.request.swap, span)

    def work(self) -> int:
        """Estimate the number of input pixels, to which the time is proportional."""
        width, height = self.input.first.size
        frames = (self.clip.expected_frames() or 1000) if self.input.first.video else 1
        layout = self.input.first.layout
        return width * height * frames // (2 if layout is None or layout.packed else 1)


@dataclass(frozen=True)
class OutputSpec:
    """How the views are written: to one file, or to one for each eye."""

    format: OutputFormat
    paths: Sequence[Path]
    quality: int | None
    rig: writing.Rig
    videos: Sequence[Output] = ()
    """For a video, the encoding of each of `paths`."""

    def why_too_large(self, view: Size) -> str | None:
        """State the limit that views of this size exceed, if any."""
        if self.videos:
            return next(filter(None, (video.why_too_large(view) for video in self.videos)), None)
        return writing.why_too_large(self.format, self.paths, view)


@dataclass(frozen=True, kw_only=True)
class Job(PlanEntry):
    """A resolved entry: its input's layout is known, and nothing in its settings will be refused."""

    model: str
    processing: Processing
    output: OutputSpec


def choose_model(files: Sources, request: Request) -> str | None:
    """Return the model that is named or that suits the files, or None if only their pixels can tell."""
    if request.model:
        return request.model
    if request.denoise or any(file.lossy or file.shows_degradation for file in files):
        return PHOTO_MODEL
    return None if files[0].shows_degradation is None else DEFAULT_MODEL


def _questions(entry: PlanEntry) -> dict[str, bool]:
    """Tell what an entry needs to know from its pixels, as the keywords of `infer`."""
    request = entry.request
    files = tuple(replace(file, layout=file.layout or SBS) for file in entry.input.files)
    output_format = choose_format(files, request, entry.suffix)
    order_matters = request.converge == "near" or not (
        _keeps_layout(files, request, output_format) or output_format.kind == "wiggle"
    )
    is_file_for_file = len(files) == 2 and output_format.kind == "pair"
    return {"order": order_matters and not (request.swap or is_file_for_file), "degradation": not entry.model}


def resolves_without_decoding(entry: PlanEntry) -> bool:
    return not needs_pixels(entry.input.files, **_questions(entry))


def resolve(entry: PlanEntry) -> Job:
    """Infer what no header states, and refuse whatever would otherwise fail after the work."""
    if isinstance(entry, Job):
        return entry
    request = entry.request
    files = infer(entry.input.files, **_questions(entry))
    files[0].require_layout()
    output_format = choose_format(files, request, entry.suffix)
    refuse_weak_guesses(files, request, output_format)
    sizing = choose_sizing(files, request, entry.scale, output_format)
    clip = entry.clip._replace(sources=files) if files[0].video else None
    output = resolve_output(output_format, entry.paths, request, clip)
    _check_size(files[0].view_size, sizing, output)
    resolved: dict[str, Any] = vars(entry) | {
        "input": replace(entry.input, files=files),
        "model": choose_model(files, request),
    }
    alignment = _align_options(files, request, output_format)
    return Job(
        **resolved, processing=Processing(sizing, alignment, request.denoise, request.search), output=output
    )


def _keeps_layout(files: Sources, request: Request, output_format: OutputFormat) -> bool:
    """Tell whether the views go out as they came in, whichever eye and shape they have."""
    is_alike = output_format.kind == "packed" and output_format.layout == input_layout(files)
    return is_alike and request.to == "same" and not (request.screen or output_format.marked)


def refuse_weak_guesses(files: Sources, request: Request, output_format: OutputFormat) -> None:
    """Refuse an output that would be wrong if the views' unknown shape or order were not as assumed."""
    first = files[0]
    layout = input_layout(files)
    keeps_layout = _keeps_layout(files, request, output_format)
    if first.half_basis == "unknown" and (request.size or not keeps_layout):
        side, remedy = ("width", Remedy.WIDTH) if layout.kind == "sbs" else ("height", Remedy.HEIGHT)
        problem = f"neither its name nor its pixels tell whether its views have their full {side} or half"
        raise SSRTError(problem, remedy, first.path)
    is_tagged = (
        first.video and output_format.layout.packed and not keeps_layout and request.stereo_tag is not False
    )
    needs_order = (
        request.screen or is_tagged or request.converge == "near" or names_the_eyes(files, output_format)
    )
    if needs_order and first.order_basis == "unknown" and not request.swap:
        if len(files) == 2:
            problem = "it was given as the left view, but looks more like the right"
            raise SSRTError(problem, Remedy.ORDER_OF_FILES, first.path)
        problem = "neither its name nor its pixels tell which eye comes first"
        raise SSRTError(problem, _ORDER_REMEDIES[layout.kind, layout.half], first.path)


def is_eye_order_known(files: Sources, request: Request) -> bool:
    return request.swap or all(file.order_is_known for file in files)


def choose_format(files: Sources, request: Request, suffix: str | None) -> OutputFormat:
    """Choose by `--to`, by `--for` and by the suffix of an output file that the user named."""
    preset = request.preset_for(files)
    chosen = format_for(files, preset.to if preset and request.to == "same" else request.to, suffix)
    fits_any_container = chosen.kind in ("packed", "anaglyph") and not chosen.marked
    if (
        preset
        and not suffix
        and fits_any_container
        and request.codec in ("same", "h264", "hevc", "av1", "vp9")
    ):
        return replace(chosen, suffix=".jpg" if preset.to == "spatial" else preset.suffix)
    return chosen


def choose_sizing(files: Sources, request: Request, scale: float, output_format: OutputFormat) -> Sizing:
    """Size the result by `--size`, or else by `--scale`, or else by the screen of `--for`."""
    first = files[0]
    preset = request.preset_for(files)
    stretch = input_layout(files).stretch
    pixel_aspect = float(first.pixel_aspect)
    box = request.size
    if preset and not box and request.scale is None:
        width, height = first.view_size
        box = preset.box((width * stretch[0] * pixel_aspect, height * stretch[1]))
    fills_box = bool(preset and preset.frame and not first.spherical)
    return Sizing(scale, box, stretch, output_format.layout.stretch, pixel_aspect, fills_box)


def _align_options(files: Sources, request: Request, output_format: OutputFormat) -> AlignOptions:
    if input_layout(files) == MONO:
        return AlignOptions()
    if files[0].spherical:
        return AlignOptions(match_colour=request.match_colour)
    by_default = bool(request.screen) or output_format.kind in ("anaglyph", "wiggle")
    align = by_default if request.align is None else request.align
    return AlignOptions(align, request.converge, request.match_colour)


def resolve_output(
    output_format: OutputFormat, paths: Sequence[Path], request: Request, clip: Clip | None
) -> OutputSpec:
    """Work out the encoding of a video's `clip`, or of a photo, and refuse one that cannot be written."""
    output = OutputSpec(output_format, paths, request.quality, writing.Rig(request.baseline, request.fov))
    if clip is None:
        writing.check_formats(output_format, paths)
        return output
    preset = request.preset_for(clip.sources)
    facts = clip.sources[0].video
    codec = request.codec
    if preset and facts and codec == "same" and output_format.suffix.lower() != ".webm":
        codec = "hevc" if is_deep(facts) else preset.codec
    is_tagged = request.stereo_tag
    if is_tagged is None:
        is_tagged = (facts and facts.states_layout) or not _keeps_layout(clip.sources, request, output_format)
    videos = plan_outputs(
        clip,
        output_format,
        paths,
        codec,
        request.quality,
        is_tagged=bool(is_tagged),
        keeping=Keeping(for_devices=bool(preset), strips_metadata=request.strip_metadata),
        square_pixels=bool(request.size or (preset and request.scale is None)),
    )
    return replace(output, videos=videos)


def _check_size(view: Size, sizing: Sizing, output: OutputSpec) -> None:
    size = sizing.stored_size(view)
    if not (problem := output.why_too_large(size)):
        return
    problem += ", and the result would be {}x{}".format(*output.format.layout.stored_size(size))
    for tenths in range(40, 9, -1):
        if not output.why_too_large(replace(sizing, scale=tenths / 10, box=None).stored_size(view)):
            problem += f"; a scale of {tenths / 10:g} would fit"
            break
    raise SSRTError(problem, Remedy.SMALLER, output.paths[0])
