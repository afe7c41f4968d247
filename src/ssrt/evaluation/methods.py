"""What is scored: one of our models, or the pictures that any method has written."""

import re
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ssrt.choices import SCALES, Search
from ssrt.datasets.discovery import find_pictures
from ssrt.datasets.scenes import Scene, as_image, as_tensor, read_views
from ssrt.errors import SSRTError
from ssrt.evaluation.baselines import SingleView
from ssrt.files import write_atomically
from ssrt.media.encoding import PNG, encode
from ssrt.media.metadata import Metadata
from ssrt.media.pictures import Picture, read_picture, rgb_array
from ssrt.progress import Progress
from ssrt.upscaler.upscaler import Upscaler


class Attempt(NamedTuple):
    """A method's work on a scene, each (2 views, 3, height, width) in 0 to 1. The inputs may be unknown."""

    results: Tensor
    truth: Tensor
    inputs: Tensor | None = None


def result_paths(folder: Path, scene: Scene) -> list[Path]:
    """Return where a scene's results lie, left first."""
    return [folder / scene.name / f"hr{eye}.png" for eye in (0, 1)]


def _names_it_may_have(pair: Scene) -> list[str]:
    """List a pair's name, and then each beginning of it that ends before a separator, longest first."""
    ends = [found.start() for found in re.finditer(r"[-_. /]", pair.name)]
    return [pair.name[:end] for end in (None, *reversed(ends))]


def find_results(folder: Path, scenes: Sequence[Scene]) -> dict[str, list[tuple[Path, ...]]]:
    """Return the pairs in a folder that may be each scene's results, or else where `--save` would put them.

    A pair has the scene's name or, where that is unambiguous, the last part of that name. Whatever follows a
    view's name is ignored, as in `piano_L_SwinIR.png` and `piano/lr0_out.png`.
    """

    def last_part(scene: Scene) -> str:
        return scene.name.rpartition("/")[2]

    by_name, by_last_part = (defaultdict[str, list[tuple[Path, ...]]](list) for _ in range(2))
    names = {scene.name for scene in scenes}
    uses = Counter(map(last_part, scenes))
    for pair in find_pictures(folder).scenes:
        if name := next((each for each in _names_it_may_have(pair) if each in names), None):
            by_name[name].append(pair.truth)
        elif part := next(
            (each for each in (name.rpartition("/")[2] for name in _names_it_may_have(pair)) if each in uses),
            None,
        ):
            by_last_part[part].append(pair.truth)
    return {
        scene.name: by_name[scene.name]
        or by_last_part[last_part(scene)] * (uses[last_part(scene)] == 1)
        or [tuple(result_paths(folder, scene))]
        for scene in scenes
    }


@dataclass(frozen=True)
class Model:
    """A method that runs an upscaler, and may save the results in a folder."""

    upscaler: Upscaler | SingleView
    search: Search = 0
    save: Path | None = None
    overwrite: bool = False

    def __call__(self, scene: Scene, progress: Progress) -> Attempt:
        inputs, truth = scene.load(self.upscaler.scale)
        results = torch.stack(self.upscaler(inputs[0], inputs[1], self.search, progress=progress))
        if self.save:
            pictures = (encode(Picture(np.asarray(as_image(view)), Metadata()), PNG) for view in results)
            write_atomically(
                dict(zip(result_paths(self.save, scene), pictures, strict=True)), overwrite=self.overwrite
            )
        return Attempt(results, truth, inputs)


@dataclass(frozen=True)
class Results:
    """A method that reads its results from a folder.

    Each picture has the ground truth's size, trimmed to a multiple of `scale` or, without one, of any scale.
    """

    pairs: Mapping[str, list[tuple[Path, ...]]]
    """What `find_results` returned."""
    scale: int | None = None

    def __call__(self, scene: Scene, progress: Progress) -> Attempt:
        truth = as_tensor(read_views(scene.truth))
        scales = [self.scale] if self.scale else [1, *SCALES]
        sizes = [tuple(side - side % each for side in truth.shape[-2:]) for each in scales]
        paths, *others = self.pairs[scene.name]
        if others:
            raise SSRTError(f"{paths[0]} and {others[0][0]}: either may be the result for {scene.name}")
        found = read_views(paths) if len(paths) == 1 else [rgb_array(read_picture(path)) for path in paths]
        for path, view in zip(cycle(paths), found):
            if view.shape[:2] not in sizes:
                raise SSRTError(
                    f"{path}: it is {view.shape[1]}x{len(view)}, and should be {sizes[0][1]}x{sizes[0][0]}"
                )
            sizes = [view.shape[:2]]
        progress(1)
        return Attempt(as_tensor(found), truth[..., : sizes[0][0], : sizes[0][1]])
