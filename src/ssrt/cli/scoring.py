"""`ssrt eval`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from ssrt.cli import options
from ssrt.cli.display import print_json, print_table, progress_bar, say
from ssrt.progress import part

if TYPE_CHECKING:
    from ssrt.evaluation.scoring import Report, SceneScores

Searches = Annotated[
    str,
    typer.Option(
        "--search",
        metavar="N[,N...]",
        help="Match up to 2N rows above and below, or auto. A list scores each.",
    ),
]


def evaluate(
    dataset: Annotated[Path, typer.Argument(help="A folder of stereo pairs, laid out as it was downloaded.")],
    model: options.Model = None,
    scale: options.Scale = None,
    search: Searches = "0",
    as_json: options.Json = False,
    sheet: Annotated[
        Path | None, typer.Option(help="Also write this picture, with a crop of each scene.")
    ] = None,
    overwrite: options.Overwrite = False,
    engine: options.Engine = "auto",
    device: options.Device = "auto",
    precision: options.Precision = "auto",
    threads: options.Threads = None,
    window: options.Window = None,
) -> None:
    """Score a model on a data set, as the paper does."""
    asked = [options.parse_search(each.strip()) for each in search.split(",")]
    from ssrt.choices import check_search
    from ssrt.datasets import discovery
    from ssrt.evaluation import scoring
    from ssrt.evaluation.crops import CropSheet

    searches = list(dict.fromkeys(asked))
    for each in searches:
        check_search(each)
    crops = CropSheet(sheet, overwrite=overwrite) if sheet else None
    upscaler = options.open_upscaler(model, scale, window, engine, device, precision, threads)
    scenes = discovery.find_scenes(dataset, upscaler.scale)
    with progress_bar("Scoring") as progress:
        reports = {
            each: scoring.evaluate(
                upscaler, scenes, each, part(progress, index, len(searches)), None if index else crops
            )
            for index, each in enumerate(searches)
        }
    if crops:
        crops.write()
    first = reports[searches[0]]
    for reason in first.skipped:
        say(f"skipped {reason}")
    if as_json:
        results = [{"search": each} | asdict(report) for each, report in reports.items()]
        sweep = {"sweep": results} if len(asked) > 1 else {}
        print_json({"scale": upscaler.scale, "precision": upscaler.precision} | results[0] | sweep)
    else:
        rows = [_row(f"n = {each}", report) for each, report in reports.items()]
        if len(asked) == 1:
            rows = [*(_row(scene.name, scene) for scene in first.scenes), _row("mean", first)]
        title = f"x{upscaler.scale}, {upscaler.precision}"
        print_table([[title, "pair PSNR", "pair SSIM", "left PSNR", "left SSIM", "consistency"], *rows])
    if first.skipped:
        raise typer.Exit(1)


def _row(name: str, scores: "Report | SceneScores") -> list[str]:
    row = [name]
    for score in (scores.pair, scores.left):
        row += [f"{score.psnr:.3f}", f"{score.ssim:.4f}"] if score else ["-", "-"]
    return [*row, "-" if scores.consistency is None else f"{scores.consistency:.3f}"]
