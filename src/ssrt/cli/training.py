"""`ssrt train` and `ssrt study`."""

import math
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import asdict, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ssrt.cli import options
from ssrt.cli.display import print_json, print_table, printable, progress_bar

if TYPE_CHECKING:
    from ssrt.training.loop import Resources

Data = Annotated[list[Path], typer.Option(help="A folder of stereo pairs and photographs. Repeatable.")]
Steps = Annotated[int | None, typer.Option(min=1, help="Stretch the schedule to this many steps.")]
Minutes = Annotated[float | None, typer.Option(min=0.001, help="Stretch the schedule to this many minutes.")]
MicroBatch = Annotated[
    int | None, typer.Option(min=1, help="The most pairs in one pass. Lower it if memory runs out.")
]
Workers = Annotated[
    int | None,
    typer.Option(min=0, help="Threads that make batches ahead, up to 4.", show_default="1, or none on a CPU"),
]


def _changes(**given: Any) -> dict[str, Any]:
    """Return the options that were given, as settings of a recipe."""
    changes = {name: value for name, value in given.items() if value is not None}
    if {"steps", "minutes"} <= changes.keys():
        raise typer.BadParameter("give --steps or --minutes, not both")
    return changes


@contextmanager
def _resources(
    data: list[Path],
    val: Path | None,
    engine: str,
    device: str,
    precision: str,
    threads: int | None,
    workers: int | None,
) -> Iterator["Resources"]:
    from ssrt.engines.hardware import use_threads
    from ssrt.training.allocator import keep_freed_memory
    from ssrt.training.loop import Resources
    from ssrt.training.processes import join_processes

    use_threads(threads)
    keep_freed_memory()
    with join_processes(device) as processes:
        yield Resources(data, processes, val, precision, workers, engine)


def train(
    config: Annotated[
        str, typer.Argument(help="A TOML file, or a bundled recipe such as smoke, clean or paper-x4.")
    ],
    data: Data,
    output: Annotated[Path, typer.Option("--output", "-o", help="The run's folder.")],
    val: Annotated[Path | None, typer.Option(help="A data set to score each checkpoint on.")] = None,
    steps: Steps = None,
    minutes: Minutes = None,
    model: Annotated[
        str | None, typer.Option(help="Fine-tune these weights: a bundled name, .safetensors or .tar.")
    ] = None,
    scale: Annotated[int | None, typer.Option(min=2, max=4, help="In place of the recipe's scale.")] = None,
    seed: Annotated[int | None, typer.Option(min=0, help="In place of the recipe's seed.")] = None,
    micro_batch: MicroBatch = None,
    engine: options.Engine = "auto",
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    threads: options.Threads = None,
    workers: Workers = None,
    resident: Annotated[
        bool | None,
        typer.Option(help="Keep the decoded pictures on the GPU.", show_default="if they fit easily"),
    ] = None,
    stop_after: Annotated[
        float | None, typer.Option(min=0, help="Stop after so many minutes, with a checkpoint.")
    ] = None,
) -> None:
    """Train a model, alone or under torchrun. Repeating the command resumes the run."""
    network = {"scale": scale} if scale else None
    changes = _changes(
        steps=steps, minutes=minutes, weights=model, model=network, seed=seed, micro_batch=micro_batch
    )
    from ssrt.training import loop
    from ssrt.training.reading import read_recipe
    from ssrt.training.run import MODEL

    recipe = read_recipe(config, changes)
    with _resources(data, val, engine, device, precision, threads, workers) as resources:
        with progress_bar("Training", shown=resources.processes.leads) as progress:
            minutes = math.inf if stop_after is None else stop_after
            loop.train(recipe, output, replace(resources, resident=resident, stop_after=minutes), progress)
        if resources.processes.leads:
            print(printable(str(output / MODEL)))


def study(
    config: Annotated[str, typer.Argument(help="A TOML file, or a bundled study such as merges-small.")],
    data: Data,
    val: Annotated[Path, typer.Option(help="The data set to score the variants on.")],
    output: Annotated[Path, typer.Option("--output", "-o", help="A folder for the variants' runs.")],
    steps: Steps = None,
    minutes: Minutes = None,
    as_json: options.Json = False,
    micro_batch: MicroBatch = None,
    engine: options.Engine = "auto",
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    threads: options.Threads = None,
    workers: Workers = None,
) -> None:
    """Train variants of a recipe, each with the same budget, and compare them. Repeat it to resume."""
    changes = _changes(steps=steps, minutes=minutes, micro_batch=micro_batch)
    from ssrt.training.study import read_study, run_study

    variants = read_study(config, changes)
    with _resources(data, val, engine, device, precision, threads, workers) as resources:
        with progress_bar("Training", shown=resources.processes.leads) as progress:
            findings = run_study(variants, output, resources, progress)
        if not resources.processes.leads:
            return
    if as_json:
        print_json({"variants": [asdict(finding) for finding in findings]})
        return
    rows = [["variant", "parameters", "GFLOP", "seconds", "steps", "PSNR", "SSIM", "stereo gain"]]
    for each in findings:
        costs = [f"{each.parameters:,}", f"{each.gflop:.1f}", f"{each.seconds:.3f}", str(each.steps)]
        rows.append([each.name, *costs, f"{each.psnr:.3f}", f"{each.ssim:.4f}", f"{each.stereo_gain:.3f}"])
    print_table(rows)
