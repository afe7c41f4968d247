"""The measures of `ssrt eval`, on single pictures and pairs.

A picture is whatever an upscaler takes: a PIL image, an array or a tensor. Floats are clamped to 0 to 1.
"""

import math
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor

from ssrt.errors import SSRTError
from ssrt.evaluation import agreement as _detail
from ssrt.evaluation import consistency as _stereo
from ssrt.evaluation import lpips as _perceptual
from ssrt.evaluation import metrics as _faithfulness
from ssrt.evaluation.correspondence import BLOCK
from ssrt.schema import require
from ssrt.upscaler.views import to_tensors

__all__ = ["agreement", "consistency", "disparity", "lpips", "psnr", "ssim"]


def _stacked(pictures: Iterable[Any], least_side: int = 1) -> Tensor:
    views = [to_tensors(each).colour.clamp(0, 1).cpu() for each in pictures]
    require(all(len(each) == 1 for each in views), "each picture", "a batch", "a single one")
    if len(sizes := dict.fromkeys(f"{each.shape[3]}x{each.shape[2]}" for each in views)) > 1:
        raise SSRTError(f"the pictures must have one size, not {' and '.join(sizes)}")
    if min(views[0].shape[2:]) < least_side:
        raise SSRTError(f"this measure needs at least {least_side} pixels a side")
    return torch.cat(views)


def _pairs(results: Any, truth: Any) -> tuple[Tensor, ...]:
    both = [list(each) if isinstance(each, Iterable) else [] for each in (results, truth)]
    require(len(both[0]) == len(both[1]) == 2, "each argument", "one picture", "a left and a right view")
    return _stacked(both[0] + both[1], BLOCK).chunk(2)


def psnr(picture: Any, truth: Any) -> float:
    """Return the peak signal-to-noise ratio in dB, over RGB."""
    return _faithfulness.psnr(*_stacked([picture, truth]))


def ssim(picture: Any, truth: Any) -> float:
    """Return the structural similarity, with uniform 7x7 windows on RGB."""
    return _faithfulness.ssim(*_stacked([picture, truth], _faithfulness.SSIM_WINDOW))


def lpips(picture: Any, truth: Any) -> float:
    """Return LPIPS 0.1 on VGG16, which is downloaded on first use. Lower is better."""
    return _perceptual.lpips(*_stacked([picture, truth]))


def disparity(results: Any, truth: Any) -> float:
    """Return the mean error in disparity of a (left, right) against the true pair, in pixels."""
    return math.nan if (error := _stereo.disparity_error(*_pairs(results, truth))) is None else error


def consistency(results: Any, truth: Any) -> float:
    """Return the PSNR between the two views' errors at matching places, in dB."""
    return math.nan if (ratio := _stereo.consistency(*_pairs(results, truth))) is None else ratio


def agreement(results: Any, truth: Any) -> float:
    """Return the correlation of the two views' fine detail at matching places, up to 1."""
    return math.nan if (value := _detail.agreement(*_pairs(results, truth))) is None else value
