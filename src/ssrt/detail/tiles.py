"""Covering chosen cells of a picture with overlapping tiles that fade into each other."""

from itertools import product
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

HALO = 8
"""The input pixels of context on each side of a tile."""
FADE = 8
"""The width, in input pixels, of the cross-fade that is centred on a tile's border."""


class Span(NamedTuple):
    """A tile's extent along one axis, in input pixels and without its halo."""

    start: int
    stop: int
    length: int
    """The picture's own extent."""

    def with_halo(self, scale: int = 1) -> slice:
        return slice(scale * max(self.start - HALO, 0), scale * min(self.stop + HALO, self.length))

    def weights(self, scale: int) -> Tensor:
        """Weigh each pixel of `with_halo`, so that the weights of neighbouring tiles add up to 1."""
        extent = self.with_halo(scale)
        position = (torch.arange(extent.start, extent.stop) + 0.5) / scale

        def fade_in(border: int) -> Tensor:
            return ((position - border) / FADE + 0.5).clamp(0, 1)

        rising = fade_in(self.start) if self.start else torch.ones_like(position)
        return rising - fade_in(self.stop) if self.stop < self.length else rising


class Tile(NamedTuple):
    rows: Span
    columns: Span

    @property
    def pixels(self) -> int:
        """The number of input pixels, including the halo."""
        rows, columns = (span.with_halo() for span in self)
        return (rows.stop - rows.start) * (columns.stop - columns.start)

    def cut(self, planes: Tensor, scale: int = 1) -> Tensor:
        """Return the tile and its halo, as a view of planes that are `scale` times the input's size."""
        return planes[:, self.rows.with_halo(scale), self.columns.with_halo(scale)]

    def weights(self, scale: int) -> Tensor:
        return self.rows.weights(scale)[:, None] * self.columns.weights(scale)


def cover(wanted: Tensor, cell: int, most_cells: int, height: int, width: int) -> list[Tile]:
    """Cover the true cells of a grid with tiles that do not overlap, and have at most `most_cells` a side."""

    def tile(top: int, left: int, bottom: int, right: int) -> Tile:
        rows = Span(top * cell, min(bottom * cell, height), height)
        return Tile(rows, Span(left * cell, min(right * cell, width), width))

    grid = wanted.cpu().numpy()
    tiles: list[Tile] = []
    for top, left in product(*(range(0, length, most_cells) for length in grid.shape)):
        boxes = _rectangles(grid[top : top + most_cells, left : left + most_cells]) + (top, left) * 2
        if len(boxes):
            pieces = [tile(*box) for box in boxes.tolist()]
            # One tile around them all has less halo than many small ones.
            around = tile(*boxes[:, :2].min(axis=0).tolist(), *boxes[:, 2:].max(axis=0).tolist())
            tiles += [around] if around.pixels <= sum(each.pixels for each in pieces) else pieces
    return tiles


def _rectangles(cells: NDArray[np.bool_]) -> NDArray[np.int64]:
    """Join true cells greedily into rectangles, each (top, left, bottom, right)."""
    remaining = cells.copy()
    boxes = []
    for top, left in np.argwhere(cells):
        if remaining[top, left]:
            right = left + remaining[top, left:].cumprod().sum()
            bottom = top + remaining[top:, left:right].all(axis=1).cumprod().sum()
            remaining[top:bottom, left:right] = False
            boxes.append((top, left, bottom, right))
    return np.array(boxes, dtype=np.int64).reshape(-1, 4)
