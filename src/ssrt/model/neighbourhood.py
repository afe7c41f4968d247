"""Neighbourhood attention (EMNA, section 4.2.1), without NATTEN.

The neighbourhoods of a small tile of queries all lie inside a slightly larger tile of keys. So each
tile is ordinary attention, with a bias of minus infinity on keys outside the query's own square.
"""

import math
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssrt.model.layers import Projection

HEAD_WIDTH = 32
"""Channels in one head (the paper's d)."""

TILE = 4
"""The side of a tile of queries. Tiles of 8 waste more on masked keys, and were slower on an AMD EPYC."""


class Tiling(NamedTuple):
    """One axis of a picture, cut into tiles of queries."""

    queries: Tensor
    """(tiles, tile): the positions in each tile."""
    keys: Tensor
    """(tiles, span): the positions that any query of the tile attends to."""
    offsets: Tensor
    """(tiles, tile, span): key - query + k - 1, or 2k - 1 for a key outside the query's neighbourhood."""


def tile_axis(length: int, neighbourhood: int, device: torch.device) -> Tiling:
    """Tile an axis. At a border the neighbourhood slides inwards; on a shorter axis it is the whole axis."""
    tile = math.gcd(length, TILE)
    side = min(neighbourhood, length)
    span = min(tile + neighbourhood - 1, length)
    queries = torch.arange(length, device=device).view(-1, tile)
    first_key = (queries - side // 2).clamp(0, length - side)
    keys = first_key[:, :1].clamp(max=length - span) + torch.arange(span, device=device)
    place = keys[:, None, :] - first_key[:, :, None]
    offsets = keys[:, None, :] - queries[:, :, None] + neighbourhood - 1
    return Tiling(queries, keys, offsets.where((place >= 0) & (place < side), 2 * neighbourhood - 1))


def tile_pixels(rows: Tensor, columns: Tensor, width: int) -> Tensor:
    """Positions by tile on each axis -> (tiles, pixels of a tile) indices into a flattened picture."""
    return (rows[:, None, :, None] * width + columns[None, :, None, :]).flatten(2).flatten(0, 1)


def tile_bias(table: Tensor, row_offsets: Tensor, column_offsets: Tensor) -> Tensor:
    """(heads, 2k - 1, 2k - 1) -> (tiles, heads, queries, keys), minus infinity outside the neighbourhood."""
    table = F.pad(table, (0, 1, 0, 1), value=-math.inf)
    bias = table.index_select(1, row_offsets.flatten()).index_select(2, column_offsets.flatten())
    bias = bias.view(-1, *row_offsets.shape, *column_offsets.shape).permute(1, 4, 0, 2, 5, 3, 6)
    return bias.flatten(5, 6).flatten(3, 4).flatten(0, 1)


def neighbourhood_attention(qkv: Tensor, bias: Tensor, temperature: Tensor) -> Tensor:
    """softmax((q·k + bias) * temperature) v over each pixel's k x k neighbours, with q and k normalised.

    `qkv` is (batch, height, width, 3 x heads x 32), `bias` (heads, 2k - 1, 2k - 1) and `temperature`
    (heads,). The result is (batch, height, width, heads x 32).
    """
    batch, height, width, _ = qkv.shape
    heads = len(bias)
    neighbourhood = (bias.shape[-1] + 1) // 2
    rows, columns = (tile_axis(length, neighbourhood, qkv.device) for length in (height, width))
    queries = tile_pixels(rows.queries, columns.queries, width)
    keys = tile_pixels(rows.keys, columns.keys, width)

    def tiles(features: Tensor, index: Tensor) -> Tensor:
        """(batch, pixels, heads, 32) -> (batch, tiles, heads, pixels of a tile, 32)."""
        return features.index_select(1, index.flatten()).unflatten(1, index.shape).transpose(2, 3)

    q, k, v = qkv.reshape(batch, height * width, 3, heads, HEAD_WIDTH).unbind(2)
    q = F.normalize(q, dim=-1) * temperature[:, None].to(q.dtype)
    k = F.normalize(k, dim=-1)
    logits = tiles(q, queries) @ tiles(k, keys).mT
    logits = logits + tile_bias(bias * temperature[:, None, None], rows.offsets, columns.offsets).to(q.dtype)
    attended = logits.softmax(-1) @ tiles(v, keys)
    grid = (len(rows.queries), len(columns.queries))
    tile = (rows.queries.shape[1], columns.queries.shape[1])
    attended = attended.view(batch, *grid, heads, *tile, HEAD_WIDTH)
    return attended.permute(0, 1, 4, 2, 5, 3, 6).reshape(batch, height, width, -1)


class NeighbourhoodAttention(nn.Module):
    """EMNA (Eq. 11 and 12).

    The authors' network differs from the text: it normalises q and k, and multiplies by the temperature.
    """

    def __init__(self, channels: int, neighbourhood: int) -> None:
        super().__init__()
        heads = channels // HEAD_WIDTH
        offsets = 2 * neighbourhood - 1
        self.project = Projection(channels, 3 * channels)
        self.position_bias = nn.Parameter(0.02 * torch.randn(heads, offsets, offsets))
        self.temperature = nn.Parameter(torch.ones(heads))
        self.output = nn.Linear(channels, channels)

    def forward(self, features: Tensor) -> Tensor:
        """(batch, height, width, channels) -> the same shape."""
        qkv = self.project(features)
        return self.output(neighbourhood_attention(qkv, self.position_bias, self.temperature))
