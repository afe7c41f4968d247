"""The terms of the loss that need no network. Pictures are (left views + right views, 3, height, width)."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.model.network import bicubic

GUESSED_COSINE, PREDICTED_COSINE = 0.35, 0.65
"""Typical similarities of a network's detail to the ground truth's: in foliage, and on outlines."""
UNMATCHED_WEIGHT = 0.6
"""The cost of a fine error that has no match, beside a disagreement. At 0, invention would be free there."""
SPECTRUM_SIDE, SPECTRUM_STRIDE = 16, 12
GRID_AREA = 4
"""The side, in input pixels, of the squares within which a pattern must repeat to count as a grid."""


def root_mean_square(error: Tensor) -> Tensor:
    """Average each picture's root-mean-square error. The floor keeps blank pictures from counting most."""
    return (error.square().mean(dim=(1, 2, 3)) + 1e-4).sqrt().mean()


def spectral_error(error: Tensor) -> Tensor:
    """Measure the error's mean amplitude over spatial frequencies, among which fine ones are the most."""
    return torch.fft.rfft2(error.float(), norm="ortho").abs().mean()


def _local_mean(pictures: Tensor, scale: int, side: int) -> Tensor:
    """Average over a square of `side` input pixels around each input pixel."""
    return F.avg_pool2d(F.avg_pool2d(pictures, scale), side, 1, side // 2, count_include_pad=False)


def _chroma(pictures: Tensor, scale: int) -> Tensor:
    """Average over each input pixel, and remove the brightness."""
    means = F.avg_pool2d(pictures, scale)
    return means - means.mean(dim=1, keepdim=True)


def colour_error(error: Tensor, scale: int) -> Tensor:
    """Measure the error in hue and saturation, averaged over each input pixel: blotches and casts."""
    return _chroma(error, scale).abs().mean()


def stray_colour(results: Tensor, truth: Tensor, scale: int) -> Tensor:
    """Measure how much more a result's colour stands out from its surroundings than the truth's does.

    Too little colour costs nothing, so a network that is unsure of a small patch learns to leave it out.
    """

    def colour_contrast(pictures: Tensor) -> Tensor:
        chroma = _chroma(pictures, scale)
        return (chroma - _local_mean(chroma, scale=1, side=11)).abs()

    return F.relu(colour_contrast(results) - colour_contrast(truth)).mean()


def _guessed_share(drawn: Tensor, missing: Tensor, scale: int) -> Tensor:
    """Rate each input pixel from 0, where the drawn detail resembles the missing detail, to 1."""
    product, drawn_power, missing_power = (
        _local_mean(each, scale, 5) for each in (drawn * missing, drawn.square(), missing.square())
    )
    cosine = product / (drawn_power * missing_power).sqrt().clamp(min=1e-8)
    return ((PREDICTED_COSINE - cosine) / (PREDICTED_COSINE - GUESSED_COSINE)).clamp(0, 1)


def input_texture(inputs: Tensor, results: Tensor, truth: Tensor, limit: float) -> Tensor:
    """Return what to add to the ground truth so that a network keeps some of its input's own texture.

    L1 alone paints foliage and water in flat strokes. Adding the input's difference in brightness from the
    result makes training settle halfway between the two. Nothing is added where the network predicts the
    detail, so outlines stay sharp. The difference is capped at `limit`, and at the local error, so that
    smooth areas stay free of noise.
    """
    scale = truth.shape[-1] // inputs.shape[-1]
    enlarged = bicubic(inputs.mean(dim=1, keepdim=True), scale)
    drawn, missing = (each.mean(dim=1, keepdim=True) - enlarged for each in (results, truth))
    local_error = _local_mean((missing - drawn).square(), scale, 3).sqrt()
    cap, share = (
        F.interpolate(each, scale_factor=scale, mode="bilinear")
        for each in (local_error.clamp(1e-4, limit), _guessed_share(drawn, missing, scale))
    )
    return -share * cap * torch.tanh(drawn / cap)


def fine_part(error: Tensor, scale: int) -> Tensor:
    """Remove what is coarser than two input pixels."""
    coarse = F.avg_pool2d(error.detach(), 2 * scale, ceil_mode=True)
    return error - F.interpolate(coarse, error.shape[2:], mode="bilinear")


def grid_error(error: Tensor, scale: int) -> Tensor:
    """Measure how the local mean error differs between the places within an input pixel."""
    means = F.avg_pool2d(F.pixel_unshuffle(error, scale), GRID_AREA, ceil_mode=True).unflatten(1, (3, -1))
    return (means - means.mean(dim=2, keepdim=True)).abs().mean()


def disagreement(error: Tensor, matches: Tensor) -> Tensor:
    """Measure how the views' errors differ at `Batch.matches`. Detail invented alike costs nothing."""
    left, right = error.flatten(2).chunk(2)
    places = matches.transpose(0, 1)
    is_matched = places >= 0
    differences = left.gather(2, places.clamp(min=0).expand_as(left)) - right
    unmatched = left.abs() * ~is_matched.any(dim=2, keepdim=True) + right.abs() * ~is_matched
    return (differences.abs() * is_matched + UNMATCHED_WEIGHT / 2 * unmatched).mean()


def local_spectra(pictures: Tensor) -> Tensor:
    """Return the amplitudes of the brightness's spectrum in overlapping, windowed squares."""
    side = min(SPECTRUM_SIDE, *pictures.shape[2:])
    hann = torch.hann_window(side + 2, periodic=False, device=pictures.device)[1:-1]
    squares = pictures.mean(dim=1).unfold(1, side, SPECTRUM_STRIDE).unfold(2, side, SPECTRUM_STRIDE)
    spectra = torch.fft.rfft2(squares * (hann[:, None] * hann / hann.square().mean()), norm="ortho")
    return (torch.view_as_real(spectra).square().sum(dim=-1) + 1e-8).sqrt()
