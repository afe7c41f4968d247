"""Two measures of whether a result's views differ from each other as the two true views do."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.evaluation.correspondence import BLOCK, corresponding_blocks
from ssrt.evaluation.metrics import psnr

DISPARITY_REACH = 8
"""How many pixels to either side of its true position a result's block is looked for."""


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
