"""PSNR and SSIM as the paper computes them, on (3, height, width) pictures in 0 to 1."""

from torch import Tensor

SSIM_WINDOW = 7


def psnr(picture: Tensor, truth: Tensor) -> float:
    """Peak signal-to-noise ratio in dB, over all three channels. Infinite for equal pictures."""
    return float(-10 * (picture.double() - truth.double()).square().mean().log10())


def ssim(picture: Tensor, truth: Tensor) -> float:
    """Structural similarity with scikit-image's defaults: whole uniform 7x7 windows, sample variances."""

    def mean(values: Tensor) -> Tensor:
        for axis in (-2, -1):
            first, *others = values.unfold(axis, SSIM_WINDOW, 1).unbind(-1)
            values = first.clone()
            for other in others:
                values += other
        return values / SSIM_WINDOW**2

    x, y = picture.double().contiguous(), truth.double().contiguous()
    mean_x, mean_y = mean(x), mean(y)
    product = mean_x * mean_y
    squares = mean_x**2 + mean_y**2
    unbiased = SSIM_WINDOW**2 / (SSIM_WINDOW**2 - 1)
    covariance = unbiased * (mean(x * y) - product)
    variances = unbiased * (mean(x * x + y * y) - squares)
    luminance = (2 * product + 0.01**2) / (squares + 0.01**2)
    structure = (2 * covariance + 0.03**2) / (variances + 0.03**2)
    return float((luminance * structure).mean())
