"""`ssrt eval`."""

from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from ssrt.choices import check_search
from ssrt.cli import options
from ssrt.cli.display import print_json, progress_bar, say
from ssrt.cli.score_tables import FURTHER, table_of_methods, table_of_scenes
from ssrt.cli.tables import Style, print_scores
from ssrt.weights.bundled import DEFAULT_MODEL

if TYPE_CHECKING:
    from ssrt.evaluation.scoring import Report
    from ssrt.evaluation.workbench import Case
    from ssrt.upscaler.upscaler import Upscaler


def evaluate(
    datasets: Annotated[
        list[Path], typer.Argument(help="Folders of stereo pairs, laid out as they were downloaded.")
    ],
    model: Annotated[
        list[str] | None,
        typer.Option(
            help=f"{options.MODEL_HELP} Or a single-view model, as for --detail. Repeatable.",
            show_default="clean",
        ),
    ] = None,
    results: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="DIR",
            help="Score another method's pictures, laid out like any data set. Repeatable.",
        ),
    ] = None,
    label: Annotated[
        list[str] | None,
        typer.Option(help="A row's name: one for each --model, and then one for each --results."),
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
        str, typer.Option(metavar="NAME[,NAME...]", help=f"Further measures: {', '.join(FURTHER)}.")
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
    layers: options.Layers = None,
) -> None:
    """Score models, or other methods' pictures, on data sets, as the paper does."""
    asked = [options.parse_search(each.strip()) for each in search.split(",")]
    further = [name.strip().lower() for name in metrics.split(",") if name.strip()]
    if unknown := set(further) - {*FURTHER, "psnr", "ssim"}:
        raise typer.BadParameter(f"{min(unknown)!r} is none of {', '.join(FURTHER)}", param_hint="--metrics")
    models = [*dict.fromkeys(model or ([] if results else [DEFAULT_MODEL]))]
    if (save or sheet or detail) and not models:
        raise typer.BadParameter("--detail, --save and --sheet need a --model")
    methods = len(models) + len(results or ())
    if label and not len(set(label)) == len(label) == methods:
        raise typer.BadParameter(f"give {methods} different names, one for each row", param_hint="--label")
    for each in asked:
        check_search(each)
    from ssrt.engines.hardware import use_threads
    from ssrt.evaluation.baselines import SingleView, stereo_or_single_view
    from ssrt.evaluation.crops import CropSheet
    from ssrt.evaluation.workbench import Workbench

    def load(name: str) -> "Upscaler | SingleView":
        own_window = window if len(models) == 1 or name.endswith(".tar") else None
        settings = scale, own_window, engine, device, precision, threads, detail, detail_strength
        return stereo_or_single_view(
            name,
            partial(options.open_upscaler, name, *settings),
            partial(SingleView, name, scale, device, precision),
        )

    use_threads(threads)
    crops = CropSheet(sheet, overwrite=overwrite) if sheet else None
    searches = [*dict.fromkeys(asked)]
    bench = Workbench(
        datasets, models, load, searches, results or (), scale, further, save, overwrite, label or ()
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
    elif len(reports) == 1:
        print_scores(style, table_of_scenes(*next(iter(reports.items())), further))
    else:
        print_scores(style, table_of_methods(reports, further, is_sweep=is_single))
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
        {"scale": first.scale, "precision": first.precision, "parameters": first.parameters}
        | scores[0]
        | ({"sweep": scores} if is_sweep else {})
    )
