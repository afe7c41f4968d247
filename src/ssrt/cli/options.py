"""The options that several commands share."""

from enum import StrEnum
from typing import TYPE_CHECKING, Annotated

import typer

if TYPE_CHECKING:
    from ssrt.upscaler import Search, Upscaler


class Engines(StrEnum):
    auto = "auto"
    torch = "torch"
    native = "native"
    triton = "triton"
    plain = "plain"


class Precisions(StrEnum):
    auto = "auto"
    fp32 = "fp32"
    bf16 = "bf16"


class Layouts(StrEnum):
    auto = "auto"
    sbs = "sbs"
    cross = "cross"
    over_under = "over-under"
    half_sbs = "half-sbs"
    half_over_under = "half-over-under"
    mono = "mono"


Layout = Annotated[
    Layouts, typer.Option(help="How one picture or video holds its views, if it does not say.")
]
MODEL_HELP = "A bundled name, bicubic, a .safetensors file, or the authors' .tar."
Model = Annotated[str | None, typer.Option(help=MODEL_HELP, show_default="clean")]
Scale = Annotated[
    int | None,
    typer.Option(min=2, max=4, help="How many times larger.", show_default="4, or the weights' own"),
]
Window = Annotated[
    int | None,
    typer.Option(help="The window of an authors' .tar, which does not record it.", show_default="16"),
]
SearchText = Annotated[
    str,
    typer.Option(
        "--search", metavar="N|auto", help="Match up to 2N rows above and below, or find out where."
    ),
]
Engine = Annotated[Engines, typer.Option(help="What runs the network.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")]
Precision = Annotated[
    Precisions, typer.Option(help="auto takes bf16 where the device has instructions for it.")
]
Threads = Annotated[
    int | None, typer.Option(min=1, max=1024, help="CPU threads.", show_default="one for each core")
]
Swap = Annotated[bool, typer.Option("--swap", help="Exchange the eyes.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def parse_search(text: str) -> "Search":
    """The value of `--search`."""
    if text == "auto":
        return "auto"
    if not text.isdecimal():
        raise typer.BadParameter(f"{text!r} is neither auto nor a whole number", param_hint="--search")
    return int(text)


def open_upscaler(
    model: str | None,
    scale: int | None,
    window: int | None,
    engine: Engines,
    device: str,
    precision: Precisions,
    threads: int | None,
) -> "Upscaler":
    """The upscaler that the options describe."""
    from ssrt.engines.hardware import use_threads
    from ssrt.upscaler import load
    from ssrt.weights import DEFAULT_MODEL

    use_threads(threads)
    model = DEFAULT_MODEL if model is None else model
    return load(
        model, scale=scale, window=window, engine=engine.value, device=device, precision=precision.value
    )
