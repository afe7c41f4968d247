"""The `camera` degradation: a simple model of a camera, with fixed ranges."""

import math

import numpy as np
import torch
from torch import Tensor

from ssrt.datasets.camera.compression import SUBSAMPLINGS, jpeg
from ssrt.datasets.camera.filters import blur, downscale, noise_like, sharpen, to_bytes


def degrade(truth: Tensor, scale: int, random: np.random.Generator) -> Tensor:
    """Blur, shrink, add noise, sharpen and save as JPEG. Each picture has settings of its own."""
    return torch.cat([_degrade(picture, scale, random) for picture in truth.split(1)])


def _degrade(truth: Tensor, scale: int, random: np.random.Generator) -> Tensor:
    if random.random() < 0.6:
        truth = to_bytes(blur(truth, random.uniform(0.1, 0.6) * scale))
    small = downscale(truth, scale)
    if random.random() < 0.6:
        # As after demosaicing, the channels share some of the noise.
        read, shot, grey = random.uniform(0, (4, 5, 1))
        shared = noise_like(small[:, :1], random)
        own = noise_like(small, random)
        noise = math.sqrt(grey) * shared + math.sqrt(1 - grey) * own
        small = to_bytes(small + (read**2 + shot**2 * small / 255).sqrt() * noise)
    if random.random() < 0.4:
        small = to_bytes(sharpen(small, random.uniform(0.5, 1.5), random.uniform(0.1, 0.8)))
    if random.random() < 0.9:
        small = jpeg(small, int(random.integers(60, 99)), SUBSAMPLINGS[random.choice(3, p=[0.6, 0.3, 0.1])])
    return small
