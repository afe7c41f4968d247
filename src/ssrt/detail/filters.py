"""Blurring, resizing and warping of (channels, height, width) tensors."""

import math

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.engines.sampling import sample

COARSE_REACH = 4
"""The input pixels on either side that `coarse_part` reads."""


def blur(planes: Tensor, sigma: float) -> Tensor:
    """Apply a Gaussian blur, repeating the edges."""
    radius = math.ceil(3 * sigma)
    taps = [math.exp(-((offset / sigma) ** 2) / 2) for offset in range(-radius, radius + 1)]
    first, *others = (tap / math.fsum(taps) for tap in taps)
    planes = F.pad(planes, (radius,) * 4, "replicate")
    for axis in (1, 2):  # A convolution of so few channels takes several times as long.
        shifted = planes.unfold(axis, len(taps), 1).unbind(-1)
        planes = shifted[0] * first
        for tap, each in zip(others, shifted[1:], strict=True):
            planes.add_(each, alpha=tap)
    return planes


def high_pass(planes: Tensor, sigma: float) -> Tensor:
    return planes - blur(planes, sigma)


def coarse_part(planes: Tensor, scale: int) -> Tensor:
    """Blur an enlarged picture by one input pixel, which is far quicker at the input's size."""
    # Pooling and stretching blur too: their variances of 1/12 and 1/6 make up the rest.
    return stretch(blur(F.avg_pool2d(planes, scale), math.sqrt(3 / 4)), *planes.shape[1:])


def resize(planes: Tensor, height: int, width: int) -> Tensor:
    """Resize bicubically, with antialiasing."""
    if planes.shape[1:] == (height, width):
        return planes
    return F.interpolate(planes[None], (height, width), mode="bicubic", antialias=True)[0]


def stretch(planes: Tensor, height: int, width: int) -> Tensor:
    """Enlarge bilinearly, which never overshoots."""
    return F.interpolate(planes[None], (height, width), mode="bilinear")[0]


def warp(planes: Tensor, flow: Tensor, mode: str = "bilinear", top: int = 0) -> Tensor:
    """Sample `planes` at each pixel's position plus its (x, y) in `flow`, whose first row is row `top`."""
    places = flow.clone()
    places[0] += torch.arange(flow.shape[2], device=flow.device)
    places[1] += torch.arange(top, top + flow.shape[1], device=flow.device)[:, None]
    return sample(planes, places, mode)
