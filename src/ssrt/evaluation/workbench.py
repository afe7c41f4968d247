"""Scoring several methods on several data sets."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import NamedTuple

from torch import Tensor

from ssrt.choices import Search
from ssrt.datasets.discovery import find_scenes
from ssrt.datasets.scenes import Scene
from ssrt.errors import SSRTError
from ssrt.evaluation.baselines import SingleView
from ssrt.evaluation.crops import CropSheet
from ssrt.evaluation.lpips import shared_network
from ssrt.evaluation.methods import Model, Results, find_results, result_paths
from ssrt.evaluation.scoring import Method, Report, evaluate
from ssrt.files import check_writable
from ssrt.progress import Progress, part
from ssrt.upscaler.sizing import Sizing
from ssrt.upscaler.upscaler import Upscaler
from ssrt.weights.bundled import DEFAULT_SCALE


class Case(NamedTuple):
    """One method on one data set. A folder of results has a name, and perhaps a scale."""

    model: str
    dataset: str
    scale: int | None
    precision: str | None
    search: Search | None
    parameters: int | None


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


def _parameters(upscaler: Upscaler | SingleView) -> int | None:
    """Count the network's parameters. With a detail model, that count would be only a part."""
    if isinstance(upscaler, SingleView):
        return upscaler.parameters
    network = upscaler.engine_for(Sizing(upscaler.scale)).model
    return None if upscaler.detail else sum(map(Tensor.numel, network.parameters() if network else ()))


@dataclass(frozen=True)
class Workbench:
    """A comparison.

    With several data sets, models or searches, `save` and `results` have a subfolder for each.
    """

    datasets: Sequence[Path]
    models: Sequence[str]
    load: Callable[[str], Upscaler | SingleView]
    searches: Sequence[Search]
    results: Sequence[Path] = ()
    scale: int | None = None
    metrics: Sequence[str] = ()
    save: Path | None = None
    overwrite: bool = False
    labels: Sequence[str] = ()
    """The names of the models and then of the results, in place of their paths."""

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
        labels = dict(zip(names, self.labels, strict=False))
        for name, upscaler in zip(names, map(self.load, self.models), strict=False):
            detail = isinstance(upscaler, Upscaler) and upscaler.detail
            label = labels.get(name, f"{name} + {detail}" if detail else name)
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
                        Case(label, title, upscaler.scale, upscaler.precision, search, _parameters(upscaler)),
                        Model(upscaler, search, folder, self.overwrite),
                        scenes,
                    )
        for name, folder in zip(names[len(self.models) :], self.results, strict=True):
            if not folder.is_dir():
                raise SSRTError(f"{folder}: no such folder")
            for title, dataset in sets.items():
                own = folder / title if len(sets) > 1 and (folder / title).is_dir() else folder
                scenes = find(dataset, self.scale or DEFAULT_SCALE)
                case = Case(labels.get(name, name), title, self.scale, None, None, None)
                yield case, Results(find_results(own, scenes), self.scale), scenes

    def _check_saving(self, folder: Path, scenes: list[Scene]) -> None:
        paths = [path for scene in scenes for path in result_paths(folder, scene)]
        if shared := {path.resolve() for path in paths} & {
            path.resolve() for scene in scenes for path in scene.truth
        }:
            raise SSRTError(f"{min(shared)}: a result would replace the truth")
        check_writable(paths, overwrite=self.overwrite)
