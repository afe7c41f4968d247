"""MATLAB's bicubic `imresize`, bit for bit. The published scores all rest on inputs made with it."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

Picture = NDArray[np.uint8]
"""(height, width, 3) bytes."""


def trim(picture: Picture, scale: int) -> Picture:
    """Cut the right and the bottom to a multiple of `scale`."""
    height, width = picture.shape[:2]
    return picture[: height - height % scale, : width - width % scale]


def downscale(picture: Picture, scale: int) -> Picture:
    """Shrink a picture whose sides are multiples of `scale`: height first, rounding after each pass."""
    shorter = _shrink_rows(picture, scale)
    return np.ascontiguousarray(_shrink_rows(shorter.swapaxes(0, 1), scale).swapaxes(0, 1))


def shrinking_weights(scale: int) -> NDArray[np.float64]:
    """Return the weights of the rows around one output row."""
    margin = 3 * scale // 2  # How far the stretched kernel reaches past the rows that an output row covers.
    distance = np.abs(np.arange(-margin, scale + margin) - (scale - 1) / 2) / scale
    near = (1.5 * distance - 2.5) * distance**2 + 1
    far = ((-0.5 * distance + 2.5) * distance - 4) * distance + 2
    weights = np.where(distance <= 1, near, far)
    return weights / weights.sum()


def _shrink_rows(picture: Picture, scale: int) -> Picture:
    weights = shrinking_weights(scale)
    margin = (len(weights) - scale) // 2
    padded = np.pad(picture, ((margin, margin), (0, 0), (0, 0)), mode="symmetric")
    # Sums are exact in float32 at x2 and x4. At x3 they are multiples of 1/81, so never near a half.
    rows = padded.astype(np.float32, order="C").reshape(len(padded), -1)
    total = sliding_window_view(rows, len(weights), axis=0)[::scale] @ weights.astype(np.float32)
    return np.floor(total + 0.5).clip(0, 255).astype(np.uint8).reshape(-1, *picture.shape[1:])
