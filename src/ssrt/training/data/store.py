"""The training pictures, decoded once into a file, so that memory does not grow with the data set."""

import logging
import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import BinaryIO

import numpy as np
from PIL import Image

from ssrt.datasets.downscale import Picture, downscale, trim
from ssrt.datasets.drawings import draw
from ssrt.datasets.scenes import Scene, read_views
from ssrt.errors import SSRTError, error_context
from ssrt.geometry.alignment import fit_misalignment
from ssrt.geometry.matches import find_matches, working_copies
from ssrt.media.pictures import read_picture, rgb_array
from ssrt.training.data.files import Files
from ssrt.training.recipe import Recipe
from ssrt.training.rng import Purpose, seeded_rng

log = logging.getLogger(__name__)

DRAWING_THREADS = 4


@dataclass(frozen=True)
class Stored:
    """One picture in the store."""

    file: Path
    offset: int
    height: int
    width: int

    def rows(self, first: int, count: int) -> Picture:
        row_bytes = 3 * self.width
        values = np.fromfile(self.file, np.uint8, count * row_bytes, offset=self.offset + first * row_bytes)
        return values.reshape(count, self.width, 3)


@dataclass
class PictureStore:
    """The usable pictures."""

    pairs: list[tuple[Stored, ...]] = field(default_factory=list)
    """For each pair: the two ground-truth views, and then its own two inputs if it has any."""
    singles: list[Stored] = field(default_factory=list)
    drawings: list[Stored] = field(default_factory=list)

    @property
    def textures(self) -> list[Stored]:
        """The pictures that synthetic pairs are cut from."""
        return (self.singles or [pair[0] for pair in self.pairs]) + self.drawings

    def __str__(self) -> str:
        pictures = [*self.singles, *(view for pair in self.pairs for view in pair[:2])]
        pixels = sum(each.height * each.width for each in pictures)
        return f"{len(self.pairs)} pairs and {len(self.singles)} photographs, of {pixels:,} pixels"


@contextmanager
def fill_store(files: Files, recipe: Recipe, path: Path) -> Iterator[PictureStore]:
    """Decode `files` into `path`, which lasts as long as the context. Unusable ones are named and skipped."""
    store = PictureStore()
    everything = list[Scene | Path]([*files.scenes, *files.singles])
    height, width = (side * recipe.model.scale for side in (recipe.data.height, recipe.data.width))
    try:
        with error_context(path, "cannot hold the decoded pictures"), path.open("wb") as file:
            for each in everything:
                try:
                    views = (
                        decode_scene(each, recipe)
                        if isinstance(each, Scene)
                        else [rgb_array(read_picture(each))]
                    )
                    if views[0].shape[0] < height or views[0].shape[1] < width:
                        raise SSRTError(f"{_first_path(each)}: smaller than a {width}x{height} patch")
                except SSRTError as error:
                    log.warning("skipped %s", error)
                    continue
                for version in (views, *_shrunk_copies(views, recipe.data.shrunk_copy)):
                    if version[0].shape[0] < height or version[0].shape[1] < width:
                        continue
                    stored = tuple(_store(view, file, path) for view in version)
                    if isinstance(each, Scene):
                        store.pairs.append(stored)
                    else:
                        store.singles += stored
            file.flush()
            store.drawings = [_store(each, file, path) for each in _drawings(store.textures, recipe)]
        if not (store.pairs or store.singles):
            folder = _first_path(everything[0]).parent if everything else path.parent
            raise SSRTError(f"{folder}: no readable pictures of at least {width}x{height}")
        yield store
    finally:
        path.unlink(missing_ok=True)


def _shrunk_copies(views: list[Picture], fraction: float) -> Iterator[list[Picture]]:
    """Yield a smaller copy of a photograph or a pair, unless `fraction` is 0 or it has its own inputs."""
    if fraction and len(views) <= 2:
        size = [max(round(fraction * side), 1) for side in views[0].shape[1::-1]]
        shrunk = [np.asarray(Image.fromarray(view).resize(size, Image.Resampling.LANCZOS)) for view in views]
        yield shrunk if len(views) == 2 else [shrunk[0].swapaxes(0, 1)]


def _first_path(files: Scene | Path) -> Path:
    return files.truth[0] if isinstance(files, Scene) else files


def decode_scene(scene: Scene, recipe: Recipe) -> list[Picture]:
    """Decode a scene's ground truth, then any inputs of its own, with each pixel repeated to that size."""
    if scene.inputs:
        scale = recipe.model.scale
        inputs, truth = ((255 * each).round().byte().movedim(1, -1).numpy() for each in scene.load(scale))
        return [*truth, *inputs.repeat(scale, 1).repeat(scale, 2)]
    views = read_views(scene.truth)
    if recipe.data.halve_middlebury and scene.truth[0].stem == "im0" and min(views[0].shape[:2]) > 1:
        return [downscale(trim(view, 2), 2) for view in views]
    return views if len(scene.truth) == 2 else _levelled(*views)


def _levelled(left: Picture, right: Picture) -> list[Picture]:
    """Shift a camera's views vertically until their rows agree, by whole rows so that they stay sharp."""
    fitted = fit_misalignment(find_matches(working_copies(left, right)))
    rows = (
        round(float(np.median((fitted[1].right - fitted[1].left)[:, 1])) * left.shape[1] / 2) if fitted else 0
    )
    return [view[max(first, 0) :][: len(view) - abs(rows)] for view, first in ((left, -rows), (right, rows))]


def _drawings(photos: list[Stored], recipe: Recipe) -> Iterator[Picture]:
    fraction = recipe.synthetic.drawn
    patch = max(recipe.data.height, recipe.data.width) * recipe.model.scale

    def drawing(number: int) -> Picture:
        random = seeded_rng(recipe.seed, Purpose.DRAWING, 0, number)
        photo = photos[random.integers(len(photos))]
        return draw(photo.rows(0, photo.height), 2 * patch, random)

    with ThreadPoolExecutor(DRAWING_THREADS) as pool:
        yield from pool.map(drawing, range(math.ceil(len(photos) * fraction / (1 - fraction))))


def _store(picture: Picture, file: BinaryIO, path: Path) -> Stored:
    stored = Stored(path, file.tell(), *picture.shape[:2])
    file.write(picture.tobytes())
    return stored
