"""The options that several commands share."""

from typing import TYPE_CHECKING, Annotated

import typer

from ssrt import choices

if TYPE_CHECKING:
    from ssrt.upscaler.upscaler import Upscaler

ADVANCED = "Advanced"
LAYOUT_HELP = "How one picture or video holds its views, if it does not say."
DETAIL_HELP = "Add the invented detail of a 2D upscaler (.pth, .safetensors or .onnx) to both eyes."
STRENGTH_HELP = "How much of the --detail model's detail to use."
SWAP_HELP = "Exchange the eyes."
OVERWRITE_HELP = "Replace outputs that exist."

Layout = Annotated[choices.LayoutName, typer.Option(help=LAYOUT_HELP)]
MODEL_HELP = "natural, photo-large, photo, fast, clean, clean-small or bicubic; or a file of weights."
Model = Annotated[str | None, typer.Option(help=MODEL_HELP, show_default="clean")]
Detail = Annotated[
    str | None,
    typer.Option(metavar="FILE", help=DETAIL_HELP),
]
DetailStrength = Annotated[float, typer.Option(min=0, max=1, help=STRENGTH_HELP)]
Scale = Annotated[
    int | None,
    typer.Option(min=2, max=4, help="How many times larger.", show_default="4, or the weights' own"),
]
Window = Annotated[
    int | None,
    typer.Option(
        help="The attention window size, for a checkpoint of the paper's authors.",
        rich_help_panel=ADVANCED,
        show_default="16",
    ),
]


def _import_layers(path: str | None) -> None:
    if path is not None:
        from ssrt.model.variants import import_layers

        import_layers(path)


Layers = Annotated[
    str | None,
    typer.Option(
        metavar="FILE",
        help="Import this Python file, which runs its code, for weights with layers of your own.",
        rich_help_panel=ADVANCED,
        callback=_import_layers,
    ),
]
SearchText = Annotated[
    str,
    typer.Option(
        "--search",
        metavar="N|auto",
        help="How far to look for each detail in the other view: 2N rows up and down, or as needed.",
        rich_help_panel=ADVANCED,
    ),
]
Engine = Annotated[
    choices.EngineName, typer.Option(help="The kernels that run the network.", rich_help_panel=ADVANCED)
]
Device = Annotated[
    str, typer.Option(help="What to compute on: auto, cpu, cuda, cuda:N or mps.", rich_help_panel=ADVANCED)
]
Precision = Annotated[
    choices.Precision,
    typer.Option(help="The number format; auto is the device's fastest.", rich_help_panel=ADVANCED),
]
Threads = Annotated[
    int | None,
    typer.Option(
        min=1, max=1024, help="CPU threads.", rich_help_panel=ADVANCED, show_default="one for each core"
    ),
]
Swap = Annotated[bool, typer.Option("--swap", help=SWAP_HELP)]
Overwrite = Annotated[bool, typer.Option("--overwrite", help=OVERWRITE_HELP)]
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
