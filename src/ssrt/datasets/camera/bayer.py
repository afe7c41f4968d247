"""A colour filter array, and the ways in which cameras fill in the two colours that each pixel lacks."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.datasets.camera.filters import like


def colour_filters(pictures: Tensor, phase: np.ndarray) -> Tensor:
    """Return (3, height, width), which is 1 where a pixel sees that colour. `phase` is a row and a column."""
    rows, columns = (
        (np.arange(length) + first) % 2 for length, first in zip(pictures.shape[-2:], phase, strict=True)
    )
    return like(rows[:, None] + columns == np.arange(3)[:, None, None], pictures)


def _fill(values: Tensor, filters: Tensor) -> Tensor:
    """Interpolate bilinearly between the pixels at which `filters` is 1."""

    def spread(planes: Tensor) -> Tensor:
        padded = F.pad(planes, (1, 1, 1, 1))
        rows = padded[..., :-2, :] + 2 * padded[..., 1:-1, :] + padded[..., 2:, :]
        return rows[..., :-2] + 2 * rows[..., 1:-1] + rows[..., 2:]

    return (spread(values * filters) / spread(filters).clamp(min=1)).lerp(values, filters)


def _green_along_rows(raw: Tensor) -> tuple[Tensor, Tensor]:
    """Estimate green as Hamilton and Adams do, and say how much the picture changes in that direction."""
    far_left, left, _, right, far_right = F.pad(raw, (2, 2, 0, 0), "reflect").unfold(-1, 5, 1).unbind(-1)
    curvature = 2 * raw - far_left - far_right
    return (left + right) / 2 + curvature / 4, (left - right).abs() + curvature.abs()


def demosaic(raw: Tensor, filters: Tensor, *, bilinear: bool, edge_directed: bool) -> Tensor:
    """Turn (pictures, 1, height, width) into three colours."""
    if bilinear or min(raw.shape[-2:]) < 3:
        return _fill(raw, filters)
    across, change_across = _green_along_rows(raw)
    down, change_down = _green_along_rows(raw.mT)
    weight = torch.full_like(raw, 0.5)
    if edge_directed:
        weight = (change_across**2 + 1e-8) / (change_across**2 + change_down.mT**2 + 2e-8)
    green = across.lerp(down.mT, weight).lerp(raw, filters[1])
    return green + _fill(raw - green, filters)
