"""`--search auto`: how far the rows of a pair disagree, and which disparities it has."""

from typing import Any

import torch
from torch import Tensor

from ssrt.engines.search import Guide
from ssrt.geometry.landmarks import SIDE, find_landmarks

ROW_REACH = 24
"""The greatest row offset that is looked for, in pixels, or `ROW_FRACTION` of the height if that is more."""
ROW_FRACTION = 0.02
LEAST_LANDMARKS = 12
GRID = 17
COVER = 0.8
"""The fraction of landmarks whose rows are searched."""
MARGIN = 16
"""Pixels of disparity that are searched beyond those of the landmarks."""
ROW_TOLERANCE = 0.5
"""Pixels by which a video's row offsets may move, on average, before the search follows."""
STUDY_EVERY = 4
"""Frames from one study of a video's views to the next. `MARGIN` covers the motion in between."""

RECTIFIED = Guide((-128, 128), torch.zeros(2, 2, GRID, GRID, dtype=torch.float64))


def _terms(places: Tensor) -> Tensor:
    """(..., 2) in -1 to 1 -> the terms of a quadratic, which covers shift, roll, zoom and toe-in."""
    y, x = places.unbind(-1)
    return torch.stack([torch.ones_like(x), x, y, x * y, x * x, y * y], dim=-1)


def _fit(terms: Tensor, offsets: Tensor) -> Tensor:
    """Fit by least squares, with less and less weight on points far from the last fit.

    Slopes lean towards none.
    """
    ridge = torch.diag(torch.tensor([1e-6, 0.3, 0.3, 0.3, 1, 1], dtype=terms.dtype))
    errors = offsets - offsets.median()
    for _ in range(10):
        weights = 1 / (1 + (errors / (3 * errors.abs().median() + 0.2)) ** 2) ** 2
        weighted = terms.T * weights
        coefficients = torch.linalg.solve(weighted @ terms + ridge, weighted @ offsets)
        errors = offsets - terms @ coefficients
    return coefficients


def estimate_guide(views: Tensor) -> Guide:
    """Study a pair, (2, 3, height, width). Views with too little in common are taken to be rectified."""
    height, width = views.shape[-2:]
    if min(height, width) < 3 * SIDE:
        return RECTIFIED
    reach = max(ROW_REACH, round(ROW_FRACTION * height))
    grey = views.mean(dim=1)
    found = find_landmarks(grey if grey.is_cuda else grey.cpu().numpy(), reach)
    points, moves = (torch.as_tensor(each).cpu().double() for each in found[:2])
    if len(points) < LEAST_LANDMARKS:
        return RECTIFIED
    axis = torch.linspace(-1, 1, GRID, dtype=torch.float64)
    size = torch.tensor([height, width])
    grid = _terms(torch.stack(torch.meshgrid(axis, axis, indexing="ij"), dim=-1))
    offsets = []
    for places, rows in ((points, moves[:, 0]), (points + moves, -moves[:, 0])):
        terms = _terms(2 * places / size - 1)
        coefficients = _fit(terms, rows)
        errors = (rows - terms @ coefficients).abs()
        if errors.median() > reach / 8:
            return RECTIFIED
        sound = errors < 6 * errors.median() + 0.5
        spread = errors[sound].quantile(COVER)
        offsets.append(torch.stack([grid @ coefficients - spread, grid @ coefficients + spread]))
    least, greatest = (-moves[sound, 1]).quantile(torch.tensor([0.01, 0.99], dtype=moves.dtype)).tolist()
    return Guide((least - MARGIN, greatest + MARGIN), torch.stack(offsets).clamp(-2 * reach, 2 * reach))


def still_serves(old: Guide, new: Guide) -> bool:
    """Tell whether the old guide is still good enough.

    A frame with nothing to match, as in a fade, keeps it.
    """
    if new is RECTIFIED:
        return True
    least, greatest = old.disparities
    new_least, new_greatest = new.disparities
    covers = least <= new_least + MARGIN and new_greatest - MARGIN <= greatest
    drift = (old.row_offsets - new.row_offsets).mean(dim=1).abs().mean()
    return old is not RECTIFIED and covers and bool(drift < ROW_TOLERANCE)


class SteadySearch:
    """A guide for video that changes only when the views move, since noise would make patches jump."""

    def __init__(self) -> None:
        self._guide = RECTIFIED
        self.studied: dict[int, Guide] = {}
        """The guides of coming frames, by their numbers, if another thread has estimated them."""

    def __call__(self, pair: Tensor, frame: int = 0) -> Guide:
        """Return the guide for the next frame, which has the given number."""
        is_due = frame % STUDY_EVERY == 0 or self._guide is RECTIFIED
        studied = self.studied.get(frame)
        if is_due and not still_serves(self._guide, guide := studied or estimate_guide(pair)):
            self._guide = guide
        return self._guide

    def state(self) -> Any:
        """Return the current guide, as JSON."""
        return (
            None if self._guide is RECTIFIED else [self._guide.disparities, self._guide.row_offsets.tolist()]
        )

    def restore(self, state: Any) -> None:
        """Load what `state` returned."""
        self._guide = Guide(state[0], torch.tensor(state[1], dtype=torch.float64)) if state else RECTIFIED
