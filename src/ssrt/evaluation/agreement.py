"""How alike the two eyes' fine detail is, at the places that the ground truth says are the same.

The matching is this measure's own, so that no change to the upscaler or to `--detail` can move it.
"""

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.evaluation.correspondence import BLOCK, corresponding_blocks

LUMA = (0.299, 0.587, 0.114)
SIGMA = 2
"""Fine detail is what a Gaussian blur of this many pixels removes."""
STEPS = 8
LEAST_CORRELATION = 0.9
"""A block counts if the ground truth's own detail correlates this well, as on one surface."""


def _fine_detail(views: Tensor) -> Tensor:
    luma = torch.einsum("vchw,c->vhw", views.clamp(0, 1), views.new_tensor(LUMA))[:, None]
    taps = torch.arange(-3 * SIGMA, 3 * SIGMA + 1).div(SIGMA).square().div(-2).softmax(0).view(1, 1, 1, -1)
    return luma - F.conv2d(F.conv2d(F.pad(luma, (3 * SIGMA,) * 4, "replicate"), taps), taps.mT)


def _sample(picture: Tensor, places: Tensor) -> Tensor:
    """Sample (1, height, width) at (blocks, pixels, 2) of (y, x)."""
    grid = ((2 * places + 1) / places.new_tensor(picture.shape[1:]) - 1).flip(-1)
    return F.grid_sample(picture[None], grid[None], "bicubic", "border", align_corners=False)[0, 0]


def _matching_places(detail: Tensor, blocks: Tensor) -> tuple[Tensor, Tensor]:
    """Fit each block's affine warp by Gauss-Newton steps. Return both views' places in the good fits."""
    pixels = torch.cartesian_prod(*[torch.arange(float(BLOCK))] * 2)
    terms = F.pad((pixels - (BLOCK - 1) / 2) / BLOCK, (0, 1), value=1)
    own, other = (corners[:, None] + pixels for corners in blocks.split(2, dim=1))
    wanted = _sample(detail[0], own)
    for _ in range(STEPS):
        slopes = [
            _sample(detail[1], other + half) - _sample(detail[1], other - half) for half in torch.eye(2) / 2
        ]
        jacobian = torch.cat([slope[..., None] * terms for slope in slopes], dim=2)
        errors = (wanted - _sample(detail[1], other))[..., None]
        step = torch.linalg.solve(jacobian.mT @ jacobian + 1e-4 * torch.eye(6), jacobian.mT @ errors)
        other = other + terms @ step.view(-1, 2, 3).mT.clamp(-1, 1)
    fits = F.cosine_similarity(wanted, _sample(detail[1], other)) > LEAST_CORRELATION
    return own[fits], other[fits]


def agreement(results: Tensor, truth: Tensor) -> float | None:
    """Correlate the fine detail of (2 views, 3, height, width). With nothing to correlate, return None."""
    if min(truth.shape[-2:]) < BLOCK:
        return None
    places = _matching_places(_fine_detail(truth), torch.tensor(corresponding_blocks(truth)))
    if not len(places[0]):
        return None
    details = torch.stack([*map(_sample, _fine_detail(results), places)]).flatten(1).double()
    return None if details.std(dim=1).min() < 1e-6 else float(torch.corrcoef(details)[0, 1])
