"""Cross-merging in bands of rows, whichever engine does the arithmetic."""

from abc import ABC, abstractmethod
from typing import NamedTuple

from torch import Tensor

from ssrt.engines.bands import bands
from ssrt.engines.search import Candidates, Scope


class Matches(NamedTuple):
    """For each of (rows, columns) cells: its highest cosine, and the candidate that has it, as int32."""

    scores: Tensor
    winners: Tensor


class Values(NamedTuple):
    """Rows of a view's values from row `first` on, wrapping from the bottom to the top."""

    rows: Tensor
    first: int


class BandedMerge(ABC):
    """left + beta * borrowed from the right, and right + gamma * borrowed from the left."""

    def __call__(self, left: Tensor, right: Tensor, spare: Tensor, scope: Scope) -> None:
        """Write the new left features to `spare`, and the new right ones to `right`."""
        cells = [self.describe(left), self.describe(right)]
        candidates = scope.candidates
        matches = [self.match(cells[view], cells[1 - view], candidates[view]) for view in (0, 1)]
        del cells
        height = len(left)
        for view, (source, other, target) in enumerate([(left, right, spare), (right, left, right)]):
            up, down = scope.rows[view]
            # Values are projected for a band and the rows that it can reach, and so are never whole.
            rows = min(max(self.band_height(source), 4 * (down - up)), height)
            space = self.value_space(source, min(rows + down - up, height))
            for band in bands(0, height, rows):
                values = Values(space[: band.stop - band.start + down - up], band.start + up)
                first = values.first % height
                below = min(len(values.rows), height - first)
                self.project(view, other, slice(first, first + below), values.rows[:below])
                if below < len(values.rows):
                    self.project(view, other, slice(0, len(values.rows) - below), values.rows[below:])
                cell_rows = slice(band.start // 2, band.stop // 2)
                self.borrow(source, target, cell_rows, values, matches[view], candidates[view])

    @abstractmethod
    def describe(self, features: Tensor) -> Tensor:
        """Return what `match` needs of one view."""

    @abstractmethod
    def match(self, own: Tensor, other: Tensor, candidates: Candidates) -> Matches:
        """Return the best candidate for each cell of `own`."""

    @abstractmethod
    def band_height(self, features: Tensor) -> int:
        """Return an even number of rows to work on at once."""

    @abstractmethod
    def value_space(self, features: Tensor, rows: int) -> Tensor:
        """Allocate a buffer for the given number of rows of values."""

    @abstractmethod
    def project(self, view: int, other: Tensor, band: slice, values: Tensor) -> None:
        """Fill `values` with what a band of `other` offers to `view`, times that view's gain."""

    @abstractmethod
    def borrow(
        self, source: Tensor, target: Tensor, band: slice, values: Values, matches: Matches, where: Candidates
    ) -> None:
        """target = source + the model's `transfer`, for a band of rows of cells."""
