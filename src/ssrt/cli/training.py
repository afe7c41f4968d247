"""`ssrt train`."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated

import typer

from ssrt.cli import options
from ssrt.cli.display import printable, progress_bar


def train(
    config: Annotated[str, typer.Argument(help="A bundled recipe's name, or a TOML file.")],
    data: Annotated[Path, typer.Option(help="A folder of _L/_R pairs and single photographs.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="The run's folder.")],
    val: Annotated[Path | None, typer.Option(help="A data set to score each checkpoint on.")] = None,
    steps: Annotated[int | None, typer.Option(min=1, help="Stretch the schedule to this many steps.")] = None,
    device: options.Device = "auto",
    precision: options.Precision = options.Precisions.auto,
    threads: options.Threads = None,
) -> None:
    """Train a model. Repeating the command resumes the run."""
    from ssrt.engines.hardware import use_threads
    from ssrt.training import loop
    from ssrt.training.recipe import read_recipe

    use_threads(threads)
    recipe = read_recipe(config)
    recipe = replace(recipe, steps=steps or recipe.steps)
    with progress_bar("Training") as progress:
        weights = loop.train(
            recipe, data, output, validation=val, device=device, precision=precision.value, progress=progress
        )
    print(printable(str(weights)))
