"""Giving an upscaled pair a single-view model's fine detail, the same in both eyes.

The stereo network's result keeps everything coarser than an input pixel. The left eye takes the finer
detail from the single-view model. The right eye takes the left's, warped, wherever the views match, and runs
the model only on the larger areas where they do not.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.choices import SOLE_ENGINES
from ssrt.detail.filters import COARSE_REACH, blur, coarse_part, resize, stretch, warp
from ssrt.detail.flow import Correspondence, match_views
from ssrt.detail.models import DetailSource, load_detail_model
from ssrt.detail.tiles import FADE, HALO, Tile, cover
from ssrt.engines.bands import bands, halo_rows
from ssrt.engines.hardware import choose_device, choose_precision
from ssrt.engines.search import Guide
from ssrt.errors import SSRTError
from ssrt.geometry.alignment import Correction
from ssrt.progress import Progress

CELL = 16
"""The side, in input pixels, of the squares on which the right eye either runs the model or does not."""
TILE_SIDE = 256
UNMATCHED_WITHIN, UNMATCHED_AROUND = 0.7, 0.25
"""A cell of the right eye runs the model if more than this fraction of it, or around it, has no match."""
CARRYING_SECONDS = 6e-6
"""The rough time that a CPU takes to match and carry each input pixel."""
BAND_PIXELS = 1 << 21


class DetailTransfer:
    """Adds one model's detail to pairs. A model that cannot be used is refused at once."""

    def __init__(self, source: DetailSource, strength: float, device: str, precision: str) -> None:
        self.strength = strength
        self._arguments = source if callable(source) else Path(source).absolute(), strength, device, precision
        chosen = choose_device(device)
        floating = choose_precision("auto" if precision in SOLE_ENGINES else precision, chosen)
        self._model = load_detail_model(source, chosen, floating)

    def __str__(self) -> str:
        source = self._arguments[0]
        name = source.stem if isinstance(source, Path) else "detail"
        return name if self.strength == 1 else f"{self.strength:g} {name}"

    def __reduce__(self) -> tuple[Any, ...]:
        return DetailTransfer, self._arguments

    def at_strength(self, strength: float) -> "DetailTransfer":
        """Return a transfer that shares this one's loaded model."""
        other = object.__new__(DetailTransfer)
        source, _, device, precision = self._arguments
        vars(other).update(vars(self), strength=strength, _arguments=(source, strength, device, precision))
        return other

    def expected_seconds(self, pixels: int, scale: int) -> float:
        """Estimate the time for views of this many input pixels: one eye, and part of the other."""
        carrying = CARRYING_SECONDS if self._model.device.type == "cpu" else 0
        return pixels * (1.6 * self._feed_scale(scale) ** 2 * self._model.seconds_per_pixel + carrying)

    def add_detail(
        self, enlarged: Tensor, views: Tensor, guide: Guide, correction: Correction | None, progress: Progress
    ) -> None:
        """Change `enlarged`, the stereo network's result for `views`, in place. Both are (2, 3, h, w).

        What `correction` will crop away gets no detail.
        """
        scale = enlarged.shape[3] // views.shape[3]
        with torch.autocast(enlarged.device.type, enabled=False):
            # The network has removed the noise and the JPEG blocks, which would mislead the matching.
            cleaned_left, cleaned_right = F.avg_pool2d(enlarged, scale)
            matches = match_views(cleaned_left, cleaned_right, guide)
            self._transfer(
                enlarged, views, matches, *self._choose_tiles(matches, correction, scale), progress
            )

    def _transfer(
        self,
        enlarged: Tensor,
        views: Tensor,
        matches: Correspondence,
        left_tiles: list[Tile],
        right_tiles: list[Tile],
        progress: Progress,
    ) -> None:
        height, width = views.shape[2:]
        scale = enlarged.shape[3] // width
        total = sum(tile.pixels for tile in (*left_tiles, *right_tiles))
        done = 0
        change = torch.empty_like(enlarged[0], dtype=torch.float16)

        def find_change(eye: int, tiles: Sequence[Tile]) -> None:
            nonlocal done
            change.zero_()
            for tile in tiles:
                tile.cut(change, scale).add_(self._change_in(tile, enlarged[eye], views[eye], scale))
                done += tile.pixels
                progress(done / total)

        left, right = enlarged
        rows_at_once = max(BAND_PIXELS // (width * scale**2), 16)
        find_change(0, left_tiles)
        carried = torch.empty_like(change)
        for rows in bands(0, height, rows_at_once):
            carried[:, _times(rows, scale)] = _carry(left, change, right, matches, rows, scale)
        for rows in bands(0, scale * height, scale * rows_at_once):
            left[:, rows].add_(change[:, rows], alpha=self.strength)
        find_change(1, right_tiles)
        for rows in bands(0, height, rows_at_once):
            band = _times(rows, scale)
            confidence = _enlarged_rows(matches.confidence, rows, scale)
            blended = change[:, band].float().lerp_(carried[:, band].float(), confidence)
            right[:, band].add_(blended, alpha=self.strength)

    def _feed_scale(self, scale: int) -> int:
        """A model whose own scale is too small is given the network's result at this scale, not the input."""
        return math.ceil(scale / self._model.scale)

    def _choose_tiles(
        self, matches: Correspondence, correction: Correction | None, scale: int
    ) -> tuple[list[Tile], list[Tile]]:
        """Choose where the left eye and the right eye run the model."""
        largest = min(self._model.fixed_size or [TILE_SIDE + 2 * HALO])
        side = largest // self._feed_scale(scale) - 2 * HALO
        if side < FADE:
            raise SSRTError(f"the detail model takes only {largest} pixels a side, too few for x{scale}")
        cell = min(CELL, side)
        shown = _shown(matches, correction)
        left, right = F.max_pool2d(shown, cell, ceil_mode=True) > 0
        unmatched = F.avg_pool2d((1 - matches.confidence) * shown[1], cell, ceil_mode=True)
        # Each tile pays for its halo, so the blur favours a few compact areas over scattered cells.
        right &= ((blur(unmatched, 1) > UNMATCHED_AROUND) | (unmatched > UNMATCHED_WITHIN))[0]
        size = matches.flow.shape[1:]
        return cover(left, cell, side // cell, *size), cover(right, cell, side // cell, *size)

    def _change_in(self, tile: Tile, enlarged: Tensor, view: Tensor, scale: int) -> Tensor:
        """Return the model's fine detail less the network's, faded towards the tile's borders."""
        base = tile.cut(enlarged, scale)
        given = tile.cut(view).to(base)
        if (feed_scale := self._feed_scale(scale)) > 1:
            given = resize(base, feed_scale * given.shape[1], feed_scale * given.shape[2])
        difference = resize(self._model(given), *base.shape[1:]) - base
        return (difference - coarse_part(difference, scale)) * tile.weights(scale).to(base)


def _shown(matches: Correspondence, correction: Correction | None) -> Tensor:
    """Return (2 views, height, width): 1 where a view's detail reaches the cropped result, and else 0."""
    if correction is None:
        return torch.ones_like(matches.flow)
    height, width = matches.flow.shape[1:]
    corners = correction.sources() @ np.array([[-1, 1, -1, 1], [-1, -1, 1, 1], [1, 1, 1, 1]])
    points = (corners[:, :2] / corners[:, 2:] + 1) / 2 * np.array([[width], [height]])
    shown = torch.zeros_like(matches.flow)
    for mask, view in zip(shown, points, strict=True):
        (left, top), (right, bottom) = view.min(axis=1) - FADE, view.max(axis=1) + FADE
        mask[max(int(top), 0) : int(bottom), max(int(left), 0) : int(right)] = 1
    rows, columns = (shown[1] * matches.confidence[0]).nonzero().T
    sources = columns + matches.flow[0, rows, columns].round().long()
    shown[0, rows, sources.clamp(0, width - 1)] = 1
    return shown


def _times(rows: slice, scale: int) -> slice:
    return slice(scale * rows.start, scale * rows.stop)


def _enlarged_rows(planes: Tensor, rows: slice, scale: int) -> Tensor:
    wider, inner = halo_rows(rows, 1, planes.shape[1])
    enlarged = stretch(planes[:, wider], scale * (wider.stop - wider.start), scale * planes.shape[2])
    return enlarged[:, _times(inner, scale)]


def _carry(
    left: Tensor, left_change: Tensor, right: Tensor, matches: Correspondence, rows: slice, scale: int
) -> Tensor:
    """Return, for some input rows, the left eye's new fine detail, warped, less the right eye's own."""
    height = matches.flow.shape[1]
    wider, inner = halo_rows(rows, COARSE_REACH, height)
    flow = scale * _enlarged_rows(matches.flow, wider, scale)
    confidence = _enlarged_rows(matches.confidence, wider, scale) + 1e-3
    source = _times(halo_rows(wider, math.ceil(flow[1].abs().max() / scale) + 2, height)[0], scale)
    detailed = left[:, source] + left_change[:, source]
    warped = warp(detailed, flow, "bicubic", top=scale * wider.start - source.start)
    difference = warped - right[:, _times(wider, scale)]
    # The local mean counts only matched pixels, so that a mismatch leaves no halo around itself.
    sums = coarse_part(torch.cat([difference * confidence, confidence]), scale)
    return (difference - sums[:3] / sums[3:])[:, _times(inner, scale)]
