"""The training pictures, decoded once into a file that is mapped into memory, so that any set fits."""

import logging
import math
import tempfile
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
import torch
from PIL import Image
from torch import Tensor

from ssrt.datasets.camera.filters import mirrored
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

RESIDENT_SHARE = 0.25
"""The fraction of a GPU's free memory that the pictures may take."""
SPARE_PIXELS = 1 << 15
"""Black pixels after the last picture, since a wide crop runs on beyond its row."""


class Stored(NamedTuple):
    """One picture in the store. Its `start` counts pixels."""

    start: int
    height: int
    width: int


@dataclass
class PictureStore:
    """The usable pictures, and their copies at other sizes."""

    pixels: Tensor = field(default_factory=lambda: torch.empty(0))
    """(pixels, 3) bytes: every picture's rows, one after another."""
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

    def move_to(self, device: torch.device, resident: bool | None) -> None:
        """Keep the pixels on a GPU if `resident` or, for None, if they take little of its memory."""
        if resident is None and device.type == "cuda":
            resident = self.pixels.nbytes < RESIDENT_SHARE * torch.cuda.mem_get_info(device)[0]
        self.pixels = self.pixels.to(device) if resident else self.pixels

    def cut(self, pictures: Tensor, corners: Tensor, rows: range, width: int) -> Tensor:
        """Cut (crops, 3, rows, width) bytes from (crops, 3) `Stored` pictures, at (crops, 2) corners.

        Rows beyond a picture are mirrored. Columns beyond it come from the next row, as if it were tiled.
        """
        starts, heights, widths = pictures.T[..., None]
        tops, lefts = corners.T[..., None]
        down = torch.arange(rows.start, rows.stop, rows.step, device=pictures.device)
        firsts = starts + mirrored(tops + down, heights) * widths + lefts
        runs = self.pixels.unfold(0, width, 1)
        return runs[firsts.clamp(0, len(runs) - 1).to(runs.device)].to(pictures.device).movedim(2, 1)


def fill_store(files: Files, recipe: Recipe, folder: Path) -> PictureStore:
    """Decode `files` into a temporary file in `folder`. Unusable ones are named and skipped."""
    store = PictureStore()
    everything = list[Scene | Path]([*files.scenes, *files.singles])
    threads = torch.get_num_threads()
    with (
        error_context(folder, "cannot hold the decoded pictures"),
        tempfile.TemporaryFile(dir=folder) as file,
        ThreadPoolExecutor(threads) as pool,
    ):
        for first in range(0, len(everything), 4 * threads):
            for decoding in [
                pool.submit(_copies, each, recipe) for each in everything[first:][: 4 * threads]
            ]:
                try:
                    copies = [tuple(_write(view, file) for view in views) for views in decoding.result()]
                except SSRTError as error:
                    log.warning("skipped %s", error)
                    continue
                store.pairs += [views for views in copies if len(views) > 1]
                store.singles += [views[0] for views in copies if len(views) == 1]
        if not (store.pairs or store.singles):
            height, width = recipe.truth_size
            home = _first_path(everything[0]).parent if everything else folder
            raise SSRTError(f"{home}: no readable pictures of at least {width}x{height}")
        share = recipe.synthetic.drawn
        drawing = partial(_drawing, store.textures, _mapped(file), recipe)
        count = math.ceil(len(store.textures) * share / (1 - share))
        store.drawings = [_write(each, file) for each in pool.map(drawing, range(count))]
        file.write(bytes(3 * SPARE_PIXELS))
        store.pixels = torch.from_numpy(_mapped(file))
    return store


def _copies(files: Scene | Path, recipe: Recipe) -> list[list[Picture]]:
    """Decode a photograph or a pair, at each of the recipe's sizes that holds a patch."""
    views = decode_scene(files, recipe) if isinstance(files, Scene) else [rgb_array(read_picture(files))]
    height, width = recipe.truth_size
    copies = [
        each for each in _resized(views, recipe) if len(each[0]) >= height and each[0].shape[1] >= width
    ]
    if not copies:
        raise SSRTError(f"{_first_path(files)}: smaller than a {width}x{height} patch")
    return copies


def _resized(views: list[Picture], recipe: Recipe) -> Iterator[list[Picture]]:
    """Yield a copy at each size, and transpose every other one of a photograph. Given inputs allow none."""
    for index, fraction in enumerate(recipe.data.sizes if len(views) <= 2 else [1]):
        size = [max(round(fraction * side), 1) for side in views[0].shape[1::-1]]
        copy = [np.asarray(Image.fromarray(view).resize(size, Image.Resampling.LANCZOS)) for view in views]
        yield [copy[0].swapaxes(0, 1)] if len(views) == 1 and index % 2 else copy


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


def _drawing(photos: list[Stored], pixels: Picture, recipe: Recipe, number: int) -> Picture:
    random = seeded_rng(recipe.seed, Purpose.DRAWING, 0, number)
    start, height, width = photos[random.integers(len(photos))]
    photo = pixels[start : start + height * width].reshape(height, width, 3)
    return draw(photo, 2 * max(recipe.truth_size), random)


def _write(picture: Picture, file: IO[bytes]) -> Stored:
    stored = Stored(file.tell() // 3, *picture.shape[:2])
    file.write(picture.tobytes())
    return stored


def _mapped(file: IO[bytes]) -> Picture:
    """Map all that has been written, as (pixels, 3). The mapping outlives the file's closing."""
    file.flush()
    return np.asarray(np.memmap(file, np.uint8, "r+")).reshape(-1, 3)
