"""Arranging `ssrt eval`'s reports as a table that cannot mislead."""

from collections.abc import Callable, Mapping, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ssrt.cli.tables import Best, Table

if TYPE_CHECKING:
    from ssrt.evaluation.scoring import Report, SceneScores
    from ssrt.evaluation.workbench import Case


class Measure(NamedTuple):
    title: str
    read: "Callable[[Report | SceneScores], float | None]"
    digits: int
    best: Callable[[list[float]], float] = max

    def cell(self, scores: "Report | SceneScores") -> str:
        return BLANK if (value := self.read(scores)) is None else f"{value:.{self.digits}f}"


BLANK = "-"
USUAL = [
    Measure("pair PSNR", lambda scores: scores.pair.psnr, 3),
    Measure("pair SSIM", lambda scores: scores.pair.ssim, 4),
    Measure("left PSNR", lambda scores: scores.left.psnr if scores.left else None, 3),
    Measure("left SSIM", lambda scores: scores.left.ssim if scores.left else None, 4),
]
FURTHER = {
    "consistency": Measure("consistency", lambda scores: scores.consistency, 3),
    "lpips": Measure("LPIPS", lambda scores: scores.pair.lpips, 4, min),
    "disparity": Measure("disparity", lambda scores: scores.pair.disparity, 3, min),
    "agreement": Measure("agreement", lambda scores: scores.pair.agreement, 3),
}
FACTS = ["parameters", "precision", "search"]


def _measures(asked: Sequence[str]) -> list[Measure]:
    return [*USUAL, *(measure for name, measure in FURTHER.items() if name in asked)]


def _facts(case: "Case") -> list[str]:
    """A folder of results has none of these."""
    count = None if case.parameters is None else f"{case.parameters:,}"
    return [BLANK if each is None else str(each) for each in (count, case.precision, case.search)]


def _crop_note() -> str:
    from ssrt.evaluation.scoring import LEFT_MARGIN

    return f"Pair: both views, uncropped. Left: the left view without its first {LEFT_MARGIN} columns."


def _coverage(report: "Report") -> str:
    return f"{len(report.scenes)} of {len(report.scenes) + len(report.skipped)} scenes"


def table_of_scenes(case: "Case", report: "Report", asked: Sequence[str]) -> Table:
    """Tabulate one method on one data set, with a row for each scene."""
    measures = _measures([*asked, "consistency"])
    mean = f"mean of {_coverage(report)}" if report.skipped else "mean"
    named: list[tuple[str, Report | SceneScores]] = [(scene.name, scene) for scene in report.scenes]
    rows = [[name, *(each.cell(scores) for each in measures)] for name, scores in [*named, (mean, report)]]
    title = f"{case.model} x{case.scale}, {case.precision}" if case.precision else case.model
    facts = ["{} parameters, {}, search {}.".format(*_facts(case))] if case.precision else []
    return Table(title, [], [each.title for each in measures], [], rows, [*facts, _crop_note()])


def table_of_methods(reports: "Mapping[Case, Report]", asked: Sequence[str], *, is_sweep: bool) -> Table:
    """Tabulate a row for each method or, in a sweep of one, for each search.

    A method that lacks a scene which another has is left blank for that data set.
    """
    measures = _measures([*asked, *["consistency"] * is_sweep])
    scales, searches = ({getattr(case, name) for case in reports} - {None} for name in ("scale", "search"))

    def name_of(case: "Case") -> str:
        name = f"{case.model} x{case.scale}" if len(scales) > 1 and case.scale else case.model
        if len(searches) > 1 and case.search is not None:
            return f"n = {case.search}" if is_sweep else f"{name}, n = {case.search}"
        return name

    cells: dict[Case, list[str]] = {}
    notes = []
    datasets = [*dict.fromkeys(case.dataset for case in reports)]
    for dataset in datasets:
        column = {case: report for case, report in reports.items() if case.dataset == dataset}
        scenes = {scene.name for report in column.values() for scene in report.scenes}
        whole = {case: report for case, report in column.items() if len(report.scenes) == len(scenes)}
        if some := next((report for report in whole.values() if report.skipped), None):
            notes.append(f"{dataset}: {_coverage(some)} could be scored.")
        for case, report in column.items():
            if case in whole:
                cells[case] = [_compared(each, case, whole, by_scale=len(scales) > 1) for each in measures]
            else:
                cells[case] = [BLANK] * len(measures)
                notes.append(f"Blank: {name_of(case)} has only {_coverage(report)} of {dataset}.")

    rows: dict[Case, list[str]] = {}
    for case in reports:
        rows.setdefault(case._replace(dataset=""), []).extend(cells[case])
    first = next(iter(reports))
    title = f"x{min(scales)}" if len(scales) == 1 else "model"
    return Table(
        f"{first.model} {title}, {first.precision}" if is_sweep else title,
        [] if is_sweep else datasets,
        [each.title for each in measures],
        FACTS,
        [[name_of(case), *scores, *_facts(case)] for case, scores in rows.items()],
        [*notes, _crop_note()],
    )


def _compared(measure: Measure, case: "Case", column: "Mapping[Case, Report]", *, by_scale: bool) -> str:
    """Return a case's cell, marked if no other of its scale shows a better figure."""
    rivals = [measure.cell(column[each]) for each in column if each.scale == case.scale or not by_scale]
    figures = [float(cell) for cell in rivals if cell != BLANK]
    cell = measure.cell(column[case])
    return Best(cell) if cell != BLANK and len(figures) > 1 and float(cell) == measure.best(figures) else cell
