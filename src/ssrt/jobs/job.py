"""From a request to a `Job`: the layout, size, alignment and output format of one photo or video."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path
from typing import Any

from ssrt.errors import Remedy, SSRTError
from ssrt.geometry.shots import AlignOptions
from ssrt.jobs.discovery import StereoInput
from ssrt.jobs.inference import infer, needs_pixels
from ssrt.jobs.presets import preset_for
from ssrt.jobs.request import Request
from ssrt.media import writing
from ssrt.media.forms import OutputFormat, format_for, holds, input_layout, names_the_eyes
from ssrt.media.layouts import MONO, SBS, Size
from ssrt.media.rig import Rig
from ssrt.media.source import Sources
from ssrt.media.video.clip import Clip
from ssrt.media.video.decoding import Span
from ssrt.media.video.encoder import is_deep
from ssrt.media.video.output import Output, plan_outputs
from ssrt.media.video.television import HIGHEST_RATE, needs_hevc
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
        facts = self.input.first.video
        step = math.ceil(facts.rate / HIGHEST_RATE) if facts and self.request.screen == "tv" else 1
        return Clip(self.input.files, self.request.swap, span, step)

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
    rig: Rig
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
    output = resolve_output(output_format, entry.paths, request, clip, sizing.stored_size(files[0].view_size))
    _check_size(files[0].view_size, sizing, output)
    resolved: dict[str, Any] = vars(entry) | {
        "input": replace(entry.input, files=files),
        "model": choose_model(files, request),
    }
    alignment = _align_options(files, request, output_format)
    wraps = bool(files[0].panorama and files[0].panorama.is_full_turn)
    return Job(
        **resolved,
        processing=Processing(sizing, alignment, request.denoise, request.search, wraps),
        output=output,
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
    preset = preset_for(request, files)
    to: str = preset.to if preset and request.to == "same" else request.to
    facts = files[0].video if files else None
    is_multiview = facts and facts.is_multiview and files[0].layout != MONO
    wants_other_codec = facts and request.codec not in ("same", "hevc")
    if wants_other_codec and request.to == "same" and (to == "spatial" or (to == "same" and is_multiview)):
        to = "sbs"  # Only HEVC holds a spatial video.
    if suffix and request.to == "same" and to in ("mpo", "spatial") and not holds(suffix, to):
        to = "half-sbs" if request.screen == "tv" else "sbs"
    chosen = format_for(files, to, suffix)
    fits_any_container = chosen.kind in ("packed", "anaglyph") and not chosen.marked
    if preset and not suffix and fits_any_container and request.codec not in ("prores", "ffv1"):
        return replace(chosen, suffix=preset.suffix)
    return chosen


def choose_sizing(files: Sources, request: Request, scale: float, output_format: OutputFormat) -> Sizing:
    """Size the result by `--size`, or else by `--scale`, or else by the screen of `--for`."""
    first = files[0]
    preset = preset_for(request, files)
    stretch = input_layout(files).stretch
    sizing = Sizing(scale, request.size, stretch, output_format.layout.stretch, float(first.pixel_aspect))
    if preset is None:
        return sizing
    # A television splits its whole frame in two, so its own bars would lie differently in the two eyes.
    sizing = replace(sizing, fills_box=bool(preset.frame) and output_format.layout.packed)
    if request.size or request.scale:
        return sizing
    panorama = first.panorama
    if panorama and not preset.frame and not first.video and min(panorama.coverage) < 0.99:
        # A player that goes by the name stretches the picture over the half or the whole sphere.
        sizing = replace(sizing, fills_box=True, coverage=panorama.coverage, bars_above=panorama.above)
    width, height = (
        side * times / part
        for side, times, part in zip(first.view_size, stretch, sizing.coverage, strict=True)
    )
    return replace(sizing, box=preset.box((width * sizing.pixel_aspect, height)))


def _align_options(files: Sources, request: Request, output_format: OutputFormat) -> AlignOptions:
    first = files[0]
    if input_layout(files) == MONO:
        return AlignOptions()
    is_hand_made = bool(first.card) or (len(files) == 2 and request.pair == "consecutive")
    is_finished = bool(request.screen) or is_hand_made
    options = AlignOptions(match_colour=bool(request.match_colour))
    if request.match_colour is None and is_finished:
        options = AlignOptions(match_colour="auto")
    if first.spherical:
        return options
    by_default = is_finished or output_format.kind in ("anaglyph", "wiggle")
    options = options._replace(
        align=by_default if request.align is None else request.align, converge=request.converge
    )
    if output_format.kind != "spatial":
        return options
    has_window = first.video.rig.adjustment is not None if first.video else first.container == "spatial"
    if request.converge is None and has_window and not request.swap and (first.video or not options.align):
        return options._replace(converge=0 if options.align else None)
    return options._replace(
        converge="near" if request.converge is None else request.converge, converges_by_tag=True
    )


def resolve_output(
    output_format: OutputFormat, paths: Sequence[Path], request: Request, clip: Clip | None, view: Size
) -> OutputSpec:
    """Work out the encoding of a video's `clip`, or of a photo, and refuse one that cannot be written."""
    output = OutputSpec(output_format, paths, request.quality, Rig(request.baseline, request.fov))
    if clip is None:
        writing.check_formats(output_format, paths)
        return output
    preset = preset_for(request, clip.sources)
    facts = clip.sources[0].video
    codec = request.codec
    if preset and facts and codec == "same" and output_format.suffix.lower() != ".webm":
        is_too_fast = needs_hevc(output_format.layout.stored_size(view), facts.rate / clip.step)
        codec = "hevc" if is_deep(facts) or is_too_fast else preset.codec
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
        keeping=Keeping(bool(preset), request.strip_metadata, is_for_tv=request.screen == "tv"),
        view=view,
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
