"""`ssrt demo`."""

from pathlib import Path
from typing import Annotated

import typer

from ssrt.cli import options
from ssrt.cli.display import printable, progress_bar


def demo(
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", help="A picture or a folder.", show_default="ssrt-demo.png"),
    ] = None,
    model: options.Model = None,
    scale: options.Scale = None,
    search: options.SearchText = "auto",
    overwrite: options.Overwrite = False,
    engine: options.Engine = "auto",
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    threads: options.Threads = None,
    window: options.Window = None,
) -> None:
    """Upscale the bundled example and write a before/after picture."""
    increment = options.parse_search(search)
    from ssrt.diagnostics.demo import run_demo

    upscaler = options.open_upscaler(model, scale, window, engine, device, precision, threads)
    with progress_bar(f"Upscaling x{upscaler.scale}") as progress:
        path = run_demo(upscaler, output, search=increment, overwrite=overwrite, progress=progress)
    print(printable(str(path)))
