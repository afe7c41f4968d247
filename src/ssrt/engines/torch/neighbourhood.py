"""Neighbourhood attention as fused attention over tiles, with its norm and its residual."""

from functools import lru_cache
from itertools import groupby
from typing import NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.engines.bands import band_height, bands
from ssrt.engines.folding import fold_input, fold_output
from ssrt.engines.hardware import DTYPES
from ssrt.engines.parts import Branch
from ssrt.engines.torch.convolution import Convolution, FoldedProjection
from ssrt.model.neighbourhood import HEAD_WIDTH, Tiling, tile_axis, tile_bias

LEAST_ROWS = 16
"""A band projects k + 1 rows besides its own, so thinner bands would mostly repeat work."""


class Axis(NamedTuple):
    """A tiled axis, with what would otherwise have to be read back from a GPU in every pass."""

    tiling: Tiling
    first_keys: list[int]
    runs: list[tuple[int, int]]
    """The (first, stop) of each run of tiles with equal offsets: the interior, and each near a border."""
    patterns: Tensor
    """The offsets of each run."""
    run_of_tile: Tensor


@lru_cache(maxsize=16)
@torch.inference_mode(False)
def tiled(length: int, neighbourhood: int, device: torch.device) -> Axis:
    """Tile an axis as the model does."""
    tiling = tile_axis(length, neighbourhood, torch.device("cpu"))
    lengths = torch.tensor([len(list(run)) for _, run in groupby(tiling.offsets.flatten(1).tolist())])
    stops = lengths.cumsum(0)
    return Axis(
        Tiling(*(each.to(device) for each in tiling)),
        tiling.keys[:, 0].tolist(),
        list(zip((stops - lengths).tolist(), stops.tolist(), strict=True)),
        tiling.offsets[stops - 1].to(device),
        torch.repeat_interleave(lengths).to(device),
    )


class Neighbourhood:
    """target = source + beta * attention(norm(source)).

    Keys and values are copied once into strips, one for each column of tiles. Going down a strip, the keys
    of each tile are then an overlapping view, and all its interior tiles share one bias.
    """

    def __init__(self, branch: Branch, precision: str) -> None:
        layer = branch.layer
        dtype = DTYPES[precision]
        self.dtype = dtype
        self.project = FoldedProjection(fold_input(branch), dtype, normalises=True)
        self.output = Convolution(*fold_output(branch), dtype)
        self.temperature = layer.temperature[:, None].float().clone()
        self.bias = (layer.position_bias * layer.temperature[:, None, None]).to(dtype)
        self.heads = len(self.bias)
        self.side = (self.bias.shape[-1] + 1) // 2

    def __call__(self, source: Tensor, target: Tensor) -> None:
        height, width, _ = source.shape
        rows, first_keys, runs, _, _ = tiled(height, self.side, source.device)
        columns, _, _, patterns, pattern_of_strip = tiled(width, self.side, source.device)
        tile, span = rows.offsets.shape[1:]
        rows_in_band = band_height(source.device, width * self.project.bytes_per_pixel, tile, LEAST_ROWS)
        for first, stop in runs:
            bias = tile_bias(self.bias, rows.offsets[first, None], patterns).index_select(0, pattern_of_strip)
            for tiles in bands(first, stop, rows_in_band // tile):
                band = slice(tiles.start * tile, tiles.stop * tile)
                reached = slice(first_keys[tiles.start], first_keys[tiles.stop - 1] + span)
                own_rows = slice(band.start - reached.start, band.stop - reached.start)
                attended = self._attend(self.project(source, reached), own_rows, rows, columns, bias)
                torch.add(source[band], self.output(attended), out=target[band])

    def _attend(self, qkv: Tensor, own_rows: slice, rows: Tiling, columns: Tiling, bias: Tensor) -> Tensor:
        """Attention for `own_rows` of (rows, width, 3 x channels), which holds just the rows they reach."""
        height, width, _ = qkv.shape
        tile, span = rows.offsets.shape[1:]
        strips, strip_width, key_width = columns.offsets.shape
        qkv = qkv.view(height, width, 3, self.heads, HEAD_WIDTH)
        lengths = torch.linalg.vector_norm(qkv[:, :, :2], dim=-1, keepdim=True).float().clamp_(min=1e-12)
        qkv[:, :, 1].mul_(lengths[:, :, 1].reciprocal().to(self.dtype))
        qkv[own_rows, :, 0].mul_((self.temperature / lengths[own_rows, :, 0]).to(self.dtype))

        vectors = qkv.view(-1, HEAD_WIDTH)
        places = torch.arange(len(vectors), device=qkv.device).view(height, width, 3, self.heads)

        def cut(places: Tensor, columns: Tensor) -> Tensor:
            """The vectors at (rows, width, heads) places -> (strips x heads, pixels of a strip, 32)."""
            index = places[:, columns].permute(1, 3, 0, 2).flatten()
            return vectors.index_select(0, index).view(strips * self.heads, -1, HEAD_WIDTH)

        q = cut(places[own_rows, :, 0], columns.queries).unflatten(1, (-1, tile * strip_width))
        k, v = (
            cut(places[:, :, part], columns.keys).unfold(1, span * key_width, tile * key_width).mT
            for part in (1, 2)
        )
        attended = F.scaled_dot_product_attention(q, k, v, bias.flatten(0, 1)[:, None], scale=1.0)
        attended = attended.unflatten(2, (tile, strip_width)).unflatten(0, (strips, self.heads))
        return attended.permute(2, 3, 0, 4, 1, 5).reshape(-1, width, self.heads * HEAD_WIDTH)
