"""What camera.py does, to a whole batch on any device. Pictures are floats from 0 to 255."""

import io
import math
from functools import cache

import numpy as np
import torch
import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from ssrt.evaluation.downscale import shrinking_weights

_TO_YCC = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])
_DCT = (
    np.cos(np.outer(np.arange(8), np.arange(8) + 0.5) * np.pi / 8) * np.sqrt([1 / 8] + [1 / 4] * 7)[:, None]
)
SUBSAMPLINGS = ((2, 2), (1, 2), (1, 1))
"""Rows and columns that share their colour in 4:2:0, 4:2:2 and 4:4:4."""


def mirrored(places: Tensor, length: Tensor | int) -> Tensor:
    """Any places, folded into an axis with its end pixels repeated."""
    places = places % (2 * length)
    return places.minimum(2 * length - 1 - places)


def _like(values: np.ndarray, pictures: Tensor) -> Tensor:
    return torch.from_numpy(values).to(pictures)


def _to_bytes(pictures: Tensor) -> Tensor:
    return (pictures + 0.5).floor().clamp(0, 255)


def _filter(pictures: Tensor, weights: Tensor, step: int = 1) -> Tensor:
    """Along the height and then the width, rounding after each. The first axis of `weights` is the tap."""
    margin = (len(weights) - step) // 2
    for _ in range(2):
        height = pictures.shape[-2]
        padded = pictures[
            ..., mirrored(torch.arange(-margin, height + margin, device=pictures.device), height), :
        ]
        total = torch.zeros_like(pictures[..., ::step, :])
        for tap, weight in enumerate(weights):
            total.addcmul_(padded[..., tap : tap + height : step, :], weight)
        pictures = _to_bytes(total).mT
    return pictures


def downscale(pictures: Tensor, scale: int) -> Tensor:
    """MATLAB's bicubic."""
    return _filter(pictures, _like(shrinking_weights(scale), pictures), scale)


def _blur(pictures: Tensor, sigmas: np.ndarray) -> Tensor:
    reach = math.ceil(3 * sigmas.max())
    weights = np.exp(
        -0.5 * (np.arange(-reach, reach + 1).reshape(-1, 1, 1, 1, 1) / np.maximum(sigmas, 0.01)) ** 2
    )
    return _filter(pictures, _like(weights / weights.sum(axis=0), pictures))


@cache
def _quantisers(quality: int) -> np.ndarray:
    """(3, 8, 8), as Pillow's encoder has them."""
    Image.new("RGB", (1, 1)).save(file := io.BytesIO(), "JPEG", quality=quality)
    tables = Image.open(file).quantization  # type: ignore[attr-defined]
    return np.array([tables[0], tables[1], tables[1]]).reshape(3, 8, 8)


def _quantise(planes: Tensor, steps: Tensor) -> Tensor:
    blocks, dct = planes.unfold(2, 8, 8).unfold(3, 8, 8), _like(_DCT, planes)
    rounded = (dct @ blocks @ dct.T / steps[:, :, None, None]).round() * steps[:, :, None, None]
    return (dct.T @ rounded @ dct).transpose(3, 4).reshape(planes.shape)


def jpeg(pictures: Tensor, qualities: np.ndarray, kinds: np.ndarray) -> Tensor:
    """What saving and opening a JPEG does to (pictures, 3, height, width). `kinds` index `SUBSAMPLINGS`."""
    height, width = pictures.shape[2:]
    padded = F.pad(pictures - 128, (0, -width % 16, 0, -height % 16), "replicate")
    planes = torch.einsum("kc,nchw->nkhw", _like(_TO_YCC, padded), padded)
    steps = _like(np.stack([_quantisers(int(each)) for each in qualities]), planes)
    colours = [
        F.interpolate(
            _quantise(F.avg_pool2d(planes[:, 1:], shared), steps[:, 1:]), planes.shape[2:], mode="bilinear"
        )
        for shared in SUBSAMPLINGS
    ]
    colour = torch.stack(colours)[kinds.tolist(), range(len(planes))]
    planes = torch.cat([_quantise(planes[:, :1], steps[:, :1]), colour], dim=1)[..., :height, :width]
    return _to_bytes(torch.einsum("ck,nkhw->nchw", _like(np.linalg.inv(_TO_YCC), planes), planes) + 128)


def degrade(truth: Tensor, scale: int, random: np.random.Generator) -> Tensor:
    """For (pictures, 3, height, width), with the ranges of camera.py."""

    def draw(least: float, most: float) -> np.ndarray:
        return random.uniform(least, most, (len(truth), 1, 1, 1))

    def sometimes(share: float) -> np.ndarray:
        return draw(0, 1) < share

    small = downscale(_blur(truth, draw(0.1, 0.6) * scale * sometimes(0.6)), scale)
    generator = torch.Generator(small.device).manual_seed(int(random.integers(2**63)))
    noise = torch.randn(len(small), 4, *small.shape[2:], generator=generator, device=small.device)
    read, shot, grey = _like(np.stack([draw(0, 4), draw(0, 5), draw(0, 1)]) * sometimes(0.6), small)
    noise = grey.sqrt() * noise[:, :1] + (1 - grey).sqrt() * noise[:, 1:]
    small = _to_bytes(small + (read**2 + shot**2 * small / 255).sqrt() * noise)
    sharpening = _like(draw(0.1, 0.8) * sometimes(0.4), small)
    small = _to_bytes(small + sharpening * (small - _blur(small, draw(0.5, 1.5))))
    saved = jpeg(small, random.integers(60, 99, len(small)), random.choice(3, len(small), p=[0.6, 0.3, 0.1]))
    return small.lerp(saved, _like(sometimes(0.9), small))
