"""Covering chosen cells of a picture with overlapping tiles that fade into each other."""

from typing import NamedTuple

import torch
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
    """Join the true cells of a grid into rectangles that have at most `most_cells` a side."""
    left_over = wanted.cpu().numpy().copy()
    tiles = []
    for top, left in wanted.nonzero().tolist():
        if not left_over[top, left]:
            continue
        across = int(left_over[top, left : left + most_cells].cumprod().sum())
        down = int(left_over[top : top + most_cells, left : left + across].all(axis=1).cumprod().sum())
        left_over[top : top + down, left : left + across] = False
        rows = Span(top * cell, min((top + down) * cell, height), height)
        tiles.append(Tile(rows, Span(left * cell, min((left + across) * cell, width), width)))
    return tiles
