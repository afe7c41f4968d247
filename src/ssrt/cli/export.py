"""`ssrt export`."""

from pathlib import Path
from typing import Annotated

import typer

from ssrt.cli import options
from ssrt.cli.display import printable


def export(
    output: Annotated[Path, typer.Option("--output", "-o", help="An .onnx file, or a folder.")],
    model: options.Model = None,
    scale: options.Scale = None,
    search: Annotated[int, typer.Option(min=0, metavar="N", help="Match up to 2N rows above and below.")] = 0,
    overwrite: options.Overwrite = False,
    window: options.Window = None,
    layers: options.Layers = None,
) -> None:
    """Write a model as one ONNX file, for any height and width."""
    from ssrt.export.writing import export

    print(printable(str(export(model, scale, window, search, output, overwrite=overwrite))))
