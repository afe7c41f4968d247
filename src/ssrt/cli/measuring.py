"""`ssrt eval`, `ssrt bench` and `ssrt info`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ssrt.cli import options
from ssrt.cli.display import print_json, print_table, progress_bar

if TYPE_CHECKING:
    from ssrt.evaluation.scoring import Score


def evaluate(
    dataset: Annotated[
        Path, typer.Argument(help="A folder of hr/SCENE/hr0.png and hr1.png, or of _L/_R pairs.")
    ],
    model: options.Model = None,
    scale: options.Scale = None,
    search: options.SearchText = "0",
    as_json: options.Json = False,
    engine: options.Engine = options.Engines.auto,
    device: options.Device = "auto",
    precision: options.Precision = options.Precisions.auto,
    threads: options.Threads = None,
    window: options.Window = None,
) -> None:
    """Score a model on a data set, as the paper does."""
    increment = options.parse_search(search)
    from ssrt.evaluation import datasets, scoring

    upscaler = options.open_upscaler(model, scale, window, engine, device, precision, threads)
    scenes = datasets.find_scenes(dataset, upscaler.scale)
    with progress_bar("Scoring") as progress:
        report = scoring.evaluate(upscaler, scenes, increment, progress)
    if as_json:
        print_json(
            {"scale": upscaler.scale, "search": increment, "precision": upscaler.precision} | asdict(report)
        )
        return
    rows = [[scene.name, *_cells(scene.pair), *_cells(scene.left)] for scene in report.scenes]
    heading = [f"x{upscaler.scale}, {upscaler.precision}", "pair PSNR", "pair SSIM", "left PSNR", "left SSIM"]
    print_table([heading, *rows, ["mean", *_cells(report.pair), *_cells(report.left)]])


def _cells(score: "Score | None") -> list[str]:
    return [f"{score.psnr:.3f}", f"{score.ssim:.4f}"] if score else ["-", "-"]


def bench(
    plain: Annotated[bool, typer.Option("--plain", help="Also time the plain model, which is slow.")] = False,
    as_json: options.Json = False,
    engine: options.Engine = options.Engines.auto,
    device: options.Device = "auto",
    precision: Annotated[
        options.Precisions, typer.Option(help="auto times each that the device has instructions for.")
    ] = options.Precisions.auto,
    threads: options.Threads = None,
) -> None:
    """Time a 256x256 pair at the paper's size, beside this machine's matrix-multiply rate."""
    from ssrt.engines.hardware import use_threads
    from ssrt.evaluation.speed import PAPER, benchmark

    use_threads(threads)
    with progress_bar("Timing") as progress:
        report = benchmark(PAPER, engine.value, device, precision.value, plain=plain, progress=progress)
    if as_json:
        print_json(asdict(report))
        return
    print(f"{report.device_name} ({report.device}), {report.threads} threads, torch {report.torch}")
    print(f"A {PAPER.side}x{PAPER.side} pair at x{PAPER.config.scale}, counted as {PAPER.gflop:g} GFLOP\n")
    rows = [["engine", "precision", "seconds", "GFLOP/s", "matmul GFLOP/s", "share", "peak MB"]]
    for each in report.results:
        rates = [
            f"{each.seconds:.2f}",
            f"{each.gflops:.0f}",
            f"{each.matmul_gflops:.0f}",
            f"{each.share:.1%}",
        ]
        memory = "-" if each.peak_memory_mb is None else f"{each.peak_memory_mb:.0f}"
        rows.append([each.engine, each.precision, *rates, memory])
    print_table(rows)


def info(
    file: Annotated[Path | None, typer.Argument(help="A picture or a weights file.", readable=False)] = None,
    as_json: options.Json = False,
    window: options.Window = None,
) -> None:
    """Tell what a file holds or, without one, the models, engines and devices here."""
    from ssrt.jobs.info import describe_file, describe_installation

    facts = describe_installation() if file is None else describe_file(file, window)
    if as_json:
        print_json(facts)
        return
    for name, value in facts.items():
        if isinstance(value, list):
            print(f"{name}:", *(_in_words(item) for item in value), sep="\n  ")
        else:
            print(f"{name}: {_in_words(value)}")


def _in_words(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(
            item if name == "name" else f"{name} {_in_words(item)}" for name, item in value.items()
        )
    return " ".join(map(str, value)) if isinstance(value, list) else str(value)
