"""A search for a video's frames, which moves only when the views do."""

from typing import Any

import torch
from torch import Tensor

from ssrt.engines.search import Guide
from ssrt.upscaler.guide import MARGIN, RECTIFIED, estimate_guide

ROW_TOLERANCE = 0.5
"""Pixels by which the row offsets may move, on average, before the search follows."""


def still_serves(old: Guide, new: Guide) -> bool:
    """Tell whether `new` is no reason to change. A frame with nothing to match, as in a fade, is none."""
    if new is RECTIFIED:
        return True
    (least, greatest), (new_least, new_greatest) = old.disparities, new.disparities
    covers = least <= new_least + MARGIN and new_greatest - MARGIN <= greatest
    drift = (old.row_offsets - new.row_offsets).mean(dim=1).abs().mean()
    return old is not RECTIFIED and covers and bool(drift < ROW_TOLERANCE)


class SteadySearch:
    """Each frame's own estimate differs a little with its noise, and patches would jump between rows."""

    def __init__(self) -> None:
        self._guide = RECTIFIED

    def __call__(self, pair: Tensor) -> Guide:
        """Return the guide for the next frame."""
        if not still_serves(self._guide, guide := estimate_guide(pair)):
            self._guide = guide
        return self._guide

    def state(self) -> Any:
        """Return what it remembers, as JSON."""
        return (
            None if self._guide is RECTIFIED else [self._guide.disparities, self._guide.row_offsets.tolist()]
        )

    def restore(self, state: Any) -> None:
        """Take up what `state` gave."""
        self._guide = Guide(state[0], torch.tensor(state[1], dtype=torch.float64)) if state else RECTIFIED
