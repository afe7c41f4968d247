"""`ssrt inspect`."""

from pathlib import Path
from typing import Annotated

import typer

from ssrt.cli import options
from ssrt.cli.display import printable, progress_bar, say
from ssrt.extras import need


def inspect(
    inputs: Annotated[
        list[Path], typer.Argument(help="Stereo files, or the left and the right view.", readable=False)
    ],
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder.")],
    model: options.Model = None,
    scale: options.Scale = None,
    layout: options.Layout = "auto",
    swap: options.Swap = False,
    search: options.SearchText = "auto",
    overwrite: options.Overwrite = False,
    device: options.Device = "auto",
    threads: options.Threads = None,
    window: options.Window = None,
    layers: options.Layers = None,
) -> None:
    """Draw what the network matched and attended to."""
    increment = options.parse_search(search)
    need("matplotlib", "train")
    from ssrt.diagnostics.inspection import inspect_files
    from ssrt.engines.hardware import use_threads
    from ssrt.jobs.request import Request
    from ssrt.weights.bundled import DEFAULT_MODEL
    from ssrt.weights.storage import load_weights

    use_threads(threads)
    request = Request(layout=layout, swap=swap, search=increment, overwrite=overwrite, device=device)
    network = load_weights(model or DEFAULT_MODEL, scale=scale, window=window)
    failed = False
    with progress_bar("Inspecting") as progress:
        for outcome in inspect_files(inputs, output, network, request, progress):
            if isinstance(outcome, Path):
                print(printable(str(outcome)), flush=True)
            else:
                failed = True
                say(f"ssrt: {outcome}")
    if failed:
        raise typer.Exit(1)
