"""Upscaling a video's frames with a search that moves only when the views do."""

from typing import Any

import torch
from numpy.typing import NDArray
from torch import Tensor

from ssrt.engines.search import Guide, SearchPlan
from ssrt.progress import ignore
from ssrt.upscaler.alignment import MARGIN, RECTIFIED
from ssrt.upscaler.upscaler import Search, Upscaler
from ssrt.upscaler.views import take_apart

ROW_TOLERANCE = 0.5
"""Pixels by which the row offsets may move, on average, before the search follows."""


def still_serves(old: Guide, new: Guide) -> bool:
    """Whether `new` is no reason to change. A frame with nothing to match, as in a fade, is none."""
    if new is RECTIFIED:
        return True
    (least, greatest), (new_least, new_greatest) = old.disparities, new.disparities
    covers = least <= new_least + MARGIN and new_greatest - MARGIN <= greatest
    drift = (old.row_offsets - new.row_offsets).mean(dim=1).abs().mean()
    return old is not RECTIFIED and covers and bool(drift < ROW_TOLERANCE)


class SteadyUpscaler:
    """Each frame's own estimate differs a little with its noise, and patches would jump between rows."""

    def __init__(self, upscaler: Upscaler, search: Search) -> None:
        self._upscaler, self._search, self._guide = upscaler, search, RECTIFIED

    def __call__(self, left: NDArray[Any], right: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
        """Enlarge the next frame."""
        return self._upscaler._enlarge(take_apart(left), take_apart(right), self._plan, ignore)

    def _plan(self, pair: Tensor) -> SearchPlan:
        plan = self._upscaler._plan(pair, self._search)
        if not isinstance(plan, Guide):
            return plan
        if not still_serves(self._guide, plan):
            self._guide = plan
        return self._guide

    def state(self) -> Any:
        """What it remembers, as JSON."""
        return (
            None if self._guide is RECTIFIED else [self._guide.disparities, self._guide.row_offsets.tolist()]
        )

    def restore(self, state: Any) -> None:
        """Take up what `state` gave."""
        self._guide = Guide(state[0], torch.tensor(state[1], dtype=torch.float64)) if state else RECTIFIED
