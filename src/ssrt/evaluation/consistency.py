"""Left-right consistency: whether the two results differ from each other as the two true views do."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.evaluation.metrics import psnr

BLOCK, GRID, ROW_REACH = 16, 16, 32


def corresponding_blocks(truth: Tensor) -> list[tuple[int, int, int, int]]:
    """Of a grid of the left view's blocks, the half that match best: (row, column) in each view."""
    left, right = truth.mean(dim=1) - truth.mean()
    tops, lefts = (
        torch.linspace(0, length - BLOCK, min(GRID, length // BLOCK)).long() for length in left.shape
    )
    blocks, found = left.unfold(0, BLOCK, 1).unfold(1, BLOCK, 1), []
    for top in tops.tolist():
        first, wanted = max(top - ROW_REACH, 0), blocks[top, lefts][:, None]
        strip = right[None, None, first : top + ROW_REACH + BLOCK]
        energy = F.avg_pool2d(F.avg_pool2d(strip**2, (BLOCK, 1), 1), (1, BLOCK), 1) * BLOCK**2
        distances = (energy - 2 * F.conv2d(strip, wanted))[0]
        least, places = distances.flatten(1).min(dim=1)
        # Beside its own contrast, so that flat blocks, which match anywhere, come last.
        misfits = (least + wanted.square().sum((1, 2, 3))) / (wanted.var((1, 2, 3)) + 1e-5)
        for misfit, column, place in zip(misfits.tolist(), lefts.tolist(), places.tolist(), strict=True):
            row, other_column = divmod(place, distances.shape[2])
            found.append((misfit, (top, column, first + row, other_column)))
    return [place for _, place in sorted(found)[: (len(found) + 1) // 2]]


def consistency(results: Tensor, truth: Tensor) -> float | None:
    """In dB, for two (2 views, 3, height, width). None for views smaller than a block."""
    if min(truth.shape[-2:]) < BLOCK:
        return None
    errors = (results.clamp(0, 1) - truth).unfold(2, BLOCK, 1).unfold(3, BLOCK, 1)
    top, column, other_top, other_column = torch.tensor(corresponding_blocks(truth)).T
    return psnr(errors[0][:, top, column], errors[1][:, other_top, other_column])
