"""`ssrt eval`."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ssrt.choices import check_search
from ssrt.cli import options
from ssrt.cli.display import print_json, progress_bar, say
from ssrt.cli.tables import Style, print_scores
from ssrt.weights.bundled import DEFAULT_MODEL

if TYPE_CHECKING:
    from ssrt.evaluation.scoring import Report, SceneScores
    from ssrt.evaluation.workbench import Case
    from ssrt.upscaler.upscaler import Upscaler

_USUAL = ["pair PSNR", "pair SSIM", "left PSNR", "left SSIM"]
_FURTHER = {
    "consistency": "consistency",
    "lpips": "LPIPS",
    "disparity": "disparity",
    "agreement": "agreement",
}


def evaluate(
    datasets: Annotated[
        list[Path], typer.Argument(help="Folders of stereo pairs, laid out as they were downloaded.")
    ],
    model: Annotated[
        list[str] | None,
        typer.Option(help=f"{options.MODEL_HELP} Repeatable.", show_default="clean"),
    ] = None,
    results: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR",
            help="Score the pictures DIR/SCENE/hr0.png and hr1.png. Repeatable.",
        ),
    ] = None,
    scale: options.Scale = None,
    detail: options.Detail = None,
    detail_strength: options.DetailStrength = 1,
    search: Annotated[
        str,
        typer.Option(
            metavar="N[,N...]", help="Match up to 2N rows above and below, or auto. A list scores each."
        ),
    ] = "0",
    metrics: Annotated[
        str, typer.Option(metavar="NAME[,NAME...]", help=f"Further measures: {', '.join(_FURTHER)}.")
    ] = "",
    style: Annotated[Style, typer.Option("--format", help="How the table is written.")] = "text",
    as_json: options.Json = False,
    save: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write the results as --results reads them.")
    ] = None,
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
    """Score models, or other methods' pictures, on data sets, as the paper does."""
    asked = [options.parse_search(each.strip()) for each in search.split(",")]
    further = [name.strip().lower() for name in metrics.split(",") if name.strip()]
    if unknown := set(further) - {*_FURTHER, "psnr", "ssim"}:
        raise typer.BadParameter(f"{min(unknown)!r} is none of {', '.join(_FURTHER)}", param_hint="--metrics")
    models = [*dict.fromkeys(model or ([] if results else [DEFAULT_MODEL]))]
    if (save or sheet or detail) and not models:
        raise typer.BadParameter("--detail, --save and --sheet need a --model")
    for each in asked:
        check_search(each)
    from ssrt.evaluation.crops import CropSheet
    from ssrt.evaluation.workbench import Workbench

    def load(name: str) -> "Upscaler":
        own_window = window if len(models) == 1 or name.endswith(".tar") else None
        return options.open_upscaler(
            name, scale, own_window, engine, device, precision, threads, detail, detail_strength
        )

    crops = CropSheet(sheet, overwrite=overwrite) if sheet else None
    bench = Workbench(
        datasets, models, load, [*dict.fromkeys(asked)], results or (), scale, further, save, overwrite
    )
    with progress_bar("Scoring") as progress:
        reports = bench.run(progress, crops)
    if crops:
        crops.write()
    for reason in (
        skipped := dict.fromkeys(reason for report in reports.values() for reason in report.skipped)
    ):
        say(f"skipped {reason}")
    is_single = len({case[:2] for case in reports}) == 1
    if as_json:
        print_json(_as_json(reports, is_single=is_single, is_sweep=len(asked) > 1))
    else:
        (_print_one if is_single else _print_many)(reports, further, style)
    if skipped:
        raise typer.Exit(1)


def _as_json(reports: "dict[Case, Report]", *, is_single: bool, is_sweep: bool) -> dict[str, Any]:
    def measured(fields: list[tuple[str, Any]]) -> dict[str, Any]:
        return {
            name: value
            for name, value in fields
            if value is not None or name not in ("lpips", "disparity", "agreement")
        }

    scores = [
        {"search": case.search} | asdict(report, dict_factory=measured) for case, report in reports.items()
    ]
    if not is_single:
        return {"results": [case._asdict() | each for case, each in zip(reports, scores, strict=True)]}
    first = next(iter(reports))
    return (
        {"scale": first.scale, "precision": first.precision}
        | scores[0]
        | ({"sweep": scores} if is_sweep else {})
    )


def _cells(scores: "Report | SceneScores", further: list[str]) -> list[str]:
    pair = scores.pair
    left = scores.left
    values = {
        "consistency": (scores.consistency, 3),
        "lpips": (pair.lpips, 4),
        "disparity": (pair.disparity, 3),
        "agreement": (pair.agreement, 3),
    }
    usual = [
        (pair.psnr, 3),
        (pair.ssim, 4),
        (left.psnr if left else None, 3),
        (left.ssim if left else None, 4),
    ]
    return [
        "-" if value is None else f"{value:.{digits}f}"
        for value, digits in usual + [values[name] for name in further]
    ]


def _print_one(reports: "dict[Case, Report]", asked: list[str], style: Style) -> None:
    case, first = next(iter(reports.items()))
    further = [name for name in _FURTHER if name in (*asked, "consistency")]
    rows = [[f"n = {each.search}", *_cells(report, further)] for each, report in reports.items()]
    if len(reports) == 1:
        rows = [
            *([scene.name, *_cells(scene, further)] for scene in first.scenes),
            ["mean", *_cells(first, further)],
        ]
    title = f"{case.model} x{case.scale}, {case.precision}" if case.precision else case.model
    print_scores(style, [], [[title, *_USUAL, *map(_FURTHER.__getitem__, further)], *rows])


def _print_many(reports: "dict[Case, Report]", asked: list[str], style: Style) -> None:
    further = [name for name in _FURTHER if name in asked]
    rows = dict[str, list[str]]()
    scales, searches = ({getattr(case, name) for case in reports} - {None} for name in ("scale", "search"))
    for case, report in reports.items():
        name = f"{case.model} x{case.scale}" if len(scales) > 1 and case.scale else case.model
        if len(searches) > 1 and case.search is not None:
            name += f", n = {case.search}"
        rows.setdefault(name, [name]).extend(_cells(report, further))
    datasets = [*dict.fromkeys(case.dataset for case in reports)]
    measures = [*_USUAL, *map(_FURTHER.__getitem__, further)] * len(datasets)
    print_scores(
        style, datasets, [[f"x{scales.pop()}" if len(scales) == 1 else "model", *measures], *rows.values()]
    )
