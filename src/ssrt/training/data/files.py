"""Finding the files that a run trains on."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from ssrt.datasets.discovery import EXPECTED, find_pictures, with_inputs
from ssrt.datasets.scenes import Scene
from ssrt.errors import SSRTError
from ssrt.training.recipe import Recipe
from ssrt.training.run import RECIPE

log = logging.getLogger(__name__)

HELD_OUT = ("test", "testing", "val", "validation")
"""Subfolders that are never trained on. Flickr1024 and KITTI come with their test sets in such folders."""


class Files(NamedTuple):
    """The stereo pairs and the single photographs that a run trains on."""

    scenes: list[Scene]
    singles: list[Path]


def find_training_files(folders: Sequence[Path], recipe: Recipe) -> Files:
    """Find the pairs and, if the recipe wants them, the single photographs."""

    def leave_out(folder: Path) -> bool:
        if held_out := folder.name.lower() in HELD_OUT:
            log.warning("skipped %s: its name says that it is not for training", folder)
        return held_out or (folder / RECIPE).exists()  # A run's folder holds plots, which are no photographs.

    files = Files([], [])
    for folder in folders:
        contents = find_pictures(folder, leave_out)
        singles = contents.singles if recipe.synthetic.share else []
        if not (contents.scenes or singles):
            hint = "; to train on single photographs, set synthetic.share" if contents.singles else ""
            raise SSRTError(next(iter(contents.unpaired), f"{folder}: no pairs; expected {EXPECTED}{hint}"))
        contents.log_skipped(singles_too=not singles)
        scenes = [with_inputs(scene, recipe.model.scale) for scene in contents.scenes]
        if given := sum(scene.inputs is not None for scene in scenes):
            log.info("%s: the inputs of %d scenes, in lr_x%d, are used", folder, given, recipe.model.scale)
        files.scenes.extend(scenes)
        files.singles.extend(singles)
    return files
