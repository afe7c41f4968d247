"""`ssrt upscale`."""

import os
import re
from dataclasses import fields
from enum import StrEnum
from fractions import Fraction
from pathlib import Path
from typing import Annotated, Any, cast, get_args

import typer

from ssrt import choices
from ssrt.cli import options
from ssrt.jobs.request import Request


def _seconds(text: str) -> Fraction:
    if not re.fullmatch(r"([0-9]{1,4}:){0,2}([0-9]{1,9}(\.[0-9]{0,9})?|\.[0-9]{1,9})", text):
        raise typer.BadParameter(f"{text!r} is no time; write seconds, or [hours:]minutes:seconds")
    return sum(
        (Fraction(part) * 60**power for power, part in enumerate(reversed(text.split(":")))), Fraction(0)
    )


def _size(text: str) -> tuple[int, int]:
    if not (found := re.fullmatch(r"([0-9]{1,6})[xX×]([0-9]{1,6})", text)):
        raise typer.BadParameter(f"{text!r} is no size; write a width and a height, such as 1920x1080")
    return int(found[1]), int(found[2])


def _converge(text: str) -> choices.Converge:
    if text in ("near", "middle"):
        return text  # type: ignore[return-value]
    if not re.fullmatch(r"[-+]?([0-9]+\.?[0-9]*|\.[0-9]+)%?", text):
        raise typer.BadParameter(f"{text!r} is neither near, middle nor a percentage")
    return float(text.removesuffix("%"))


def _option(panel: str, *names: str, **settings: Any) -> Any:
    return typer.Option(*names, rich_help_panel=panel, **settings)


_Screen = StrEnum("_Screen", {name: name for name in get_args(choices.Screen)})  # type: ignore[misc]
"""Typer takes no `Literal` in a repeated option."""

_RESULT = "The result"
_DEPTH = "3D"
_FILES = "Files"
_VIDEO = "Video"


def upscale(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            help="Stereo photos, videos and folders, or the left and the right view.", readable=False
        ),
    ],
    output: Annotated[
        Path,
        typer.Option("--output", "-o", help="A folder, or the name of one picture or video.", readable=False),
    ],
    screens: Annotated[
        list[_Screen] | None,
        _option(
            _RESULT,
            "--for",
            help="The screen to make it for, which sets the format, size and alignment. May be repeated.",
        ),
    ] = None,
    model: Annotated[
        str | None,
        _option(
            _RESULT,
            help=options.MODEL_HELP,
            show_default="photo if noisy or compressed; otherwise clean, or clean-small for long work",
        ),
    ] = None,
    scale: Annotated[
        float | None,
        _option(
            _RESULT,
            min=1,
            max=4,
            help="How many times larger. 1 keeps the size, and only removes noise.",
            show_default="4, or less to stay within 8192 pixels; or the weights' own",
        ),
    ] = None,
    size: Annotated[
        Any,
        _option(
            _RESULT, parser=_size, metavar="WxH", help="Fit each view inside this size, in place of a scale."
        ),
    ] = None,
    denoise: Annotated[
        float | None,
        _option(
            _RESULT,
            min=0,
            max=1,
            help="How much of the noise to remove; 0 keeps the grain.",
            show_default="1",
        ),
    ] = None,
    detail: Annotated[str | None, _option(_RESULT, metavar="FILE", help=options.DETAIL_HELP)] = None,
    detail_strength: Annotated[float, _option(_RESULT, min=0, max=1, help=options.STRENGTH_HELP)] = 1,
    align: Annotated[
        bool | None,
        _option(
            _DEPTH,
            help="Straighten the two views against each other, so that they are easy to look at.",
            show_default="on with --for, anaglyphs, wiggles, stereo cards and --pair consecutive",
        ),
    ] = None,
    converge: Annotated[
        Any,
        _option(
            _DEPTH,
            parser=_converge,
            metavar="near|middle|PERCENT",
            help="What appears at the distance of the screen: the nearest thing, the middle, or a disparity.",
            show_default="middle when aligning; near for spatial formats",
        ),
    ] = None,
    match_colour: Annotated[
        bool | None,
        _option(
            _DEPTH,
            help="Give both eyes the same brightness and colour.",
            show_default="on with --for, stereo cards and --pair consecutive, when the eyes clearly differ",
        ),
    ] = None,
    layout: Annotated[choices.LayoutName, _option(_FILES, help=options.LAYOUT_HELP)] = "auto",
    projection: Annotated[
        choices.ProjectionName,
        _option(_FILES, help="Whether it is flat, a panorama or a fisheye pair, if its file does not say."),
    ] = "auto",
    pair: Annotated[
        choices.Pairing,
        _option(
            _FILES,
            help="How single shots are paired: by left and right in their names, or each with the next.",
        ),
    ] = "names",
    swap: Annotated[bool, _option(_FILES, "--swap", help=options.SWAP_HELP)] = False,
    to: Annotated[choices.To, _option(_FILES, help="The output's format and layout.")] = "same",
    anaglyph: Annotated[
        choices.AnaglyphKind | None,
        _option(
            _FILES,
            help="How an anaglyph mixes the eyes' colours. Implies --to anaglyph.",
            show_default="dubois",
        ),
    ] = None,
    quality: Annotated[
        int | None,
        _option(
            _FILES,
            min=1,
            max=100,
            help="The quality of lossy output.",
            show_default="95 for JPEG, 75 for HEIC, 90 for video, 85 for wiggles",
        ),
    ] = None,
    baseline: Annotated[
        float | None,
        _option(
            _FILES,
            metavar="MM",
            help="The distance between the lenses, for a spatial photo or video.",
            show_default="the input's, or 65",
        ),
    ] = None,
    fov: Annotated[
        float | None,
        _option(
            _FILES,
            metavar="DEGREES",
            help="The horizontal field of view, for a spatial photo or video.",
            show_default="the input's, or 60",
        ),
    ] = None,
    strip_metadata: Annotated[
        bool,
        _option(
            _FILES, "--strip-metadata", help="Leave out position, owner, serial numbers, dates and captions."
        ),
    ] = False,
    dry_run: Annotated[
        bool, _option(_FILES, "--dry-run", help="Show what would be done, and do nothing.")
    ] = False,
    overwrite: Annotated[bool, _option(_FILES, "--overwrite", help=options.OVERWRITE_HELP)] = False,
    deinterlace: Annotated[
        bool | None,
        _option(
            _VIDEO,
            help="Join each pair of fields into one frame.",
            show_default="if the file's flag or its pixels say that it is interlaced",
        ),
    ] = None,
    codec: Annotated[choices.CodecName, _option(_VIDEO, help="The video codec.")] = "same",
    start: Annotated[
        Fraction | None,
        _option(_VIDEO, parser=_seconds, metavar="TIME", help="The time to begin at, such as 1:30."),
    ] = None,
    end: Annotated[
        Fraction | None, _option(_VIDEO, parser=_seconds, metavar="TIME", help="The time to end at.")
    ] = None,
    stereo_tag: Annotated[
        bool | None,
        _option(
            _VIDEO,
            help="Tag the layout for players. Some then show only one eye.",
            show_default="unless an untagged video keeps its layout",
        ),
    ] = None,
    ray: Annotated[
        str | None,
        _option(
            options.ADVANCED,
            metavar="ADDRESS",
            help="Run on a Ray cluster: an address, auto, or local for a new one.",
        ),
    ] = None,
    search: options.SearchText = "auto",
    engine: options.Engine = "auto",
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    threads: options.Threads = None,
    window: options.Window = None,
    layers: options.Layers = None,
) -> None:
    """Enlarge stereo photos and videos."""
    given: dict[str, Any] = locals() | {"search": options.parse_search(search), "screen": None}
    if end is not None and end <= (start or 0):
        raise typer.BadParameter("it must be later than --start", param_hint="--end")
    request = Request(**{each.name: given[each.name] for each in fields(Request)})
    wanted = [cast(choices.Screen, each.value) for each in screens or ()]
    # Idle threads of PyTorch and NumPy spin for milliseconds, on cores that the kernels and codecs need.
    os.environ.setdefault("GOMP_SPINCOUNT", "1000")
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "12")
    from ssrt.cli.batches import run_batch

    if not run_batch(inputs, output, request, wanted, dry_run=dry_run, address=ray):
        raise typer.Exit(1)
