"""Two measures of whether a result's views differ from each other as the two true views do."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.evaluation.metrics import psnr

BLOCK = 16
GRID = 16
ROW_REACH = 32
DISPARITY_REACH = 8
"""How many pixels to either side of its true position a result's block is looked for."""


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


def consistency(results: Tensor, truth: Tensor) -> float | None:
    """Measure two (2 views, 3, height, width) in dB. Views smaller than a block give None."""
    if min(truth.shape[-2:]) < BLOCK:
        return None
    errors = (results.clamp(0, 1) - truth).unfold(2, BLOCK, 1).unfold(3, BLOCK, 1)
    top, column, other_top, other_column = torch.tensor(corresponding_blocks(truth)).T
    return psnr(errors[0][:, top, column], errors[1][:, other_top, other_column])


def _disparities(views: Tensor, blocks: Tensor) -> tuple[Tensor, Tensor]:
    """Return how far each block's best match lies from its given place, and how sharp that match is."""
    left, right = views.mean(dim=1)
    top, column, other_top, other_column = blocks.T
    padded = F.pad(right[None], (DISPARITY_REACH + 1,) * 2, "replicate")[0]
    strips = padded.unfold(0, BLOCK, 1).unfold(1, BLOCK + 2 * DISPARITY_REACH + 2, 1)[other_top, other_column]
    wanted = left.unfold(0, BLOCK, 1).unfold(1, BLOCK, 1)[top, column]
    costs = (strips.unfold(2, BLOCK, 1) - wanted[:, :, None]).var(dim=(1, 3))
    best = costs[:, 1:-1].argmin(dim=1, keepdim=True) + 1
    before, at, after = (costs.gather(1, best + step)[:, 0] for step in (-1, 0, 1))
    curvature = before + after - 2 * at
    return best[:, 0] + ((before - after) / (2 * curvature.clamp(min=1e-12))).clamp(-0.5, 0.5), curvature


def disparity_error(results: Tensor, truth: Tensor) -> float | None:
    """Measure the mean error in disparity, in pixels, where the ground truth fixes that most sharply."""
    if min(truth.shape[-2:]) < BLOCK:
        return None
    blocks = torch.tensor(corresponding_blocks(truth))
    (found, _), (true, sharpness) = (_disparities(each.clamp(0, 1), blocks) for each in (results, truth))
    return float((found - true)[sharpness >= sharpness.median()].abs().mean())
