"""Training batches: random patches of stereo pairs, with their inputs made on the fly."""

import logging
from pathlib import Path

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from ssrt.errors import SSRTError
from ssrt.evaluation.datasets import as_tensor, find_pictures, read_views
from ssrt.evaluation.downscale import Picture, downscale
from ssrt.media.pictures import read_picture, rgb_array
from ssrt.training.recipe import Recipe

log = logging.getLogger(__name__)


def best_overlap(patch: Picture, strip: Picture) -> int:
    """The column of `strip`, a band as high as `patch`, at which it most resembles `patch`."""
    # A sparse sample of the green channel is enough to tell.
    wanted, offered = (view[::4, :, 1].astype(np.int16) for view in (patch, strip))
    candidates = sliding_window_view(offered, wanted.shape)[0]
    return int(np.abs(candidates[..., ::4] - wanted[:, ::4]).sum(axis=(1, 2)).argmin())


def augment(views: list[Picture], random: np.random.Generator) -> list[Picture]:
    """Flip both views and shuffle their colours. A mirrored left view is a right view."""
    if random.random() < 0.5:
        views = [view[:, ::-1] for view in reversed(views)]
    if random.random() < 0.5:
        views = [view[::-1] for view in views]
    colours = random.permutation(3)
    return [view[..., colours] for view in views]


class Patches:
    """The pictures below a folder, held in memory. A batch depends only on the seed and the step."""

    def __init__(self, folder: Path, recipe: Recipe) -> None:
        self.seed, self.data, self.scale = recipe.seed, recipe.data, recipe.model.scale
        self.height, self.width = self.data.height * self.scale, self.data.width * self.scale
        scenes, singles = find_pictures(folder)
        self.pairs = self._read([scene.truth for scene in scenes]) if self.data.single_share < 1 else []
        self.singles = self._read([(path, path) for path in singles]) if self.data.single_share > 0 else []
        size = f"of at least {self.width}x{self.height}"
        if self.data.single_share < 1 and not self.pairs:
            raise SSRTError(f"{folder}: no NAME_L and NAME_R pairs {size}")
        if self.data.single_share > 0 and not self.singles:
            raise SSRTError(f"{folder}: no single pictures {size}; add some, or set single_share to 0")

    def _read(self, files: list[tuple[Path, Path]]) -> list[list[Picture]]:
        usable = []
        for left, right in files:
            try:
                views = [rgb_array(read_picture(left))] * 2 if left == right else read_views((left, right))
                if views[0].shape[0] < self.height or views[0].shape[1] < self.width:
                    raise SSRTError(f"{left}: smaller than a {self.width}x{self.height} patch")
                usable.append(views)
            except SSRTError as error:
                log.warning("skipped %s", error)
        return usable

    def batch(self, step: int) -> tuple[Tensor, Tensor]:
        """The inputs and the truth, each (left views + right views, 3, height, width) in 0 to 1."""
        random = np.random.default_rng([self.seed, step])
        pairs = [augment(self._cut(random), random) for _ in range(self.data.batch)]
        truth = [pair[side] for side in (0, 1) for pair in pairs]
        return as_tensor([downscale(view, self.scale) for view in truth]), as_tensor(truth)

    def _cut(self, random: np.random.Generator) -> list[Picture]:
        # A single photograph is both views of a flat scene: the jitter gives it a disparity.
        pool = self.singles if random.random() < self.data.single_share else self.pairs
        left, right = pool[random.integers(len(pool))]
        last_row, last_column = left.shape[0] - self.height, left.shape[1] - self.width
        row, column = int(random.integers(last_row + 1)), int(random.integers(last_column + 1))
        patch = left[row : row + self.height, column : column + self.width]
        strip = right[row : row + self.height]
        if self.data.overlap and left is not right:
            column = best_overlap(patch, strip)
        reach = self.data.jitter * self.scale
        column = int(random.integers(max(column - reach, 0), min(column + reach, last_column) + 1))
        return [patch, strip[:, column : column + self.width]]
