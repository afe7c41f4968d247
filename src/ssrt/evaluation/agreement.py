"""How alike the two eyes' fine detail is, at the places that the ground truth says are the same."""

import torch
from torch import Tensor

from ssrt.detail.filters import blur, high_pass, warp
from ssrt.detail.flow import match_views
from ssrt.upscaler.guide import estimate_guide

LUMA = (0.299, 0.587, 0.114)
SIGMA = 2
"""Fine detail is what a Gaussian blur of this many pixels removes."""


def agreement(results: Tensor, truth: Tensor) -> float | None:
    """Correlate the fine detail of (2 views, 3, height, width). With nothing to correlate, return None."""
    flow, confidence = match_views(truth[0], truth[1], estimate_guide(truth))
    is_matched = blur(confidence, SIGMA)[0] > 0.9
    left, right = high_pass(torch.einsum("vchw,c->vhw", results.clamp(0, 1), results.new_tensor(LUMA)), SIGMA)
    details = torch.stack([warp(left[None], flow, "bicubic")[0], right])[:, is_matched].double()
    if details.shape[1] < 2 or details.std(dim=1).min() < 1e-6:
        return None
    return float(torch.corrcoef(details)[0, 1])
