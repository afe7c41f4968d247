"""The options that several commands share."""

from typing import TYPE_CHECKING, Annotated

import typer

from ssrt import choices

if TYPE_CHECKING:
    from ssrt.upscaler.upscaler import Upscaler

Layout = Annotated[
    choices.LayoutName, typer.Option(help="How one picture or video holds its views, if it does not say.")
]
MODEL_HELP = "A bundled name, bicubic, a .safetensors file, or the authors' .tar."
Model = Annotated[str | None, typer.Option(help=MODEL_HELP, show_default="clean")]
Detail = Annotated[
    str | None,
    typer.Option(
        metavar="FILE", help="Give both eyes the fine detail of this upscaler: .pth, .safetensors or .onnx."
    ),
]
DetailStrength = Annotated[float, typer.Option(min=0, max=1, help="How much of that detail to take.")]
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
        "--search",
        metavar="N|auto",
        help="Look for matches up to 2N rows above and below, or estimate where they lie.",
    ),
]
Engine = Annotated[choices.EngineName, typer.Option(help="The kernels that run the network.")]
Device = Annotated[str, typer.Option(help="auto, cpu, cuda, cuda:N or mps.")]
Precision = Annotated[
    choices.Precision, typer.Option(help="The number format; auto is the device's fastest.")
]
Threads = Annotated[
    int | None, typer.Option(min=1, max=1024, help="CPU threads.", show_default="one for each core")
]
Swap = Annotated[bool, typer.Option("--swap", help="Exchange the eyes.")]
Overwrite = Annotated[bool, typer.Option("--overwrite", help="Replace outputs that exist.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON object.")]


def parse_search(text: str) -> choices.Search:
    if text == "auto":
        return "auto"
    if not text.isdecimal():
        raise typer.BadParameter(f"{text!r} is neither auto nor a whole number", param_hint="--search")
    return int(text)


def open_upscaler(
    model: str | None,
    scale: int | None,
    window: int | None,
    engine: str,
    device: str,
    precision: str,
    threads: int | None,
    detail: str | None = None,
    detail_strength: float = 1,
) -> "Upscaler":
    from ssrt.engines.hardware import use_threads
    from ssrt.upscaler.upscaler import load
    from ssrt.weights.bundled import DEFAULT_MODEL

    use_threads(threads)
    model = DEFAULT_MODEL if model is None else model
    return load(
        model,
        scale=scale,
        window=window,
        engine=engine,
        device=device,
        precision=precision,
        detail=detail,
        detail_strength=detail_strength,
    )
