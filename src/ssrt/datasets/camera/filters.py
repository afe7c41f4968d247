"""Linear filters on (..., height, width) pictures, each as one matrix for either axis."""

import math
from collections.abc import Sequence

import numpy as np
import torch
from numpy.typing import ArrayLike, NDArray
from torch import Tensor

from ssrt.datasets.downscale import shrinking_weights

_TO_YCC = np.array([[0.299, 0.587, 0.114], [-0.168736, -0.331264, 0.5], [0.5, -0.418688, -0.081312]])


def like(values: ArrayLike, pictures: Tensor) -> Tensor:
    """Copy `values` to the device and the type of `pictures`."""
    return torch.from_numpy(np.asarray(values)).to(pictures)


def mirrored(places: Tensor, length: Tensor | int) -> Tensor:
    """Map any indices into an axis by symmetric reflection, which repeats the end pixels."""
    places = places % (2 * length)
    return places.minimum(2 * length - 1 - places)


def to_bytes(pictures: Tensor) -> Tensor:
    """Round halves up and clamp, as saving in 8 bits does."""
    return (pictures + 0.5).floor().clamp(0, 255)


def to_ycc(pictures: Tensor) -> Tensor:
    """Convert RGB to YCbCr as JPEG does, with chroma centred on 0."""
    return (like(_TO_YCC, pictures) @ pictures.flatten(-2)).view_as(pictures)


def to_rgb(planes: Tensor) -> Tensor:
    """Undo `to_ycc`."""
    return (like(np.linalg.inv(_TO_YCC), planes) @ planes.flatten(-2)).view_as(planes)


def _matrix(places: NDArray[np.int_], weights: ArrayLike, length: int) -> Tensor:
    """Spread (outputs, taps) weights over (outputs, length), with mirrored borders."""
    columns = mirrored(torch.from_numpy(places), length)
    values = torch.from_numpy(np.asarray(weights)).expand(columns.shape)
    return values.new_zeros(len(places), length).scatter_add_(1, columns, values)


def downscale(pictures: Tensor, scale: int) -> Tensor:
    """Shrink as `ssrt.datasets.downscale` does."""
    weights = shrinking_weights(scale)
    taps = np.arange(len(weights)) - (len(weights) - scale) // 2
    for _ in range(2):
        height = pictures.shape[-2]
        matrix = _matrix(np.arange(0, height, scale)[:, None] + taps, weights, height)
        pictures = to_bytes(matrix.to(pictures) @ pictures).mT
    return pictures


def _gaussian(length: int, outputs: int, sigma: float, shift: float) -> Tensor:
    centres = (np.arange(outputs)[:, None] + 0.5) * length / outputs - 0.5 + shift
    reach = math.ceil(3 * sigma) + 1
    places = np.floor(centres).astype(int) + np.arange(1 - reach, reach + 1)
    squares = ((places - centres) / max(sigma, 0.01)) ** 2
    weights = np.exp(-0.5 * (squares - squares.min(axis=1, keepdims=True)))
    weights[weights < 1e-6] = 0  # Denormal numbers would slow the product many times.
    return _matrix(places, weights / weights.sum(axis=1, keepdims=True), length)


def sample(pictures: Tensor, size: ArrayLike, sigmas: ArrayLike, shifts: ArrayLike = (0, 0)) -> Tensor:
    """Take Gaussian means on a grid of `size` that spans the picture. Each argument is (down, across)."""
    axes = zip(pictures.shape[-2:], *(np.asarray(each) for each in (size, sigmas, shifts)), strict=True)
    down, across = (_gaussian(*axis).to(pictures) for axis in axes)
    return down @ pictures @ across.T


def blur(pictures: Tensor, sigma: float) -> Tensor:
    """Blur with a Gaussian."""
    return sample(pictures, pictures.shape[-2:], (sigma, sigma))


def sharpen(pictures: Tensor, sigma: float, amount: float) -> Tensor:
    """Apply an unsharp mask."""
    return pictures.lerp(blur(pictures, sigma), -amount) if amount else pictures


def doubled_across(pictures: Tensor) -> Tensor:
    """Put a column after each, halfway to the next. Six lobes of Lanczos leave it as sharp as the others."""
    width = pictures.shape[-1]
    places = np.arange(2 * width)[:, None] // 2 + np.arange(-5, 7)
    distances = places - np.arange(2 * width)[:, None] / 2
    weights = (np.sinc(distances) * np.sinc(distances / 6)).round(9)
    return pictures @ _matrix(places, weights / weights.sum(axis=1, keepdims=True), width).to(pictures).T


def noise(shape: Sequence[int], device: torch.device, random: np.random.Generator) -> Tensor:
    """Draw standard normal values. On a CPU they are NumPy's, so a stored run keeps its validation inputs."""
    if device.type == "cpu":
        return torch.from_numpy(random.standard_normal(shape, np.float32))
    generator = torch.Generator(device).manual_seed(int(random.integers(2**63)))
    return torch.randn(shape, generator=generator, device=device)


def noise_like(pictures: Tensor, random: np.random.Generator) -> Tensor:
    """Draw standard normal values in the shape of `pictures`."""
    return noise(pictures.shape, pictures.device, random)
