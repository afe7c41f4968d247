"""Cross-merging (CMB, section 4.3): each view takes the features of its best match in the other.

Matching works at half size, so one position there is a cell of 2x2 pixels.
"""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssrt.model.layers import Projection, gain, pixels, planes


def row_shifts(search: int) -> list[int]:
    """Return the rows of cells, from its own, that a patch is looked for in: 0, +1, -1, ..., +n, -n."""
    return [0, *(sign * rows for rows in range(1, search + 1) for sign in (1, -1))]


def other_views(features: Tensor) -> Tensor:
    """(left views + right views, ...) -> (right views + left views, ...)."""
    return features.roll(len(features) // 2, 0)


def widen(features: Tensor, search: int, rows_per_cell: int) -> Tensor:
    """Join cyclically raised copies along the width, so that searching one row searches 2n + 1."""
    return torch.cat([features.roll(-shift * rows_per_cell, 1) for shift in row_shifts(search)], dim=2)


def reflect(features: Tensor, rows: int, columns: int) -> Tensor:
    """Pad (batch, height, width, channels) on all sides by reflection."""
    return pixels(F.pad(planes(features), (columns, columns, rows, rows), mode="reflect"))


def describe(padded: Tensor) -> Tensor:
    """(batch, rows + 2, columns + 2, channels) -> (batch, rows, columns, 9 x channels) unit 3x3 patches."""
    return F.normalize(torch.cat(neighbours(padded), dim=-1), dim=-1)


def neighbours(padded: Tensor) -> list[Tensor]:
    """Return the nine views of (batch, rows + 2, columns + 2, ...) that make up its 3x3 patches, by rows."""
    rows, columns = padded.shape[1] - 2, padded.shape[2] - 2
    return [padded[:, y : y + rows, x : x + columns] for y in range(3) for x in range(3)]


def best_matches(own: Tensor, other: Tensor) -> tuple[Tensor, Tensor]:
    """Eq. 18 and 19: each patch's highest cosine in the same row of `other`, and the column that has it."""
    # In bf16 the cosines near 1 are 0.004 apart, so the true match would tie with many others.
    with torch.autocast(own.device.type, enabled=False):
        return (describe(reflect(own, 1, 1)) @ describe(reflect(other, 1, 1)).mT).max(dim=-1)


def overlap(scores: Tensor, winners: Tensor) -> tuple[Tensor, Tensor]:
    """Return what each cell receives from the nine patches that cover it.

    `scores` and `winners` are (batch, rows, columns). Returns weights, and columns of cells in the padded
    other view, each (batch, rows, columns, 9). Patches that would lie outside the picture weigh nothing.
    """

    def around(values: Tensor) -> Tensor:
        return torch.stack(neighbours(F.pad(values, (1, 1, 1, 1))), dim=-1)

    covering = around(torch.ones_like(scores[:1])).sum(dim=-1, keepdim=True)
    # The patch of the query to our left covers us with its right third, and so on.
    thirds = 2 - torch.arange(9, device=winners.device) % 3
    return around(scores) / covering, around(winners) + thirds


def transfer(value: Tensor, weights: Tensor, columns: Tensor) -> Tensor:
    """Eq. 20 and the fold after it: average the winners' 6x6 patches of `value`, each times its score.

    A patch is 3x3 cells and stays in its row, so each cell of the result is a weighted sum of nine cells
    from the same row of `value`, and no patch need be unfolded. `weights` and `columns` are `overlap`'s.
    """
    batch, rows, width, _ = weights.shape
    channels = value.shape[-1]
    cells = reflect(value, 0, 2).reshape(batch * rows, 2, -1, 2 * channels).transpose(1, 2)
    row_starts = torch.arange(batch * rows, device=value.device).view(batch, rows, 1, 1) * cells.shape[1]
    summed = F.embedding_bag(
        (row_starts + columns).view(-1, 9),
        cells.reshape(-1, 4 * channels).to(weights.dtype),
        per_sample_weights=weights.view(-1, 9),
        mode="sum",
    )
    return summed.view(batch, rows, width, 2, -1).transpose(2, 3).reshape(batch, 2 * rows, -1, channels)


class CrossMerge(nn.Module):
    """CMB (Eq. 18 to 21). The authors' network adds a gain for each view: `beta` left, `gamma` right."""

    def __init__(self, channels: int, initial_gain: float) -> None:
        super().__init__()
        self.match = Projection(channels, channels // 4)
        self.value = Projection(channels, channels)
        self.beta = gain(channels, initial_gain)
        self.gamma = gain(channels, initial_gain)

    def forward(self, features: Tensor, search: int = 0) -> Tensor:
        """(left views + right views, height, width, channels) -> the same shape. Both sides are even."""
        match = self.match(features).to(features.dtype)
        value = self.value(features)
        to_left, to_right = self.borrow(match, other_views(value), search).chunk(2)
        return features + torch.cat([self.beta * to_left, self.gamma * to_right])

    def borrow(self, match: Tensor, other_value: Tensor, search: int) -> Tensor:
        """Gather for each pixel the values of the other view's patches that match those around it."""
        match = pixels(F.avg_pool2d(planes(match), 2))
        scores, winners = best_matches(match, widen(other_views(match), search, 1))
        return transfer(widen(other_value, search, 2), *overlap(scores, winners))


class PixelMerge(CrossMerge):
    """What Table 8 compares CMB with: attention from each pixel to all pixels of the rows searched.

    The paper gives no formula. Ours is scaled dot-product attention at full size, over 2n + 1 rows.
    """

    def borrow(self, match: Tensor, other_value: Tensor, search: int) -> Tensor:
        """Gather for each pixel a softmax-weighted sum of the other view's values."""
        keys = widen(other_views(match), search, 1)
        values = widen(other_value, search, 1)
        # Fused attention, which never holds all the logits, wants one width for keys and values.
        scale = match.shape[-1] ** -0.5
        padding = (0, values.shape[-1] - match.shape[-1])
        return F.scaled_dot_product_attention(
            F.pad(match, padding), F.pad(keys, padding), values, scale=scale
        )
