"""Cutting a patch from a real pair, and augmenting it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from torch import Tensor

from ssrt.datasets.downscale import Picture
from ssrt.training.data.store import Stored
from ssrt.training.recipe import Data


def best_overlap(patch: Picture, strip: Picture) -> int:
    """Return the column of `strip`, a band as high as `patch`, at which it most resembles `patch`."""
    # A sparse sample of the green channel is enough to tell.
    wanted, offered = (view[::4, :, 1].astype(np.int16) for view in (patch, strip))
    candidates = sliding_window_view(offered, wanted.shape)[0]
    return int(np.abs(candidates[..., ::4] - wanted[:, ::4]).sum(axis=(1, 2)).argmin())


def detail(green: Tensor) -> Tensor:
    """Measure the change from pixel to pixel in each (..., height, width)."""
    return (green[..., 1:, 1:] - green[..., :-1, :-1]).abs().mean(dim=(-2, -1))


def cut_pair(pair: tuple[Stored, ...], data: Data, scale: int, random: np.random.Generator) -> list[Picture]:
    """Cut the ground truth for one input patch of each view, from the same rows.

    Given inputs are three more channels.
    """
    height = data.height * scale
    width = data.width * scale
    grid = scale if pair[2:] else 1
    last_column = pair[0].width - width
    row, column = (
        int(random.integers(room + 1)) // grid * grid for room in (pair[0].height - height, last_column)
    )
    left, right = (np.dstack([each.rows(row, height) for each in pair[eye::2]]) for eye in (0, 1))
    patch = left[:, column : column + width]
    if data.overlap:
        column = best_overlap(patch, right)
    reach = data.jitter * scale
    column = int(random.integers(max(column - reach, 0), min(column + reach, last_column) + 1)) // grid * grid
    return [patch, right[:, column : column + width]]


def augment(views: list[Picture], data: Data, random: np.random.Generator) -> list[Picture]:
    """Flip both views and shuffle their colours. A mirrored left view is a right view."""
    if data.flips and random.random() < 0.5:
        views = [view[:, ::-1] for view in reversed(views)]
    if data.flips and random.random() < 0.5:
        views = [view[::-1] for view in views]
    colours = random.permutation(3) if data.shuffle_colours else np.arange(3)
    return [view[..., np.append(colours, colours + 3)[: view.shape[2]]] for view in views]
