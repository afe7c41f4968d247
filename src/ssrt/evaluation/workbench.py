"""Scoring several methods on several data sets."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from ssrt.choices import Search
from ssrt.datasets.discovery import find_scenes
from ssrt.datasets.scenes import Scene
from ssrt.errors import SSRTError
from ssrt.evaluation.crops import CropSheet
from ssrt.evaluation.lpips import shared_network
from ssrt.evaluation.methods import Model, Results, result_paths
from ssrt.evaluation.scoring import Method, Report, evaluate
from ssrt.files import check_writable
from ssrt.progress import Progress, part
from ssrt.upscaler.upscaler import Upscaler
from ssrt.weights.bundled import DEFAULT_SCALE


class Case(NamedTuple):
    """One method on one data set. A folder of results has no precision or search, and may have no scale."""

    model: str
    dataset: str
    scale: int | None
    precision: str | None
    search: Search | None


def short_names(paths: Sequence[Path]) -> list[str]:
    """Name each path by as few of its last parts as tell it from the others."""
    whole = [path.resolve().parts[1:] for path in paths]
    names = []
    for parts in whole:
        lengths = (
            n for n in range(1, len(parts)) if Counter(each[-n:] for each in set(whole))[parts[-n:]] == 1
        )
        names.append("/".join(parts[-next(lengths, len(parts)) :]))
    return names


@dataclass(frozen=True)
class Workbench:
    """A comparison.

    With several data sets, models or searches, `save` and `results` have a subfolder for each.
    """

    datasets: Sequence[Path]
    models: Sequence[str]
    load: Callable[[str], Upscaler]
    searches: Sequence[Search]
    results: Sequence[Path] = ()
    scale: int | None = None
    metrics: Sequence[str] = ()
    save: Path | None = None
    overwrite: bool = False

    def run(self, progress: Progress, sheet: CropSheet | None = None) -> dict[Case, Report]:
        """Score every case, once all are known to be possible. The sheet shows the first."""
        cases = list(self._cases())
        if "lpips" in self.metrics:
            shared_network()
        return {
            case: evaluate(
                method, scenes, self.metrics, part(progress, index, len(cases)), None if index else sheet
            )
            for index, (case, method, scenes) in enumerate(cases)
        }

    def _cases(self) -> Iterator[tuple[Case, Method, list[Scene]]]:
        names = short_names([*map(Path, self.models), *self.results])
        find = cache(find_scenes)
        sets = dict(zip(short_names(self.datasets), self.datasets, strict=True))
        for name, upscaler in zip(names, map(self.load, self.models), strict=False):
            label = f"{name} + {upscaler.detail}" if upscaler.detail else name
            for search in self.searches:
                for title, dataset in sets.items():
                    scenes = find(dataset, upscaler.scale)
                    levels = {name: self.models, f"n{search}": self.searches, title: sets}
                    folder = self.save and self.save.joinpath(
                        *(level for level, choices in levels.items() if len(choices) > 1)
                    )
                    if folder:
                        self._check_saving(folder, scenes)
                    yield (
                        Case(label, title, upscaler.scale, upscaler.precision, search),
                        Model(upscaler, search, folder, self.overwrite),
                        scenes,
                    )
        for name, folder in zip(names[len(self.models) :], self.results, strict=True):
            if not folder.is_dir():
                raise SSRTError(f"{folder}: no such folder")
            for title, dataset in sets.items():
                own = folder / title if len(sets) > 1 and (folder / title).is_dir() else folder
                yield (
                    Case(name, title, self.scale, None, None),
                    Results(own, self.scale),
                    find(dataset, self.scale or DEFAULT_SCALE),
                )

    def _check_saving(self, folder: Path, scenes: list[Scene]) -> None:
        paths = [path for scene in scenes for path in result_paths(folder, scene)]
        if shared := {path.resolve() for path in paths} & {
            path.resolve() for scene in scenes for path in scene.truth
        }:
            raise SSRTError(f"{min(shared)}: a result would replace the truth")
        check_writable(paths, overwrite=self.overwrite)
