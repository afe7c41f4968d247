"""What a real camera does to a picture. The ranges are our own choice, not fitted to any camera."""

import io

import numpy as np
from PIL import Image, ImageFilter
from torch import Tensor

from ssrt.evaluation.datasets import Scene, as_tensor, read_views
from ssrt.evaluation.downscale import Picture, downscale, trim


def degrade(truth: Picture, scale: int, random: np.random.Generator) -> Picture:
    """Blur, shrink, add noise, sharpen and save as JPEG. Some draws leave out each step but the shrinking."""
    picture = Image.fromarray(truth)
    if random.random() < 0.6:
        picture = picture.filter(ImageFilter.GaussianBlur(random.uniform(0.1, 0.6) * scale))
    small = downscale(np.asarray(picture), scale)
    picture = Image.fromarray(_add_noise(small, random) if random.random() < 0.6 else small)
    if random.random() < 0.4:
        picture = picture.filter(
            ImageFilter.UnsharpMask(random.uniform(0.5, 1.5), int(random.integers(10, 80)), 0)
        )
    if random.random() < 0.9:
        file, subsampling = io.BytesIO(), random.choice(["4:2:0", "4:2:2", "4:4:4"], p=[0.6, 0.3, 0.1])
        picture.save(file, "JPEG", quality=int(random.integers(60, 99)), subsampling=str(subsampling))
        picture = Image.open(file)
    return np.array(picture)


def _add_noise(picture: Picture, random: np.random.Generator) -> Picture:
    """Read and shot noise of up to 4 and 5 levels. As after demosaicing, the channels share some of it."""
    read, shot, grey = random.uniform(0, (4, 5, 1))
    shared, own = random.standard_normal((*picture.shape[:2], 1)), random.standard_normal(picture.shape)
    noise = np.sqrt(read**2 + shot**2 * picture / 255) * (np.sqrt(grey) * shared + np.sqrt(1 - grey) * own)
    return (picture + noise).round().clip(0, 255).astype(np.uint8)


class CameraScene(Scene):
    """A scene to validate on, whose inputs are degraded: by a draw that depends only on its name."""

    def load(self, scale: int) -> tuple[Tensor, Tensor]:
        """See `Scene`."""
        truth = [trim(view, scale) for view in read_views(self.truth)]
        random = np.random.default_rng([ord(letter) for letter in self.name])
        return as_tensor([degrade(view, scale, random) for view in truth]), as_tensor(truth)
