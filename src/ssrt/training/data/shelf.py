"""The training pictures, decoded once into a file, so that memory does not grow with the data set."""

import logging
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np

from ssrt.datasets.discovery import EXPECTED, find_pictures
from ssrt.datasets.downscale import Picture, downscale, trim
from ssrt.datasets.drawings import draw
from ssrt.datasets.scenes import read_views
from ssrt.errors import SSRTError, naming
from ssrt.media.pictures import read_picture, rgb_array
from ssrt.training.draws import Purpose, draws
from ssrt.training.recipe import Recipe
from ssrt.training.run import RECIPE

log = logging.getLogger(__name__)

HELD_OUT = ("test", "testing", "val", "validation")
"""Flickr1024 and KITTI come with their test sets in subfolders."""


@dataclass(frozen=True)
class Stored:
    """One picture on the shelf."""

    file: Path
    offset: int
    height: int
    width: int

    def rows(self, first: int, count: int) -> Picture:
        """Read `count` rows."""
        row_bytes = 3 * self.width
        values = np.fromfile(self.file, np.uint8, count * row_bytes, offset=self.offset + first * row_bytes)
        return values.reshape(count, self.width, 3)


@dataclass
class Shelf:
    """The usable pictures."""

    pairs: list[tuple[Stored, ...]] = field(default_factory=list)
    singles: list[Stored] = field(default_factory=list)
    drawings: list[Stored] = field(default_factory=list)

    @property
    def textures(self) -> list[Stored]:
        """Synthetic pairs are cut from these."""
        return (self.singles or [pair[0] for pair in self.pairs]) + self.drawings

    def __str__(self) -> str:
        pictures = [*self.singles, *(view for pair in self.pairs for view in pair)]
        pixels = sum(each.height * each.width for each in pictures)
        return f"{len(self.pairs)} pairs and {len(self.singles)} photographs, of {pixels:,} pixels"


def find_training_files(folders: Sequence[Path], recipe: Recipe) -> list[tuple[Path, ...]]:
    """The two files of each pair and, if the recipe wants them, the one of each photograph."""

    def leave_out(folder: Path) -> bool:
        if held_out := folder.name.lower() in HELD_OUT:
            log.warning("skipped %s: its name says that it is not for training", folder)
        return held_out or (folder / RECIPE).exists()  # A run holds a plot.

    files: list[tuple[Path, ...]] = []
    for folder in folders:
        contents = find_pictures(folder, leave_out)
        singles = contents.singles if recipe.synthetic.share else []
        if not (contents.scenes or singles):
            hint = "; to train on single photographs, set synthetic.share" if contents.singles else ""
            raise SSRTError(next(iter(contents.unpaired), f"{folder}: no pairs; expected {EXPECTED}{hint}"))
        contents.log_skipped(singles_too=not singles)
        files += [*(scene.truth for scene in contents.scenes), *((path,) for path in singles)]
    return files


@contextmanager
def fill_shelf(files: list[tuple[Path, ...]], recipe: Recipe, path: Path) -> Iterator[Shelf]:
    """Decode `files` into `path`, which lasts as long as the context. Unusable ones are named and skipped."""
    shelf = Shelf()
    height, width = (side * recipe.model.scale for side in (recipe.data.height, recipe.data.width))
    try:
        with naming(path, "cannot hold the decoded pictures"), path.open("wb") as file:
            for paths in files:
                try:
                    views = _decode(paths, recipe)
                    if views[0].shape[0] < height or views[0].shape[1] < width:
                        raise SSRTError(f"{paths[0]}: smaller than a {width}x{height} patch")
                except SSRTError as error:
                    log.warning("skipped %s", error)
                    continue
                stored = tuple(_store(view, file, path) for view in views)
                if len(stored) == 2:
                    shelf.pairs.append(stored)
                else:
                    shelf.singles += stored
            file.flush()
            shelf.drawings = [_store(each, file, path) for each in _drawings(shelf.textures, recipe)]
        if not (shelf.pairs or shelf.singles):
            raise SSRTError(f"{files[0][0].parent}: no readable pictures of at least {width}x{height}")
        yield shelf
    finally:
        path.unlink(missing_ok=True)


def _decode(paths: tuple[Path, ...], recipe: Recipe) -> list[Picture]:
    if len(paths) == 1:
        return [rgb_array(read_picture(paths[0]))]
    views = read_views((paths[0], paths[1]))
    if recipe.data.halve_middlebury and paths[0].stem == "im0" and min(views[0].shape[:2]) > 1:
        return [downscale(trim(view, 2), 2) for view in views]
    return views


def _drawings(photos: list[Stored], recipe: Recipe) -> Iterator[Picture]:
    share, patch = recipe.synthetic.drawn, max(recipe.data.height, recipe.data.width) * recipe.model.scale
    for number in range(math.ceil(len(photos) * share / (1 - share))):
        random = draws(recipe.seed, Purpose.DRAWING, 0, number)
        photo = photos[random.integers(len(photos))]
        yield draw(photo.rows(0, photo.height), 2 * patch, random)


def _store(picture: Picture, file: BinaryIO, path: Path) -> Stored:
    stored = Stored(path, file.tell(), *picture.shape[:2])
    file.write(picture.tobytes())
    return stored
