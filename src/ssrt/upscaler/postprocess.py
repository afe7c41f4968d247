"""What is done to a pair, (2 views, channels, height, width), before the network and after it."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.engines.bands import band_height, bands
from ssrt.engines.bicubic import quick_bicubic
from ssrt.engines.heap import allocate
from ssrt.engines.sampling import sample
from ssrt.geometry.alignment import Correction
from ssrt.media.layouts import Size

LEAST_WARP_SCALE = 0.8
"""A warp has no antialiasing, so it never shrinks more than this. A resize then does the rest."""


def match_colours(pair: Tensor, curves: Tensor) -> None:
    """Map each plane, in place, by its curve among (2 views, 3, evenly spaced levels)."""
    for plane, curve in zip(pair.flatten(0, 1), curves.flatten(0, 1), strict=True):
        places = plane.clamp_(0, 1).mul_(len(curve) - 1)
        below = places.int().clamp_(max=len(curve) - 2)
        torch.lerp(curve[below], curve[1:][below], places - below, out=plane)


def restore_grain(enlarged: Tensor, views: Tensor, fraction: float) -> None:
    """Add back a fraction of the noise that the network took out of `views`."""
    removed = views - F.interpolate(enlarged, views.shape[-2:], mode="bicubic", antialias=True)
    # At edges the difference is blur, not grain, and is far larger than the typical one.
    limit = 4 * removed[..., ::3, ::3].abs().flatten(1).median(dim=1).values.view(-1, 1, 1, 1)
    for result, grain in zip(enlarged, removed.clamp_(-limit, limit), strict=True):
        result.add_(quick_bicubic(grain[None], enlarged.shape[-1] // views.shape[-1])[0], alpha=fraction)


def resample(enlarged: Tensor, size: Size, correction: Correction | None) -> Tensor:
    """Bring both views to `size`, through `correction` if there is one."""
    if correction is not None:
        present = enlarged.shape[-1] * correction.kept[0], enlarged.shape[-2] * correction.kept[1]
        width, height = (
            wanted if wanted >= LEAST_WARP_SCALE * side else round(side)
            for wanted, side in zip(size, present, strict=True)
        )
        enlarged = _warp(enlarged, (width, height), correction)
    if enlarged.shape[-2:] == size[::-1]:
        return enlarged
    shrinks = size[0] < enlarged.shape[-1] or size[1] < enlarged.shape[-2]
    return F.interpolate(enlarged, size[::-1], mode="bicubic", antialias=shrinks)


def _warp(pictures: Tensor, size: Size, correction: Correction) -> Tensor:
    width, height = size
    x, y = ((torch.arange(side, device=pictures.device) + 0.5) * (2 / side) - 1 for side in size)
    rows, columns = pictures.shape[2:]
    to_pixels = np.array([[columns, 0, columns - 1], [0, rows, rows - 1], [0, 0, 2]])
    sources = torch.from_numpy(to_pixels @ correction.sources()).to(pictures)
    result = allocate(pictures.device, 2, pictures.shape[1], height, width)
    for view, target, source in zip(pictures, result, sources, strict=True):
        across, down, constant = source[..., None, None].unbind(1)
        planes, first_row = view.contiguous(), across * x + constant
        for band in bands(0, height, band_height(pictures.device, 12 * width, least=1)):
            places = first_row + down * y[band, None]
            target[:, band] = sample(planes, places[:2].div_(places[2]))
    return result


def letterbox(pictures: Tensor, size: Size, value: float, above: float) -> Tensor:
    """Put pictures in a frame of `size`, with this share of the spare rows above them."""
    across, down = size[0] - pictures.shape[-1], size[1] - pictures.shape[-2]
    padding = across // 2, across - across // 2, int(down * above), down - int(down * above)
    return F.pad(pictures, padding, value=value) if across or down else pictures
