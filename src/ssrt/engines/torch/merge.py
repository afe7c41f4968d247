"""Cross-merging, without widened copies of the values."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.engines.torch.bands import band_height, bands, with_halo
from ssrt.engines.torch.convolution import FoldedProjection
from ssrt.model.layers import pixels, planes
from ssrt.model.merge import CrossMerge, describe, overlap, reflect, row_shifts, widen


def find_matches(left: Tensor, right: Tensor, search: int) -> tuple[Tensor, Tensor]:
    """(rows, columns, channels) of each view -> scores and winners, each (2 views, rows, columns)."""
    height, width, channels = left.shape
    both = torch.stack([left, right])
    own, widened = reflect(both, 1, 1), reflect(widen(both, search, 1), 1, 1)
    scores = both.new_empty(2, height, width)
    winners = torch.empty_like(scores, dtype=torch.long)
    row_bytes = 4 * widened.shape[2] * max(width, 18 * channels)
    for band in bands(0, height, band_height(left.device, row_bytes, least=1)):
        rows = slice(band.start, band.stop + 2)
        queries = describe(own[:, rows])
        if search:
            keys = describe(widened[:, rows])
            both_ways = queries[0] @ keys[1].mT, queries[1] @ keys[0].mT
        else:
            cosines = queries[0] @ queries[1].mT
            both_ways = cosines, cosines.mT
        for view in (0, 1):
            scores[view, band], winners[view, band] = both_ways[view].max(dim=-1)
    return scores, winners


def value_space(features: Tensor, dtype: torch.dtype) -> Tensor:
    """Room for the values of both views, each with two more columns on either side."""
    height, width, channels = features.shape
    return features.new_empty(2, height, width + 4, channels, dtype=dtype)


def project_values(features: Tensor, projection: FoldedProjection, values: Tensor) -> None:
    """Fill one view's part of `value_space`, padding by reflection."""
    height, width, channels = features.shape
    for band in bands(0, height, band_height(features.device, 4 * width * channels)):
        values[band, 2:-2] = projection(features, band)
    values[:, :2], values[:, -2:] = values[:, 3:5].flip(1), values[:, -5:-3].flip(1)


def borrow(features: Tensor, values: Tensor, scores: Tensor, winners: Tensor, search: int) -> None:
    """The model's `transfer`, reading each column of the widened view from the row it was a copy of."""
    height, width = scores.shape
    channels, device = features.shape[-1], features.device
    shifts = torch.tensor(row_shifts(search), device=device)
    padded_columns = torch.arange(len(shifts) * width + 2, device=device)
    copy = ((padded_columns - 1) // width).clamp(0, 2 * search)
    # An entry of the table is one row of a cell: two pixels.
    table, stride = values.view(-1, 2 * channels), width + 2
    entry = 2 * stride * shifts[copy] + padded_columns - copy * width
    for band in bands(0, height, band_height(device, 16 * width * channels)):
        (near_scores, inner), (near_winners, _) = with_halo(scores, band, 1), with_halo(winners, band, 1)
        weights, columns = (each[0, inner, None] for each in overlap(near_scores[None], near_winners[None]))
        rows = torch.arange(2 * band.start, 2 * band.stop, device=device).view(-1, 2, 1, 1)
        index = rows * stride + entry.take(columns)
        index = index % len(table) if search else index
        weights = weights.to(values.dtype).expand_as(index).reshape(-1, 9)
        borrowed = F.embedding_bag(index.view(-1, 9), table, per_sample_weights=weights, mode="sum")
        features[2 * band.start : 2 * band.stop] += borrowed.view(-1, 2 * width, channels)


class Merge:
    """left += beta * borrowed from the right, and right += gamma * borrowed from the left."""

    def __init__(self, layer: CrossMerge, dtype: torch.dtype) -> None:
        # Matching stays in float32 whatever the precision: rounding there picks other patches.
        self.match = FoldedProjection(layer.match, torch.float32)
        self.value_for = [
            FoldedProjection(layer.value, dtype, gain=gain) for gain in (layer.beta, layer.gamma)
        ]

    def __call__(self, left: Tensor, right: Tensor, search: int, values: Tensor) -> None:
        """Merge in place. `values` is working space from `value_space`."""
        scores, winners = find_matches(self._match(left), self._match(right), search)
        project_values(right, self.value_for[0], values[0])
        project_values(left, self.value_for[1], values[1])
        for view, features in enumerate((left, right)):
            borrow(features, values[view], scores[view], winners[view], search)

    def _match(self, features: Tensor) -> Tensor:
        height, width, channels = features.shape
        rows = band_height(features.device, 4 * width * channels, 2)
        match = torch.cat([self.match(features, band) for band in bands(0, height, rows)])
        return pixels(F.avg_pool2d(planes(match[None]), 2))[0]
