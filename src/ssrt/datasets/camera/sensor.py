"""The `sensor` degradation: a camera's steps in their order, from the lens to the file."""

import math

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.datasets.camera.bayer import colour_filters, demosaic
from ssrt.datasets.camera.compression import SUBSAMPLINGS, h264, jpeg
from ssrt.datasets.camera.filters import (
    blur,
    downscale,
    like,
    noise_like,
    sample,
    sharpen,
    to_bytes,
    to_rgb,
    to_ycc,
)
from ssrt.datasets.camera.settings import Camera, Range

GAMMA = 2.2
MIDDLE_GREY = 0.18
BLOTCH_RADII = (1.0, 2.5)
STREAK_RADII = (1.0, 5.0)
MOST_SHARPENING = 1.7
RESHARPENING = (0.3, 1.2)
RESHARPENING_RADII = (0.5, 0.9)

APERTURE = 12**-0.5
"""The standard deviation of the square that a pixel gathers its light from."""

SENSOR_SOFTNESS = 0.5
"""The approximate standard deviation of the blur from the pixel's aperture and demosaicing together."""


def photograph(truth: Tensor, scale: int, camera: Camera, random: np.random.Generator) -> Tensor:
    """Photograph all the pictures with one random camera. Each gets noise of its own.

    Light beyond 255 spreads in the lens before the sensor clips it, and so eats into dark neighbours.
    """
    kind = random.random()
    clipped = truth.clamp(max=255)
    if kind < camera.flawless:
        return downscale(clipped, scale)
    is_grey = truth.diff(dim=1).count_nonzero() == 0
    if kind > 1 - camera.grainy:
        small = downscale(clipped, scale)
        grain = noise_like(small[:, :1] if is_grey or random.random() < 0.5 else small, random)
        return to_bytes(small + random.uniform(*camera.noise) * grain)
    shot = _Shot(camera, random, mild=kind < camera.flawless + camera.mild)
    if kind > 1 - camera.grainy - camera.resaved:
        small = downscale(clipped, scale)
        if camera.resharpened and shot.has(camera.resharpened):
            small = to_bytes(sharpen(small, shot.draw(RESHARPENING_RADII), shot.draw(RESHARPENING)))
        return shot.save(small, 1, video=shot.has(camera.video))
    size = np.array(truth.shape[-2:]) // scale
    oversampling = shot.draw(camera.oversampling) if shot.has(camera.resized) else 1
    light = shot.through_lens((truth / 255) ** GAMMA, np.ceil(size * oversampling).astype(int))
    video = shot.has(camera.video)
    # A clip's last frame is its first, or is predicted from one with other noise.
    frames = 1 + (video and shot.has(0.7))
    planes = shot.process(shot.expose(light.repeat(frames, 1, 1, 1)))
    if is_grey:
        planes[:, 1:] = 0  # A black-and-white file has no colour noise.
    if oversampling != 1:
        planes = F.interpolate(planes, size.tolist(), mode="bicubic", antialias=True)
    pictures = to_bytes(to_rgb(planes))
    return (
        pictures[: len(truth)] if shot.has(camera.uncompressed) else shot.save(pictures, frames, video=video)
    )


class _Shot:
    """One random camera, whose settings are sampled as its steps need them."""

    def __init__(self, camera: Camera, random: np.random.Generator, *, mild: bool) -> None:
        self.camera = camera
        self.random = random
        self.mild = mild
        self.noise = self.draw(camera.noise, power=2)
        self.sharpens = self.has(camera.sharpened)
        self.softness = self.draw(camera.blur) * (1 if self.sharpens else camera.unsharpened_blur)

    def has(self, fraction: float) -> bool:
        return self.random.random() < fraction

    def draw(self, ends: Range, power: float = 1) -> float:
        """Sample a range. A `power` of 2 makes mild flaws commoner than strong ones, as in real files."""
        reach = self.camera.mild_reach if self.mild else 1
        return ends[0] + (ends[1] - ends[0]) * reach * self.random.random() ** power

    def through_lens(self, light: Tensor, size: np.ndarray) -> Tensor:
        """Blur linear light, and gather it in the sensor's pixels."""
        camera = self.camera
        pixel = np.array(light.shape[-2:]) / size
        stretch = (1 + self.draw(camera.astigmatism)) ** self.random.permutation([1.0, -1.0])
        sigmas = pixel * np.hypot(self.softness * stretch, APERTURE)
        angle = self.random.uniform(0, math.tau)
        fringe = pixel * self.draw(camera.fringe, power=2) * np.array([math.sin(angle), math.cos(angle)])
        colours = [sample(light[:, colour], size, sigmas, (colour - 1) * fringe) for colour in range(3)]
        return torch.stack(colours, dim=1)

    def expose(self, light: Tensor) -> Tensor:
        """Count photons behind a Bayer filter, demosaic, and return brightness and colour in levels."""
        camera = self.camera
        filters = colour_filters(light, self.random.integers(2, size=2))
        raw = (light * filters).sum(dim=1, keepdim=True)
        deviation = self.noise / 255 * GAMMA * MIDDLE_GREY ** (1 - 1 / GAMMA)
        gains = like([self.draw(camera.colour_gain), 1, self.draw(camera.colour_gain)], raw)
        variance = raw / MIDDLE_GREY + self.draw(camera.read_noise) ** 2
        noise = deviation * variance.sqrt() * (gains[:, None, None] * filters).sum(dim=0)
        raw = (raw + noise * noise_like(raw, self.random)).clamp(0, 1)
        bilinear = not self.mild and self.has(camera.bilinear)
        edge_directed = self.has(camera.edge_directed)
        # Colour differences are taken after the tone curve. Before it, they would chequer saturated colours,
        # which a real sensor's overlapping filters never give it.
        before = 1 if bilinear and self.has(0.5) else 1 / GAMMA
        colours = demosaic(raw**before, filters, bilinear=bilinear, edge_directed=edge_directed)
        return to_ycc(255 * colours.clamp(0, 1) ** (1 / GAMMA / before))

    def process(self, planes: Tensor) -> Tensor:
        """Reduce the noise, smooth the colour and sharpen."""
        camera = self.camera
        brightness = planes[:, :1]
        if self.has(camera.reduced):
            detail = brightness - blur(brightness, 1)
            variance = blur(detail**2, 1)
            floor = (self.draw(camera.reduction) * self.noise) ** 2
            brightness = brightness - detail * floor / (variance + floor + 1e-6)
        if self.sharpens:
            # An unsharp mask undoes a blur's loss of coarse contrast when their variances cancel.
            radius = self.draw(camera.sharpening_radius)
            undoing = (self.softness**2 + SENSOR_SOFTNESS**2) / radius**2
            amount = min(self.draw(camera.sharpening, power=2) * undoing, MOST_SHARPENING)
            brightness = sharpen(brightness, radius, amount)
        # Small cameras hold only a few rows, so they smooth colour further along them than down.
        size = planes.shape[-2:]
        radius = self.draw(camera.chroma_blur)
        shape = np.array([self.random.uniform(0.3, 0.7), 1]) if self.has(camera.streaked) else np.ones(2)
        shape = self.random.permutation(shape)  # The picture may have been turned.
        colour = sample(planes[:, 1:], size, radius * shape)
        if not self.mild and self.has(camera.blotched):
            patches = self._patches(colour, self.random.uniform(*BLOTCH_RADII) * shape)
            colour = colour + patches * self.draw(camera.blotches)
        if camera.false_coloured and not self.mild and self.has(camera.false_coloured):
            contrast = blur((planes[:, :1] - blur(planes[:, :1], 1.5)).abs(), 1.5)
            streaks = self._patches(colour, self.random.uniform(*STREAK_RADII, 2))
            if self.has(0.6):
                # Many cameras keep highlights white, which leaves false colour on the dark side of edges.
                contrast = contrast * (1.5 - planes[:, :1] / 160).clamp(0, 1)
            colour = colour + streaks * contrast * self.draw(camera.false_colour)
        return torch.cat([brightness, colour], dim=1)

    def _patches(self, planes: Tensor, radii: np.ndarray) -> Tensor:
        """Draw blurred noise in the shape of `planes`, with a mean square of 1."""
        patches = sample(noise_like(planes, self.random), planes.shape[-2:], radii)
        return patches / patches.square().mean().sqrt()

    def save(self, pictures: Tensor, frames: int, *, video: bool) -> Tensor:
        """Compress on a grid of blocks that starts anywhere, since files are cropped, turned and split."""
        camera = self.camera
        top, left = self.random.integers(16, size=2).tolist()
        padded = F.pad(pictures, (left, 0, top, 0), "replicate")
        if video:
            saved = h264(list(padded.chunk(frames)), round(self.draw(camera.quantiser)))
        else:
            kind = 2 if self.has(camera.full_colour) else int(self.has(camera.half_colour))
            saved = jpeg(padded, round(self.draw(camera.quality)), SUBSAMPLINGS[kind])
        return saved[..., top:, left:]
