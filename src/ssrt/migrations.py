"""Opening what earlier releases stored. Only data of an old version leads here."""

import json
import logging
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

from ssrt.errors import SSRTError
from ssrt.inputs.header import read_header
from ssrt.inputs.overrides import Overrides
from ssrt.inputs.recognise import recognise
from ssrt.inputs.stereo_input import StereoInput
from ssrt.jobs.job import Job, keeps_layout
from ssrt.media.encoding import FORMATS
from ssrt.media.layouts import Layout
from ssrt.media.metadata import reverses_columns
from ssrt.media.pictures import decode
from ssrt.media.stereo import origin_of, read_stereo
from ssrt.media.video.clip import Clip, facts_of
from ssrt.media.video.encoder import Encoding
from ssrt.media.video.output import Output
from ssrt.media.video.pieces import pieces_folder

if TYPE_CHECKING:
    from ssrt.training.data.files import Files
    from ssrt.training.recipe import Recipe

log = logging.getLogger(__name__)

RENAMED_MODELS = {"clean": "clean-small"}
"""Today's name for the weights that each name stood for in records 1 and 2, pieces 1 and checkpoints 1."""
MISREAD = "written by an older ssrt, which detected a different layout or used a different --for preset"

RETIRED_RECIPES = Path(__file__).with_name("retired_recipes.toml")

_NEW_FISHEYE_TAGS = re.compile(r"(?i)f180|eac360|mkx2[02]0|vrca220|rf52")
_FIRST_PAIRS = re.compile(r"(_[Ll]|[-_]left|\b(hr0|im0|im2|view1))\.\w+$|\b(image_0?2|colored_0)/")


def upgraded_layout_record(facts: Mapping[str, Any]) -> dict[str, Any]:
    """Read the layout in a record of version 1 or 2. Those may state an order that was only assumed."""
    settings = facts.get("settings")
    order = "stated" if isinstance(settings, dict) and "swap" in settings else "convention"
    is_unknown = facts.get("order_is_unknown")
    # Version 1 did not note a guessed width, but did guess it wherever it did not know the order.
    half_is_unknown = facts.get("half_is_unknown") or (is_unknown and facts["version"] == 1)
    return {
        "layout": facts.get("layout"),
        "order": "unknown" if is_unknown else order,
        "half_is_unknown": half_is_unknown,
    }


def _layouts_it_had(job: Job) -> list[Layout]:
    """List what an old release may have taken a packed input's layout for, with the same result as now."""
    found = job.input
    layouts = [found.layout]
    if (
        found.layout.packed and found.layout_evidence.basis != "user"
    ):  # Its settings held a guess of the width.
        layouts.append(replace(found.layout, half=not found.layout.half))
        if keeps_layout(found.files, job.request, job.output.format):
            layouts += [replace(each, right_first=not each.right_first) for each in layouts]
    return layouts


def _old_settings(job: Job) -> Iterator[dict[str, str]]:
    """Yield the ways in which records 1 and 2 spelt a job's settings, which held only what headers state."""
    found, form = job.input, job.output.format
    if len(found.files) == 1 and found.layout_evidence.basis != "user":
        yield job.settings | {"layout": "auto", "to": job.request.to}
    for layout in _layouts_it_had(job):
        is_copied = form.kind == "packed" and job.request.to == "same" and form.layout == found.layout
        stated = "mono" if len(found.files) == 2 else str(layout)
        yield job.settings | {
            "layout": stated,
            "to": str(layout) if is_copied and not job.request.screen else str(form),
        }


def _was_misread(job: Job, version: int) -> bool:
    """Tell whether an input is of a kind that the releases of a record's version read wrongly."""
    found, request, first = job.input, job.request, job.input.first
    is_kept = keeps_layout(found.files, request, job.output.format)
    is_file_for_file = len(found.files) == 2 and job.output.format.kind == "pair"
    order, projection = found.order_evidence, found.projection_evidence
    is_overruled = order.basis == "pixels" and order.against and order.against.kind == "stated"
    is_new_projection = (
        projection
        and not found.headers[0].source.panorama
        and (projection.basis != "name" or _NEW_FISHEYE_TAGS.search(found.path.stem))
    )
    is_finished = request.screen or request.align or job.output.format.kind in ("anaglyph", "wiggle")
    is_new_field_order = (
        first.video and first.video.interlaced != facts_of(found.headers[0].source).interlaced
    )
    if (
        (is_overruled and not (is_kept or is_file_for_file))
        or (is_new_projection and is_finished)
        or is_new_field_order
        or first.flat_view
    ):
        return True
    if version > 1:
        return False
    converts = request.to != "same" or request.screen
    is_other_order = order.basis == "pixels" and found.is_second_left and not is_file_for_file
    is_other_width = found.width_evidence.basis == "pixels" and found.layout.half != (
        1.7 < first.aspect < 1.9
    )
    is_other_frame = (
        found.layout.gap or first.card or (first.video and (any(first.video.crop) or first.video.jumps))
    )
    return bool(
        request.screen in ("tv", "vision-pro")
        or is_other_frame
        or (converts and (is_other_order or is_other_width))
    )


def _shows_a_misreading(job: Job, path: Path) -> bool:
    """Look at an old output for what its record cannot tell: exchanged eyes, a wrong shape or two colours."""
    found, form = job.input, job.output.format
    if found.first.container == "mpo" and form.kind != "mpo":
        return reverses_columns(origin_of(found.read_photo()).metadata[0].orientation)
    are_joined = len(found.files) == 2 and form.kind != "pair" and not found.first.video
    if are_joined and len({decode(each.path.read_bytes()).metadata.icc_profile for each in found.files}) == 2:
        return True
    is_guessed = "pixels" in (
        found.order_evidence.basis,
        found.width_evidence.basis,
        found.layout_evidence.basis,
    )
    if (
        not is_guessed
        or form.kind not in ("packed", "mpo", "spatial")
        or keeps_layout(found.files, job.request, form)
    ):
        return False
    old = recognise([read_header(path)], Overrides(is_degraded=False), checks_tags=True)
    if not isinstance(old, StereoInput):
        return False
    (width, height), (new_width, new_height) = (
        old.first.view_size,
        job.processing.sizing.stored_size(found.first.view_size),
    )
    is_other_shape = not 0.67 < width / height * new_height / new_width < 1.5
    return is_other_shape or (
        found.order_evidence.basis == "pixels" and old.order_evidence.against is not None
    )


def _decodes(path: Path) -> bool:
    """Look for damage in a file whose seal, of version 1, covers only samples."""
    damage: list[str] = []
    try:
        source = read_header(path).source
        if source.video:
            list(Clip((source,)).frames(damage, wanted=lambda _: False))
        else:
            read_stereo((source,))
    except SSRTError as error:
        return "animation" in error.problem
    return not damage


def upgraded_settings(
    job: Job, path: Path, facts: Mapping[str, Any], eye: int
) -> tuple[dict[str, str], int, str | None]:
    """Compare a record of version 1 or 2 with a job.

    Returns its settings as they are spelt today, the eye that it should state, and why it is outdated, if so.
    """
    settings = dict(facts["settings"])
    if RENAMED_MODELS.get(settings.get("model")) == job.model:  # type: ignore[arg-type]
        settings["model"] = job.model
    if any(
        (old["layout"], old["to"]) == (settings.get("layout"), settings.get("to"))
        for old in _old_settings(job)
    ):
        settings |= {name: job.settings[name] for name in ("layout", "to")}
    if job.request.anaglyph == "colour":  # There was no other kind.
        settings["anaglyph"] = "colour"
    if len(job.input.files) == 2 and job.input.first.path != job.input.path:  # Eyes were numbered as given.
        eye = 1 - eye
    if facts["version"] == 1 and not _decodes(path):
        return settings, eye, "changed since ssrt wrote it"
    with suppress(SSRTError):
        if _was_misread(job, facts["version"]) or _shows_a_misreading(job, path):
            return settings, eye, MISREAD
    return settings, eye, None


def earlier_pieces(
    job: Job, outputs: list[Output], record: Mapping[str, Any], weights_of: Callable[[str], str]
) -> tuple[str, Path, list[Output]] | None:
    """Find a video's pieces of version 1: their model, their folder, and the outputs as they were encoded.

    A folder's name is the digest of a key, so the keys' texts are spelt out here and must never change.
    """
    if _was_misread(job, 2):
        return None
    name = job.settings["model"]
    if not job.request.model:
        name = "photo" if job.request.denoise or job.input.is_degraded else "clean"
    name = {new: old for old, new in RENAMED_MODELS.items()}.get(name, name)
    model = RENAMED_MODELS.get(name, job.model if job.request.model else name)
    weights = weights_of(model)
    outputs = [replace(each, form=replace(each.form, anaglyph="colour")) for each in outputs]
    for key in _first_release_keys(job, outputs, weights):
        if (folder := pieces_folder(outputs[0].path, key, 1)).exists():
            # Pieces can be joined only if they were encoded alike.
            preset = "medium" if outputs[0].encoding.codec == "h264" else None
            return (
                model,
                folder,
                [replace(each, encoding=replace(each.encoding, preset=preset)) for each in outputs],
            )
    for key in _later_keys(job, outputs, record, name, weights):
        if (folder := pieces_folder(outputs[0].path, key, 1)).exists():
            return model, folder, outputs
    return None


def _later_keys(
    job: Job, outputs: list[Output], record: Mapping[str, Any], model: str, weights: str
) -> Iterator[str]:
    described = []
    for output in outputs:
        display, light = output.encoding.levels
        hdr = f"levels=Levels(display={display!r}, light={light!r})"
        described.append((output.eye, f"Encoding({_encoding_text(output.encoding)}, {hdr}, preset=None)"))
    layouts: list[dict[str, Any]] = [{}]
    if "layout" in record:
        is_kept = keeps_layout(job.input.files, job.request, job.output.format)
        names = map(str, _layouts_it_had(job)) if is_kept else [record["layout"]]
        layouts = [
            {"layout": name} | doubt for name, doubt in product(names, ({}, {"order_is_unknown": True}))
        ]
    endings = [["changed"]] if _was_misread(job, 1) else [[], ["changed"]]
    for layout, settings, ending in product(layouts, _old_settings(job), endings):
        stored = layout | {
            "inputs": record["inputs"],
            "contents": record["contents"],
            "settings": settings | {"model": model},
        }
        yield json.dumps([stored, weights, described, *ending])


def _encoding_text(encoding: Encoding, matrix: int | None = None) -> str:
    colours = encoding.colours
    return (
        f"muxer={encoding.muxer!r}, codec={encoding.codec!r}, quality={encoding.quality!r}, "
        f"pixel_format={encoding.pixel_format!r}, colours=Colours(matrix={matrix or colours.matrix!r}, "
        f"range={colours.range!r}, primaries={colours.primaries!r}, transfer={colours.transfer!r}), "
        f"rate={encoding.rate!r}"
    )


def _layout_text(layout: Layout) -> str:
    return (
        f"Layout(kind={layout.kind!r}, right_first={layout.right_first}, half={layout.half}, "
        f"aligned={layout.aligned})"
    )


def _first_release_keys(job: Job, outputs: list[Output], weights: str) -> Iterator[str]:
    """Yield the keys that the first release may have given this job, if it made the same frames."""
    videos = map(facts_of, job.input.files)
    if any(each.interlaced or each.orientation != 1 or len(each.streams) == 2 for each in videos):
        return
    has_later_options = any(
        name in job.settings for name in ("size", "denoise", "detail", "match_colour", "screen")
    )
    if _was_misread(job, 1) or job.processing.alignment.moves or has_later_options:
        return
    paths = [file.path for file in job.input.files]
    files = [(path.resolve(), path.stat().st_size, path.stat().st_mtime_ns) for path in paths]
    form = job.output.format
    start, end = job.clip.span
    layout = _layout_text(form.layout)
    form_text = f"Form(kind={form.kind!r}, suffix={form.suffix!r}, layout={layout}, marked={form.marked})"
    work = f"{weights} x{job.scale:g} {job.request.search}"
    for matrix in (None, 2):  # The first release left an unknown colour matrix unknown, which is 2.
        described = ", ".join(
            f"({_layout_text(each.source.layout)}, Encoding({_encoding_text(each.encoding, matrix)}), "
            f"{layout}, Span(start={start!r}, end={end!r}))"
            for each in outputs
        )
        yield f"({files!r}, {job.request.swap!r}, {form_text}, [{described}], {work!r})"


def retired_recipe(name: str) -> dict[str, Any] | None:
    """Return the settings of a recipe that was once bundled under this name."""
    return tomllib.loads(RETIRED_RECIPES.read_text("utf-8")).get(name)


def upgraded_recipe(values: Mapping[str, Any]) -> dict[str, Any]:
    """Spell the settings of recipe format 1 as format 2 does, and say where a run will learn otherwise."""
    recipe = {name: dict(each) if isinstance(each, Mapping) else each for name, each in values.items()}
    if recipe.get("version") == 1:
        recipe["version"] = 2
    tables = [recipe.setdefault(name, {}) for name in ("model", "data", "camera", "loss", "optimiser")]
    model, data, camera, loss, optimiser = tables
    # A value of the wrong type leaves the rest as it is, for the recipe's own checks to name.
    with suppress(TypeError, AttributeError):
        for old, key in (("deepen_to", "stages"), ("widen_to", "channels")):
            if (size := recipe.pop(old, None)) and recipe.get("weights"):
                model[key] = size
                recipe["model_changes"] = [*recipe.get("model_changes", ()), key]
        data.pop("uses", None)
        if shrunk := data.pop("shrunk_copy", 0):
            data["sizes"] = [1.0, shrunk]
        if data.get("degradation") == "camera":
            log.warning("the `camera` degradation is retired, and `sensor` takes its place")
            data["degradation"], camera["video"] = "sensor", 0.0
        loss.pop("perceptual_side", None)
        if loss.pop("adversarial", 0):
            log.warning("loss.adversarial is retired, and a new pixel_discriminator takes its place")
            loss |= {"pixel_discriminator": 0.25, "perceptual": loss.get("perceptual") or 0.15}
        if done := min(optimiser.pop("schedule_from", 0), 0.999):
            optimiser["hold"] = (optimiser.get("hold", 0) - done) / (1 - done)
    return recipe


def with_renamed_models(recipe: "Recipe") -> "Recipe":
    """Name the weights that a run with a checkpoint of version 1 began with, and was taught by."""
    weights, teacher = (
        name and RENAMED_MODELS.get(name, name) for name in (recipe.weights, recipe.loss.teacher)
    )
    return replace(recipe, weights=weights, loss=replace(recipe.loss, teacher=teacher))


def files_of_the_first_release(files: "Files", recipe: "Recipe") -> "Files":
    """Leave out what the first release did not take as pairs, so that its runs can be resumed."""
    kept = [
        each
        for each in files.scenes
        if len(each.truth) == 2 and _FIRST_PAIRS.search(each.truth[0].as_posix())
    ]
    loose = [
        path for each in files.scenes if each not in kept for path in each.truth if recipe.synthetic.share
    ]
    singles = [path for path in sorted(files.singles + loose) if path.suffix.lower() in (*FORMATS, ".ppm")]
    return files._replace(scenes=[replace(each, inputs=None) for each in kept], singles=singles)
