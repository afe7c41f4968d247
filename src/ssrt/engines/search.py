"""Where a merge looks for each patch: in whole rows as the paper does, or where a guide says."""

import math
from dataclasses import dataclass
from functools import lru_cache
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.model.merge import row_shifts

TILE = (8, 30)
"""Rows and columns of cells that share their candidates. 30 and the two beside them fill whole vectors."""

MOST_RUNS = 9
"""The most row offsets that a guide makes one tile try."""


@dataclass(frozen=True, eq=False)
class Guide:
    """How the views of a pair lie to each other, in input pixels."""

    disparities: tuple[float, float]
    """The least and the greatest x_left - x_right."""
    row_offsets: Tensor
    """(2 views, least and greatest, rows, columns): y_other - y_own, on a grid from corner to corner."""


SearchPlan = int | Guide
"""A guide, or the paper's search increment n."""


class Candidates(NamedTuple):
    """The patches of the other view that one view's cells are compared with. Tensors are int32.

    The other view is laid out as one long row of entries, each a column of cells taken from some rows up or
    down, cyclically. A patch is three entries in a row, and is numbered by the first.
    """

    shifts: Tensor
    """(entries,): how many pixels further down each entry is taken from."""
    columns: Tensor
    """(entries,): each entry's column of cells, counted from the one that pads the left edge."""
    starts: Tensor
    """(tiles down, tiles across, runs): each tile of cells tries `span` patches from each of these."""
    span: int
    tile_height: int
    tile_width: int


class Scope(NamedTuple):
    """A search, worked out for features of one size. Each list has the left view's and the right's."""

    candidates: list[Candidates]
    rows: list[tuple[int, int]]
    """Each view's least and greatest shift, as Python numbers so that reading them never waits for a GPU."""

    @property
    def increment(self) -> int:
        """The least n that covers this search, for a module's own `forward`, which knows only the paper's."""
        return (max(map(abs, self.rows[0])) + 1) // 2


# Copying the tables to a GPU for every pass would stall it, and cannot be part of a CUDA graph.
@lru_cache(maxsize=8)
@torch.inference_mode(False)
def locate_search(
    plan: SearchPlan, height: int, width: int, device: torch.device, unshuffle: int = 1
) -> Scope:
    """Work out a search for features that are `height` by `width`, each `unshuffle` input pixels a side."""
    if isinstance(plan, Guide):
        least, greatest = plan.disparities
        plan = Guide((least / unshuffle, greatest / unshuffle), plan.row_offsets / unshuffle)
    rows, columns = height // 2, width // 2
    views = [
        _guided(plan, view, rows, columns) if isinstance(plan, Guide) else _whole_rows(plan, rows, columns)
        for view in (0, 1)
    ]
    return Scope(
        [
            Candidates._make([*(table.to(device, torch.int32) for table in each[:3]), *each[3:]])
            for each in views
        ],
        [(int(each.shifts.min()), int(each.shifts.max())) for each in views],
    )


def _whole_rows(increment: int, rows: int, columns: int) -> Candidates:
    # The paper joins the copies and then pads, so a patch at a seam straddles two of them.
    shifts = 2 * torch.tensor(row_shifts(increment))
    entries = torch.arange(len(shifts) * columns + 2)
    copy = ((entries - 1) // columns).clamp(0, len(shifts) - 1)
    return Candidates(
        shifts[copy], entries - copy * columns, torch.zeros(1, 1, 1), len(entries) - 2, rows, columns
    )


def _rows_to_try(row_offsets: Tensor, rows: int, columns: int) -> Tensor:
    """Return (tiles down, tiles across, runs): shifts that cover the offsets at each tile's four corners."""
    down, across = (
        torch.arange(0, length + tile, tile).clamp(max=length) * 2 / length - 1
        for length, tile in zip((rows, columns), TILE, strict=True)
    )
    grid = torch.stack(torch.meshgrid(across, down, indexing="xy"), dim=-1).to(row_offsets.dtype)
    low, high = F.grid_sample(row_offsets[None], grid[None], align_corners=True).unbind(1)
    least, greatest = -F.max_pool2d(-low, 2, 1)[0], F.max_pool2d(high, 2, 1)[0]
    # All tiles try equally many, which is enough for nine in ten of them.
    runs = min(int((greatest.round() - least.round()).quantile(0.9, interpolation="lower")) + 1, MOST_RUNS)
    return ((least + greatest - runs + 1) / 2).round().long()[..., None] + torch.arange(runs)


def _guided(guide: Guide, view: int, rows: int, columns: int) -> Candidates:
    tried = _rows_to_try(guide.row_offsets[view], rows, columns)
    across = torch.arange(0, columns, TILE[1])
    shifts = torch.arange(int(tried.min()), int(tried.max()) + 1)

    moves = sorted((disparity if view else -disparity) / 2 for disparity in guide.disparities)
    span = min(TILE[1] + math.ceil(moves[1]) - math.floor(moves[0]), columns)
    first_columns = (across + math.floor(moves[0])).clamp(0, columns - span)
    starts = (tried - shifts[0]) * (columns + 2) + first_columns[:, None]
    tables = shifts.repeat_interleave(columns + 2), torch.arange(columns + 2).repeat(len(shifts)), starts
    return Candidates(*tables, span, *TILE)
