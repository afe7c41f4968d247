"""Finding the files that a run trains on."""

import logging
import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ssrt.datasets.discovery import EXPECTED, find_pictures, with_inputs
from ssrt.datasets.scenes import Scene
from ssrt.errors import SSRTError
from ssrt.media.encoding import FORMATS
from ssrt.training.recipe import Recipe
from ssrt.training.run import RECIPE

log = logging.getLogger(__name__)

HELD_OUT = ("test", "testing", "val", "validation")
"""Subfolders that are never trained on. Flickr1024 and KITTI come with their test sets in such folders."""
_FIRST_PAIRS = re.compile(r"(_[Ll]|[-_]left|\b(hr0|im0|im2|view1))\.\w+$|\b(image_0?2|colored_0)/")


class Files(NamedTuple):
    """The stereo pairs and the single photographs that a run trains on."""

    scenes: list[Scene]
    singles: list[Path]

    def as_first_released(self, recipe: Recipe) -> "Files":
        """Leave out what the first release did not take as pairs, so that its runs can be resumed."""
        kept = [
            each
            for each in self.scenes
            if len(each.truth) == 2 and _FIRST_PAIRS.search(each.truth[0].as_posix())
        ]
        loose = [
            path for each in self.scenes if each not in kept for path in each.truth if recipe.synthetic.share
        ]
        singles = [path for path in sorted(self.singles + loose) if path.suffix.lower() in (*FORMATS, ".ppm")]
        return Files([replace(each, inputs=None) for each in kept], singles)


def find_training_files(folders: Sequence[Path], recipe: Recipe) -> Files:
    """Find the pairs and, if the recipe wants them, the single photographs."""

    def leave_out(folder: Path) -> bool:
        if held_out := folder.name.lower() in HELD_OUT:
            log.warning("skipped %s: its name says that it is not for training", folder)
        return held_out or (folder / RECIPE).exists()  # A run's folder holds a plot, which is no photograph.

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
            fate = (
                "are used" if recipe.data.takes_given_inputs else "are left out, since `camera` makes its own"
            )
            log.info("%s: the inputs of %d scenes, in lr_x%d, %s", folder, given, recipe.model.scale, fate)
        files.scenes.extend(scenes if recipe.data.takes_given_inputs else contents.scenes)
        files.singles.extend(singles)
    return files
