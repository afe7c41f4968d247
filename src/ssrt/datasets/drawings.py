"""Drawn pictures: shapes, lines and lettering, whose edges are sharper and plainer than any photograph's."""

import math
import string
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFilter, ImageFont

from ssrt.datasets.downscale import Picture
from ssrt.extras import need

FINE = 3
"""The supersampling factor, since Pillow draws without antialiasing."""

Colour = tuple[int, ...]


@cache
def _fonts() -> list[Path]:
    """List the fonts that come with Matplotlib."""
    folder = Path(need("matplotlib", "train").get_data_path(), "fonts", "ttf")
    names = (
        "DejaVuSans DejaVuSans-Bold DejaVuSerif DejaVuSerif-Bold DejaVuSansMono STIXGeneral STIXGeneralBol"
    )
    return [folder / f"{name}.ttf" for name in names.split()]


class _Canvas:
    """A drawing in progress. Each public method draws one thing of about `size` pixels around `centre`."""

    def __init__(self, side: int, colour: Colour, random: np.random.Generator) -> None:
        self.image = Image.new("RGB", (side, side), colour)
        self.random = random
        self.pen = ImageDraw.Draw(self.image)

    def _direction(self) -> complex:
        """Sample a unit vector. Half lie near an axis, as edges do in buildings."""
        upright = self.random.integers(4) * math.pi / 2 + self.random.normal(0, 0.08)
        return complex(
            np.exp(1j * (upright if self.random.random() < 0.5 else self.random.uniform(0, math.tau)))
        )

    def _stroke(self) -> float:
        return FINE * math.exp(self.random.uniform(math.log(1.5), math.log(14)))

    def _fill(self, corners: np.ndarray, colour: Colour) -> None:
        self.pen.polygon([(each.real, each.imag) for each in corners], colour)

    def shape(self, centre: complex, size: float, colour: Colour) -> None:
        corners = self.random.choice([3, 4, 4, 6, 64, 64])
        angles = (np.arange(corners) + 0.5) * math.tau / corners
        waves = self.random.normal(0, 0.1, (3, 1)) * np.cos(
            np.outer([2, 3, 5], angles + self.random.random())
        )
        radii = size * (1 + waves.sum(axis=0) * self.random.integers(2))
        outline = radii * (np.cos(angles) + 1j * self.random.uniform(0.2, 1) * np.sin(angles))
        self._fill(centre + self._direction() * outline, colour)

    def curve(self, centre: complex, size: float, colour: Colour) -> None:
        along = np.linspace(-1, 1, 40)
        bend, twist = self.random.normal(0, 0.3, 2) * self.random.integers(2)
        path = 2 * size * (along + 1j * (bend * along**2 + twist * along**3))
        step = np.gradient(path)
        across = 0.5j * step / abs(step) * self._stroke() * (1 + self.random.uniform(0, 0.5) * along)
        self._fill(
            centre + self._direction() * np.concatenate([path + across, (path - across)[::-1]]), colour
        )

    def bars(self, centre: complex, size: float, colour: Colour) -> None:
        direction = self._direction()
        width = self._stroke() + FINE
        bar = np.array([0, width, width, 0]) + 1j * size * np.array([-1, -1, 1, 1])
        for start in np.arange(-size, size, width + self._stroke() + 3 * FINE):
            self._fill(centre + direction * (start + bar), colour)

    def dots(self, centre: complex, size: float, colour: Colour) -> None:
        """Draw dots: in rows, as on cloth, or scattered, as spray is."""
        pitch = FINE * self.random.uniform(6, 16)
        strewn = self.random.integers(2)
        steps = np.arange(-size, size, pitch)
        places = (steps[:, None] + 1j * steps).ravel() * self._direction()
        places += strewn * pitch * (self.random.normal(size=(len(places), 2)) @ [1, 1j])
        radii = pitch * self.random.uniform(0.1, 0.3) * self.random.uniform(1 - 0.7 * strewn, 1, len(places))
        for place, radius in zip(centre + places, radii, strict=True):
            x, y = place.real, place.imag
            self.pen.ellipse((x - radius, y - radius, x + radius, y + radius), colour)

    def lettering(self, centre: complex, size: float, colour: Colour) -> None:
        font = ImageFont.truetype(_fonts()[self.random.integers(len(_fonts()))], int(14 * FINE + size / 2))
        letters = (
            string.ascii_uppercase + string.digits if self.random.random() < 0.5 else string.ascii_lowercase
        )
        text = "".join(self.random.choice(list(letters), self.random.integers(2, 9)))
        mask = Image.new("L", [int(side) + 2 for side in font.getbbox(text)[2:]])
        ImageDraw.Draw(mask).text((0, 0), text, 255, font)
        mask = mask.rotate(self.random.normal(0, 12), Image.Resampling.BILINEAR, expand=True)
        self.image.paste(
            colour, (int(centre.real - mask.width / 2), int(centre.imag - mask.height / 2)), mask
        )

    def small_print(self, centre: complex, size: float, colour: Colour) -> None:
        """Draw lines of words on a label, too small or nearly too small to be read in the input."""
        height = int(FINE * self.random.uniform(7, 22))
        font = ImageFont.truetype(_fonts()[self.random.integers(len(_fonts()))], height)
        letters = list(
            string.ascii_lowercase * 3 + "aeiou" * 6 + string.ascii_uppercase + string.digits + " " * 24
        )
        columns, rows = int(4 * size / height) + 6, int(size / height) + 2
        text = "\n".join("".join(self.random.choice(letters, columns)) for _ in range(rows))
        spacing = height * self.random.uniform(0.1, 0.6)
        box = self.pen.multiline_textbbox((height, height), text, font, spacing=spacing)
        label = Image.new("RGBA", (int(box[2]) + height, int(box[3]) + height), colour)
        ink = int(self.random.integers(70) if sum(colour) > 330 else self.random.integers(190, 256))
        ImageDraw.Draw(label).multiline_text((height, height), text, (ink, ink, ink), font, spacing=spacing)
        label = label.rotate(self.random.normal(0, 8), expand=True)
        self.image.paste(
            label, (int(centre.real - label.width / 2), int(centre.imag - label.height / 2)), label
        )


def draw(photo: Picture, side: int, random: np.random.Generator) -> Picture:
    """Draw a square picture that takes most of its colours, its shading and a faint texture from `photo`."""
    palette = photo.reshape(-1, 3)

    def colour() -> Colour:
        kind = random.random()
        own = palette[random.integers(len(palette))]
        chosen = (
            own
            if kind < 0.7
            else random.integers(256, size=3)
            if kind < 0.85
            else [random.choice([10, 250])] * 3
        )
        return tuple(map(int, chosen))

    canvas = _Canvas(FINE * side, colour(), random)
    kinds: list[Callable[[complex, float, Colour], None]] = [
        canvas.shape,
        canvas.curve,
        canvas.bars,
        canvas.dots,
        canvas.lettering,
        canvas.small_print,
    ]
    shares = random.dirichlet([4, 1, 0.7, 0.4, 2, 0.5])
    count = math.ceil(side**2 / random.uniform(900, 3000))
    for size in np.sort(FINE * np.exp(random.uniform(math.log(8), math.log(110), count)))[::-1]:
        centre = complex(*random.uniform(0, FINE * side, 2))
        kinds[random.choice(len(kinds), p=shares)](centre, size, colour())
    drawing = canvas.image.filter(ImageFilter.BoxBlur(random.uniform(0, 0.4) * FINE)).reduce(FINE)
    grey = Image.fromarray(photo).convert("L").resize((side, side))
    fine, coarse = (
        np.asarray(grey.filter(ImageFilter.GaussianBlur(radius)), np.float32) for radius in (0, 25)
    )
    light = (
        1
        + random.uniform(0, 0.5) * (coarse - coarse.mean()) / 128
        + random.uniform(0, 0.15) * (fine - coarse) / 128
    )
    return (np.asarray(drawing) * light[..., None]).round().clip(0, 255).astype(np.uint8)
