"""`ssrt upscale`."""

import re
import sys
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import StrEnum
from fractions import Fraction
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, TextIO

import typer

from ssrt.cli import options
from ssrt.cli.display import printable, say, titled_bar
from ssrt.progress import Progress

if TYPE_CHECKING:
    from ssrt.jobs.batch import Plan
    from ssrt.jobs.models import Models


class Forms(StrEnum):
    same = "same"
    pair = "pair"
    sbs = "sbs"
    cross = "cross"
    over_under = "over-under"
    mpo = "mpo"
    jps = "jps"
    anaglyph = "anaglyph"
    wiggle = "wiggle"


class Codecs(StrEnum):
    same = "same"
    h264 = "h264"
    hevc = "hevc"
    vp9 = "vp9"
    av1 = "av1"
    prores = "prores"
    ffv1 = "ffv1"


def _seconds(text: str) -> Fraction:
    if not re.fullmatch(r"([0-9]{1,4}:){0,2}([0-9]{1,9}(\.[0-9]{0,9})?|\.[0-9]{1,9})", text):
        raise typer.BadParameter(f"{text!r} is no time; write seconds, or [hours:]minutes:seconds")
    return sum(
        (Fraction(part) * 60**power for power, part in enumerate(reversed(text.split(":")))), Fraction(0)
    )


@dataclass
class _Show:
    """See `Listener`."""

    progress: Progress
    status: Callable[[str], None]
    results: TextIO
    done: int = 0
    failures: int = 0

    def wrote(self, paths: Sequence[Path]) -> None:
        self.done += 1
        for path in paths:
            print(printable(str(path)), file=self.results, flush=True)

    def failed(self, message: str) -> None:
        self.failures += 1
        say(f"ssrt: {message}")


def upscale(
    inputs: Annotated[
        list[Path],
        typer.Argument(
            help="Stereo photos, videos and folders, or the left and the right view.", readable=False
        ),
    ],
    output: Annotated[
        Path, typer.Option("--output", "-o", help="A folder, or the name of one picture or video.")
    ],
    model: Annotated[
        str | None,
        typer.Option(help=options.MODEL_HELP, show_default="photo for lossy files, clean for others"),
    ] = None,
    scale: options.Scale = None,
    layout: options.Layout = options.Layouts.auto,
    swap: options.Swap = False,
    to: Annotated[Forms, typer.Option(help="What to write.")] = Forms.same,
    quality: Annotated[
        int | None,
        typer.Option(
            min=1, max=100, help="Of lossy output.", show_default="95 for JPEG, 75 for HEIC, 90 for video"
        ),
    ] = None,
    codec: Annotated[Codecs, typer.Option(help="For video.")] = Codecs.same,
    start: Annotated[
        Fraction | None,
        typer.Option(parser=_seconds, metavar="TIME", help="Begin a video here, such as 1:30."),
    ] = None,
    end: Annotated[
        Fraction | None, typer.Option(parser=_seconds, metavar="TIME", help="End a video here.")
    ] = None,
    dry_run: Annotated[
        bool, typer.Option("--dry-run", help="Show what would be done, and do nothing.")
    ] = False,
    overwrite: options.Overwrite = False,
    ray: Annotated[
        str | None,
        typer.Option(metavar="ADDRESS", help="Run on this Ray cluster, on auto, or on a new local one."),
    ] = None,
    search: options.SearchText = "auto",
    engine: options.Engine = options.Engines.auto,
    device: options.Device = "auto",
    precision: options.Precision = options.Precisions.auto,
    threads: options.Threads = None,
    window: options.Window = None,
) -> None:
    """Enlarge stereo photos and videos."""
    increment = options.parse_search(search)
    if end is not None and end <= (start or 0):
        raise typer.BadParameter("it must be later than --start", param_hint="--end")
    from ssrt.jobs.batch import Batch, make_plan
    from ssrt.jobs.models import Models
    from ssrt.jobs.settings import Settings
    from ssrt.media.video.decoding import Span

    settings = Settings(
        layout=layout.value,
        swap=swap,
        to=to.value,
        quality=quality,
        codec=codec.value,
        span=Span(start or Fraction(0), end),
        search=increment,
        overwrite=overwrite,
    )
    load = partial(options.open_upscaler, scale=scale, window=window, engine=engine, precision=precision)
    models = Models(model, partial(load, device=device if ray is None else "cpu", threads=threads))
    plan = make_plan(inputs, output, models.scale, settings)
    with titled_bar("Upscaling", shown=not dry_run) as bar:
        show = _Show(*bar, sys.stdout)
        for problem in plan.problems:
            show.failed(problem)
        if dry_run:
            _print_plan(plan, models)
        elif ray is not None:
            from ssrt.jobs.cluster import run_on_ray

            # A worker's folder is another, so a weights file needs its whole path.
            name = str(Path(model).absolute()) if model and Path(model).is_file() else model
            make_models = partial(Models, name, partial(load, device=device, threads=threads or 1))
            gpus = int(device.startswith("cuda"))
            run_on_ray(ray, plan.tasks, make_models, settings, show, cpus=threads or 1, gpus=gpus)
        else:
            Batch(models, settings, show).run(plan.tasks)
    if plan.is_batch:
        done = f"{len(plan.tasks)} to do" if dry_run else f"{show.done} upscaled"
        say(f"{done}, {len(plan.finished)} skipped as already done, {show.failures} failed")
    if show.failures:
        raise typer.Exit(1)


def _print_plan(plan: "Plan", models: "Models") -> None:
    for index, task in enumerate([*plan.tasks, *plan.finished]):
        files, first = " + ".join(str(source.path) for source in task.sources), task.sources[0]
        found = (
            "two files"
            if len(task.sources) == 2
            else first.layout
            if first.container in ("plain", "video")
            else first.container
        )
        what = (
            f"{found} to {task.form}, {models.name(task.sources)}"
            if index < len(plan.tasks)
            else "already done"
        )
        print(printable(f"{files} -> {' + '.join(map(str, task.paths))} ({what})"))
