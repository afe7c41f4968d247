"""Box filters for (..., height, width)."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Values = NDArray[Any]


def _running_sums(values: Any, side: int) -> Any:
    """Sum each `side` neighbours along the last axis, by doubling the runs."""
    if side == 1:
        return values
    half = _running_sums(values, side // 2)
    sums = half[..., : -(side // 2)] + half[..., side // 2 :]
    return sums[..., :-1] + values[..., side - 1 :] if side % 2 else sums


def box_means(pictures: Any, side: int) -> Any:
    """Average every whole square of this side, in a NumPy array or a PyTorch tensor."""
    return _running_sums(_running_sums(pictures.mT, side).mT, side) / side**2


def box_blur(pictures: Values, radius: int) -> Values:
    """Average the square around each pixel, repeating the edges."""
    return box_means(
        np.pad(pictures, [(0, 0)] * (pictures.ndim - 2) + [(radius, radius)] * 2, "edge"), 2 * radius + 1
    )
