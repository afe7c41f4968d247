"""`ssrt bench`."""

from dataclasses import asdict
from enum import StrEnum
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ssrt import choices
from ssrt.cli import options
from ssrt.cli.display import print_json, print_table, progress_bar

if TYPE_CHECKING:
    from ssrt.evaluation.speed import Throughput, Timing
    from ssrt.training.speed import StepTiming


class Parts(StrEnum):
    upscaling = "upscaling"
    training = "training"


def bench(
    only: Annotated[Parts | None, typer.Option(help="Time only upscaling, or only training.")] = None,
    plain: Annotated[bool, typer.Option("--plain", help="Also upscale with the slow, plain model.")] = False,
    as_json: options.Json = False,
    engine: options.Engine = "auto",
    device: options.Device = "auto",
    precision: Annotated[
        choices.Precision, typer.Option(help="auto times each that the device has instructions for.")
    ] = "auto",
    threads: options.Threads = None,
) -> None:
    """Time upscaling and a training step at the paper's size, beside this machine's matrix-multiply rate."""
    from ssrt.engines.choice import device_for
    from ssrt.engines.hardware import use_threads
    from ssrt.evaluation.speed import PAPER, time_bundled, time_engines
    from ssrt.evaluation.timing import describe_machine
    from ssrt.training.speed import BATCH, GPU_BATCH, time_steps

    use_threads(threads)
    chosen = device_for(engine, device)
    batch = GPU_BATCH if chosen.type == "cuda" else BATCH
    pairs = []
    bundled = []
    steps = []
    if only != Parts.training:
        with progress_bar("Timing a pair") as progress:
            pairs = time_engines(PAPER, engine, chosen, precision, plain=plain, progress=progress)
            bundled = time_bundled(PAPER, engine, chosen, precision)
    if only != Parts.upscaling:
        with progress_bar("Timing a step") as progress:
            steps = time_steps(PAPER, batch, engine, chosen, precision, progress)
    machine = describe_machine(chosen)
    if as_json:
        parts: dict[str, list[Any]] = {"results": pairs, "bundled": bundled, "training": steps}
        print_json(machine | {name: list(map(asdict, part)) for name, part in parts.items()})
        return
    print("{device_name} ({device}), {threads} threads, torch {torch}".format_map(machine))
    if pairs:
        print(
            f"\nA {PAPER.side}x{PAPER.side} pair at x{PAPER.config.scale}, counted as {PAPER.gflop:g} GFLOP"
        )
        heading = ["engine", "precision", "seconds", "GFLOP/s", "matmul GFLOP/s", "share", "peak MB"]
        print_table([heading, *map(_pair_row, pairs)])
        _print_kernels([pair for pair in pairs if pair.kernel_seconds])
        print("\nThe bundled models, on a {1}x{0} pair".format(*PAPER.photo_size))
        print_table([["model", "engine", "precision", "input MP/s"], *map(_bundled_row, bundled)])
    if steps:
        print(f"\nA training step on {batch.batch} pairs of {batch.height}x{batch.width}")
        heading = [
            "checkpointing",
            "engine",
            "precision",
            "seconds",
            "matmul GFLOP/s",
            "in matmul GFLOP",
            "peak MB",
        ]
        print_table([heading, *map(_step_row, steps)])


def _whole(*values: float | None) -> list[str]:
    return ["-" if value is None else f"{value:.0f}" for value in values]


def _pair_row(pair: "Timing") -> list[str]:
    rates = [*_whole(pair.gflops, pair.matmul_gflops), f"{pair.share:.1%}"]
    return [pair.engine, pair.precision, f"{pair.seconds:.3f}", *rates, *_whole(pair.peak_memory_mb)]


def _print_kernels(pairs: list["Timing"]) -> None:
    if pairs:
        print("\nSeconds in each native kernel")
        names = pairs[0].kernel_seconds
        rows = [[name, *(f"{pair.kernel_seconds[name]:.3f}" for pair in pairs)] for name in names]
        print_table([["kernel", *(pair.precision for pair in pairs)], *rows])


def _bundled_row(each: "Throughput") -> list[str]:
    return [f"{each.model} x{each.scale}", each.engine, each.precision, f"{each.megapixels_per_second:.3f}"]


def _step_row(step: "StepTiming") -> list[str]:
    figures = _whole(step.matmul_gflops, step.matmul_gflop, step.peak_memory_mb)
    return [
        "on" if step.activation_checkpointing else "off",
        step.engine,
        step.precision,
        f"{step.seconds:.3f}",
        *figures,
    ]
