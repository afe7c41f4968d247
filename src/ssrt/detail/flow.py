"""Where each pixel of the right view lies in the left one, to a fraction of a pixel, and how surely."""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.detail.disparity import estimate_disparity
from ssrt.detail.filters import blur, high_pass, resize, stretch, warp
from ssrt.engines.search import Guide

MOST_COSTS = 24_000_000
"""The largest cost volume. Larger pictures are matched on smaller copies, and refined up to their size."""
REFINING_STEPS = 2
WINDOW = 2
"""The standard deviation of the Lucas-Kanade window, in pixels."""
DAMPING = (0.05, 0.4)
"""What holds the flow back in x and in y where the picture is flat. The rows are nearly right already."""
DEPTH_EDGE = 1.5
"""Neighbours whose flows differ by more pixels than this lie on different surfaces."""
NOISE = 0.012
"""A contrast, in 0 to 1, below which differences between the views say nothing."""
FAINT = 0.025
"""Structure with less contrast than this leaves no visible ghost if it is carried wrongly."""
MISMATCH = (0.55, 0.85)
"""Confidence falls from 1 to 0 between these ratios of the views' difference to their contrast."""


class Correspondence(NamedTuple):
    flow: Tensor
    """(2, height, width): the (x, y) from each right pixel to its place in the left view."""
    confidence: Tensor
    """(1, height, width), from 0 where the left view hides the place or looks different there, to 1."""


def match_views(left: Tensor, right: Tensor, guide: Guide) -> Correspondence:
    """Match two (3, height, width) in 0 to 1."""
    height, width = right.shape[1:]
    least, greatest = guide.disparities
    margin = (greatest - least) / 4  # The guide's landmarks may have missed the nearest things.
    least, greatest = least - margin, greatest + margin
    shrink = max((height * width * min(greatest - least, 2 * width) / MOST_COSTS) ** (1 / 3), 1)
    sizes = [(max(round(height / shrink), 1), max(round(width / shrink), 1))]
    while sizes[-1] != (height, width):
        sizes.append((min(2 * sizes[-1][0], height), min(2 * sizes[-1][1], width)))

    row_offsets = guide.row_offsets[0].mean(dim=0).to(right) / -shrink
    rows = F.interpolate(row_offsets[None, None], sizes[0], mode="bilinear", align_corners=True)[0]
    levelled = warp(resize(left, *sizes[0]), torch.cat([torch.zeros_like(rows), rows]), "bicubic")
    disparity, is_visible = estimate_disparity(
        levelled, resize(right, *sizes[0]), math.floor(least / shrink), math.ceil(greatest / shrink)
    )
    flow = torch.stack([disparity.float(), torch.zeros_like(rows[0])])
    flow[1:] = warp(rows, flow)

    greys = torch.stack([left.mean(dim=0), right.mean(dim=0)])
    for size in sizes:
        factors = flow.new_tensor([size[1] / flow.shape[2], size[0] / flow.shape[1]])
        flow = F.interpolate(flow[None], size, mode="nearest-exact")[0] * factors[:, None, None]
        flow = _refine(flow, _normalised(resize(greys, *size)))
    visibility = stretch(is_visible[None].float(), height, width)
    is_good = visibility * _likeness(greys, flow) * _is_continuous(flow)
    # Small matched islands, as in a thicket, are mostly chance.
    return Correspondence(flow, _ramp(blur(is_good, 0.8), 0.4, 0.95) * _ramp(blur(is_good, 3), 0.4, 0.6))


def _ramp(values: Tensor, start: float, stop: float) -> Tensor:
    """Map `start` to 0 and `stop` to 1, and clamp."""
    return ((values - start) / (stop - start)).clamp(0, 1)


def _is_continuous(flow: Tensor) -> Tensor:
    """Find the pixels around which warping would not tear or fold the picture."""
    highest, lowest = (sign * F.max_pool2d(sign * flow, 3, stride=1, padding=1) for sign in (1, -1))
    return (highest - lowest).amax(dim=0, keepdim=True) < DEPTH_EDGE


def _normalised(greys: Tensor) -> Tensor:
    """Remove the local brightness and contrast, in which the two cameras may differ."""
    detail = high_pass(greys, 2)
    return detail / (blur(detail.square(), 2) + NOISE**2).sqrt()


def _smooth(flow: Tensor) -> Tensor:
    """Average the flow over each surface, but not across edges in depth."""
    for reach in (1, 2):
        for axis in (1, 2):
            if (length := flow.shape[axis] - reach) > 0:
                step = flow.narrow(axis, reach, length) - flow.narrow(axis, 0, length)
                step *= (step.abs().sum(dim=0) < DEPTH_EDGE) / 4
                flow.narrow(axis, 0, length).add_(step)
                flow.narrow(axis, reach, length).sub_(step)
    return flow


def _refine(flow: Tensor, greys: Tensor) -> Tensor:
    """Improve the flow by Lucas-Kanade steps."""
    left, right = greys.split(1)
    for _ in range(REFINING_STEPS):
        flow = _smooth(flow)
        warped = warp(left, flow, "bicubic")
        padded = F.pad(warped + right, (1, 1, 1, 1), "replicate")[0]
        x = (padded[1:-1, 2:] - padded[1:-1, :-2]) / 4
        y = (padded[2:, 1:-1] - padded[:-2, 1:-1]) / 4
        error = (right - warped)[0]
        products = torch.stack([x * x, x * y, y * y, x * error, y * error]).div_(1 + error.square())
        xx, xy, yy, across, down = blur(products, WINDOW)
        xx += DAMPING[0]
        yy += DAMPING[1]
        flow += torch.stack([yy * across - xy * down, xx * down - xy * across]).div_(xx * yy - xy * xy)
    return flow


def _likeness(greys: Tensor, flow: Tensor) -> Tensor:
    """Rate from 0 to 1 how well the warped left view's fine structure matches the right view's."""
    warped, right = high_pass(torch.cat([warp(greys[:1], flow, "bicubic"), greys[1:]]), 2)
    energies = torch.stack([(warped - right).square(), (warped.square() + right.square()) / 2])
    difference, contrast = blur(energies, 1.2)
    ratio = (difference / (contrast + FAINT**2)).sqrt()
    return 1 - _ramp(ratio, *MISMATCH)[None]
