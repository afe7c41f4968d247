"""Dense disparity between views whose rows agree, by semi-global matching (Hirschmüller, 2008)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.detail.filters import blur
from ssrt.engines.bands import band_height, bands
from ssrt.engines.heap import allocate
from ssrt.geometry.filters import box_means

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
    """Return (height, width, disparities): how unlike each right pixel is to each left one that it may be."""
    height, width = right.shape[1:]
    left, right = (F.pad(_features(view), (1, 1, 1, 1), "replicate") for view in (left, right))
    reach = max(-disparities[0], disparities[-1])
    windows = F.pad(left, (reach, reach), value=torch.nan).unfold(2, len(disparities), 1)
    offered = windows.narrow(2, reach + disparities[0], width + 2)
    costs = allocate(right.device, height, width, len(disparities))
    for band in bands(0, height, band_height(right.device, 4 * costs[0].numel())):
        rows = slice(band.start, band.stop + 2)
        differences = (offered[0, rows] - right[0, rows, :, None]).abs_()
        for theirs, own in zip(offered[1:, rows], right[1:, rows, :, None], strict=True):
            differences += (theirs - own).abs_()
        differences.clamp_(max=LARGEST_COST).nan_to_num_(OUTSIDE_COST)
        # A 3x3 mean makes single pixels less noisy.
        costs[band] = box_means(differences.permute(2, 0, 1), 3).permute(1, 2, 0)
    return costs


def _add_path_costs(total: Tensor, costs: Tensor, grey: Tensor) -> None:
    """Add the costs of the cheapest paths that reach each pixel along the first axis, from either end."""
    jumps = (JUMP_PENALTY / (1 + 20 * grey.diff(dim=0).abs())).clamp_(min=2 * SMALL_STEP_PENALTY)
    for lines in (range(len(costs)), range(len(costs) - 1, -1, -1)):
        path = costs[lines[0]].clone()
        total[lines[0]] += path
        for line in lines[1:]:
            path -= path.amin(dim=1, keepdim=True)
            stepped = path + SMALL_STEP_PENALTY
            path.clamp_(max=jumps[min(line, line - lines.step), :, None])
            path[:, 1:].clamp_(max=stepped[:, :-1])
            path[:, :-1].clamp_(max=stepped[:, 1:])
            total[line].add_(path.add_(costs[line]))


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
    _add_path_costs(total := allocate(costs.device, *costs.shape).zero_(), costs, grey)
    _add_path_costs(total.transpose(0, 1), costs.transpose(0, 1), grey.T)
    cost, index = total.min(dim=2)
    return index + least, _is_visible(index + least, cost)
