"""Dense disparity between views whose rows agree, by semi-global matching (Hirschmüller, 2008)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.detail.filters import blur

SMALL_STEP_PENALTY = 0.7
JUMP_PENALTY = 30.0
"""The penalty for a jump in disparity where the picture is flat. Edges lower it."""
LARGEST_COST = 1.2
OUTSIDE_COST = 0.85
"""The cost of a match beyond the other view's border. It lies between a good match's and a bad one's."""


def _features(view: Tensor) -> Tensor:
    """Describe each pixel by its colour and its gradients, in ways that exposure hardly changes."""
    colour = (view - view.mean(dim=(1, 2), keepdim=True)) / (
        view.std(dim=(1, 2), correction=0, keepdim=True) + 0.02
    )
    grey = F.pad(view.mean(dim=0, keepdim=True), (1, 1, 1, 1), "replicate")[0]
    gradients = torch.stack([grey[1:-1, 2:] - grey[1:-1, :-2], grey[2:, 1:-1] - grey[:-2, 1:-1]])
    contrast = blur(gradients.square().sum(dim=0, keepdim=True), 1.5).sqrt()
    return torch.cat([0.25 * colour, gradients / (contrast + 0.015)])


def _matching_costs(left: Tensor, right: Tensor, disparities: range) -> Tensor:
    """Return (height, disparities, width): how unlike each right pixel is to each left one that it may be."""
    left, right = _features(left), _features(right)
    height, width = right.shape[1:]
    costs = right.new_full((height, len(disparities), width), OUTSIDE_COST)
    for index, disparity in enumerate(disparities):
        start, stop = max(-disparity, 0), min(width - disparity, width)
        differences = left[..., start + disparity : stop + disparity] - right[..., start:stop]
        costs[:, index, start:stop] = differences.abs_().sum(dim=0).clamp_(max=LARGEST_COST)
    # A 3x3 mean makes single pixels less noisy.
    for axis, length in ((0, height), (2, width)):
        steps = (costs.narrow(axis, 1, length - 1) - costs.narrow(axis, 0, length - 1)).div_(3)
        costs.narrow(axis, 0, length - 1).add_(steps)
        costs.narrow(axis, 1, length - 1).sub_(steps)
    return costs


def _path_costs(costs: Tensor, grey: Tensor) -> Tensor:
    """Sum the costs of the cheapest paths that reach each pixel along the first axis, from either end."""
    jumps = (JUMP_PENALTY / (1 + 20 * grey.diff(dim=0).abs())).clamp_(min=2 * SMALL_STEP_PENALTY)
    total = torch.zeros_like(costs)
    for lines in (range(len(costs)), range(len(costs) - 1, -1, -1)):
        path = costs[lines[0]].clone()
        total[lines[0]] += path
        for line in lines[1:]:
            path -= path.amin(dim=0)
            stepped = path + SMALL_STEP_PENALTY
            path.clamp_(max=jumps[min(line, line - lines.step)])
            path[1:].clamp_(max=stepped[:-1])
            path[:-1].clamp_(max=stepped[1:])
            total[line] += path.add_(costs[line])
    return total


def _is_visible(disparity: Tensor, cost: Tensor) -> Tensor:
    """Find the pixels whose match lies inside the left view, and is not claimed by a better match."""
    width = disparity.shape[1]
    target = torch.arange(width, device=disparity.device) + disparity
    is_inside = (target >= 0) & (target < width)
    target = target.clamp(0, width - 1)
    cost = cost.masked_fill(~is_inside, torch.inf)
    best = torch.full_like(cost, torch.inf).scatter_reduce(1, target, cost, "amin")
    claims = disparity.masked_fill(cost > best.gather(1, target), -width)
    winner = torch.full_like(claims, -width).scatter_reduce(1, target, claims, "amax")
    return is_inside & ((winner.gather(1, target) - disparity).abs() <= 1)


def estimate_disparity(left: Tensor, right: Tensor, least: int, greatest: int) -> tuple[Tensor, Tensor]:
    """Return x_left - x_right in whole pixels for each pixel of the right view, and where it is visible."""
    width = right.shape[2]
    least, greatest = (min(max(each, 1 - width), width - 1) for each in (least, greatest))
    costs = _matching_costs(left, right, range(least, greatest + 1))
    grey = right.mean(dim=0)
    total = _path_costs(costs, grey)
    costs = costs.transpose(0, 2).contiguous()
    total += _path_costs(costs, grey.T).transpose(0, 2)
    cost, index = total.min(dim=1)
    return index + least, _is_visible(index + least, cost)
