"""Cross-merging by the native kernels."""

import torch
from torch import Tensor

from ssrt.engines.folding import fold_projection
from ssrt.engines.heap import allocate
from ssrt.engines.merging import BandedMerge, Matches, Values
from ssrt.engines.native.library import Kernels
from ssrt.engines.parts import Searching
from ssrt.engines.search import Candidates

BAND_BYTES = 4 << 20
"""Bytes of values for each thread. The values are read back at once, so they should fit the L3 cache."""

CANDIDATES_A_PIXEL = 300
"""The number of candidate comparisons that take about as long as one pixel of the feed-forward."""


class Merge(BandedMerge):
    """The native merge. Matching always uses the float32 kernels, since rounding would pick other patches."""

    def __init__(self, part: Searching, precision: str) -> None:
        layer = part.layer
        self.kernels = Kernels(precision)
        self.exact = Kernels("fp32")
        self.matching = self.exact.projection(fold_projection(layer.match), normalises=False)
        self.value_for = [
            self.kernels.projection(fold_projection(layer.value, gain=gain), normalises=False)
            for gain in (layer.beta, layer.gamma)
        ]

    def describe(self, features: Tensor) -> Tensor:
        """Return (height, width / 2, channels): the sums of two pixels side by side."""
        height, width, channels = features.shape
        cells = allocate(features.device, height, width // 2, channels // 4)
        self.exact.sweep("project_cells", height, width, self.matching, features, cells)
        return cells

    def match(self, own: Tensor, other: Tensor, candidates: Candidates) -> Matches:
        rows, columns = len(own) // 2, own.shape[1]
        found = Matches(own.new_empty(rows, columns), own.new_empty(rows, columns, dtype=torch.int32))
        cost = 1 + columns * candidates.span * candidates.starts.shape[-1] // CANDIDATES_A_PIXEL
        self.exact.sweep("match", rows, cost, candidates, own, other, found, unit=1)
        return found

    def band_height(self, features: Tensor) -> int:
        return 2 * max(BAND_BYTES * torch.get_num_threads() // features[0].nbytes // 2, 8)

    def value_space(self, features: Tensor, rows: int) -> Tensor:
        return allocate(features.device, rows, *features.shape[1:])

    def project(self, view: int, other: Tensor, band: slice, values: Tensor) -> None:
        self.kernels.call("project", band, self.value_for[view], other, values)

    def borrow(
        self, source: Tensor, target: Tensor, band: slice, values: Values, matches: Matches, where: Candidates
    ) -> None:
        self.exact.call("borrow", band, where, matches, *values, source, target)
