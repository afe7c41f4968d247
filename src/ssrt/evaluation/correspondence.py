"""The blocks that show the same thing in the two views of a ground truth."""

import torch
import torch.nn.functional as F
from torch import Tensor

BLOCK = 16
GRID = 16
ROW_REACH = 32


def corresponding_blocks(truth: Tensor) -> list[tuple[int, int, int, int]]:
    """Match a grid of the left view's blocks, and return the better half as (row, column) in each view."""
    left, right = truth.mean(dim=1) - truth.mean()
    tops, lefts = (
        torch.linspace(0, length - BLOCK, min(GRID, length // BLOCK)).long() for length in left.shape
    )
    blocks = left.unfold(0, BLOCK, 1).unfold(1, BLOCK, 1)
    found = []
    for top in tops.tolist():
        first = max(top - ROW_REACH, 0)
        wanted = blocks[top, lefts][:, None]
        strip = right[None, None, first : top + ROW_REACH + BLOCK]
        energy = F.avg_pool2d(F.avg_pool2d(strip**2, (BLOCK, 1), 1), (1, BLOCK), 1) * BLOCK**2
        distances = (energy - 2 * F.conv2d(strip, wanted))[0]
        least, places = distances.flatten(1).min(dim=1)
        # Costs are relative to a block's contrast, so that flat blocks, which match anywhere, come last.
        misfits = (least + wanted.square().sum((1, 2, 3))) / (wanted.var((1, 2, 3)) + 1e-5)
        for misfit, column, place in zip(misfits.tolist(), lefts.tolist(), places.tolist(), strict=True):
            row, other_column = divmod(place, distances.shape[2])
            found.append((misfit, (top, column, first + row, other_column)))
    return [place for _, place in sorted(found)[: (len(found) + 1) // 2]]
