"""The attention within a view. Features are (2 views, channels, height, width)."""

import math
from typing import NamedTuple

import torch.nn.functional as F
from torch import Tensor

from ssrt.export.graph import Value
from ssrt.model.neighbourhood import HEAD_WIDTH, TILE, NeighbourhoodAttention


class Size(NamedTuple):
    """The features' height and width, each a tensor of one element."""

    height: Value
    width: Value


def unit(vectors: Value) -> Value:
    """`F.normalize` along the last axis."""
    return vectors / vectors.then("ReduceL2", [-1]).then("Max", 1e-12)


def rolled(features: Value, by: int, length: Value, axis: int) -> Value:
    """`Tensor.roll`."""
    return features.take((length.places() - by) % length, axis)


class Tiles:
    """The model's `tile_axis` and `tile_pixels`, computed in the graph once for all layers."""

    def __init__(self, size: Size, window: int, neighbourhood: int) -> None:
        self.size = size
        self.tile = math.gcd(window, TILE)
        self.outside = 2 * neighbourhood - 1
        rows, columns = (self._axis(length, neighbourhood) for length in size)
        self.grid = [length // self.tile for length in size]
        self.queries, self.keys = (
            (down.then("Unsqueeze", [1, 3]) * size.width + across.then("Unsqueeze", [0, 2])).then(
                "Flatten", axis=2
            )
            for down, across in zip(rows[:2], columns[:2], strict=True)
        )
        self.row_offsets, self.column_offsets = rows[2], columns[2]

    def _axis(self, length: Value, neighbourhood: int) -> tuple[Value, Value, Value]:
        side = length.then("Min", neighbourhood)
        span = length.then("Min", self.tile + neighbourhood - 1)
        queries = length.places().shaped(-1, self.tile)
        first_key = (queries - side // 2).clamped(0, length - side)
        keys = first_key.cut(0, 1, 1).then("Min", length - span) + span.places()
        place, offsets = (
            keys.then("Unsqueeze", [1]) - each.then("Unsqueeze", [2]) for each in (first_key, queries)
        )
        near = place.then("Greater", -1) & (place < side)
        return queries, keys, near.then("Where", offsets + (neighbourhood - 1), self.outside)

    def attend(self, layer: NeighbourhoodAttention, qkv: Value) -> Value:
        """Return the model's `neighbourhood_attention`."""
        heads = len(layer.temperature)
        temperature = layer.temperature[:, None, None]
        parts = qkv.shaped(2, 3, heads, HEAD_WIDTH, -1).permuted(1, 0, 2, 4, 3)
        q, k, v = (parts.take(part, 0) for part in range(3))
        queries = (unit(q) * temperature).take(self.queries, 2)
        keys = unit(k).take(self.keys, 2)
        table = F.pad(layer.position_bias * temperature, (0, 1, 0, 1), value=-1e30)
        bias = qkv.graph.node("Gather", table, self.row_offsets, axis=1).take(self.column_offsets, 4)
        bias = bias.permuted(0, 1, 4, 2, 5, 3, 6).shaped(heads, self.grid[0] * self.grid[1], self.tile**2, -1)
        weights = (queries @ keys.permuted(0, 1, 2, 4, 3) + bias).then("Softmax", axis=-1)
        tiles = (weights @ v.take(self.keys, 2)).shaped(
            2, heads, *self.grid, self.tile, self.tile, HEAD_WIDTH
        )
        return tiles.permuted(0, 1, 6, 2, 4, 3, 5).shaped(2, -1, *self.size)


def window_attention(
    qkv: Value, temperature: Tensor, size: Size, window: int | None, shift: int = 0
) -> Value:
    """Build the model's `window_attention`, on a grid moved by `shift`.

    No `window` means the whole picture.
    """

    def moved(features: Value, by: int) -> Value:
        return rolled(rolled(features, by, size.height, 2), by, size.width, 3) if by else features

    rows, columns = (window, window) if window else size
    down = size.height // rows
    across = size.width // columns
    heads = len(temperature)
    grid = moved(qkv, -shift).shaped(2, 3, -1, down, rows, across, columns).permuted(1, 0, 3, 5, 2, 4, 6)
    parts = grid.shaped(3, down * across * 2, heads, -1, window**2 if window else size.height * size.width)
    q, k, v = (parts.take(part, 0) for part in range(3))
    weights = (unit(q) @ unit(k).permuted(0, 1, 3, 2) * temperature[:, None, None]).then("Softmax", axis=-1)
    windows = (weights @ v).shaped(2, down, across, -1, rows, columns)
    return moved(windows.permuted(0, 3, 1, 4, 2, 5).shaped(2, -1, *size), shift)
