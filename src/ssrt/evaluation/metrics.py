"""PSNR and SSIM as the paper computes them, on (3, height, width) pictures in 0 to 1."""

from functools import partial

from torch import Tensor

from ssrt.engines.bands import bands
from ssrt.geometry.filters import box_means

SSIM_WINDOW = 7
BAND_PIXELS = 1 << 15
"""SSIM's many passes stay in the cache on bands of this size."""


def psnr(picture: Tensor, truth: Tensor) -> float:
    """Peak signal-to-noise ratio in dB, over all three channels. Infinite for equal pictures."""
    return float(-10 * (picture.double() - truth.double()).square().mean().log10())


def ssim(picture: Tensor, truth: Tensor) -> float:
    """Structural similarity with scikit-image's defaults: whole uniform 7x7 windows, sample variances."""
    height, width = (side - SSIM_WINDOW + 1 for side in picture.shape[1:])
    total = 0.0
    for band in bands(0, height, max(BAND_PIXELS // width, 2 * SSIM_WINDOW)):
        rows = slice(band.start, band.stop + SSIM_WINDOW - 1)
        total += float(_similarities(picture[:, rows].double(), truth[:, rows].double()).sum())
    return total / (len(picture) * height * width)


def _similarities(x: Tensor, y: Tensor) -> Tensor:
    mean = partial(box_means, side=SSIM_WINDOW)
    mean_x, mean_y = mean(x), mean(y)
    product = mean_x * mean_y
    squares = mean_x**2 + mean_y**2
    unbiased = SSIM_WINDOW**2 / (SSIM_WINDOW**2 - 1)
    covariance = unbiased * (mean(x * y) - product)
    variances = unbiased * (mean(x * x + y * y) - squares)
    luminance = (2 * product + 0.01**2) / (squares + 0.01**2)
    structure = (2 * covariance + 0.03**2) / (variances + 0.03**2)
    return luminance * structure
