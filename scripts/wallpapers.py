#!/usr/bin/env python3
"""Cut training pictures of foliage, grass, fur and water from Debian's wallpapers.

docs/models.md names the packages and credits the photographers. Unpack them with `dpkg-deb -x`.
"""

import argparse
import itertools
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

PHOTOGRAPHS = {
    "backgrounds/budgie/{}.jpg": "beacon-street-sunset blue-periwinkle canyon-wren lake-sherburne "
    "oakland-zoo-otters perched-osprey roman-colosseum singaporean-cityscape tea-gardens",
    "backgrounds/gnome/{}.jpg": "ColdWarm Icetwigs Road SeaSunset",
    "backgrounds/{}_by_*.jpg": "aitzgorri Dragonfly friends Kleiber life picosdeeuropa seeding sunset",
    "backgrounds/mate/nature/{}.jpg": "Dune GreenMeadow RainDrops",
    "wallpapers/{}/contents/images/2560x1600.jpg": "BytheWater EveningGlow FallenLeaf OneStandsOut Path",
}
TILE = 512
LONG_SIDES = (1600, 900)
"""Each photograph is shrunk to both, which also removes its noise and its JPEG blocks."""
LEAST_DETAIL = 4.0
"""The mean difference between diagonal neighbours, in levels, below which a tile is sky or blur."""


def detailed_tiles(photograph: Image.Image, long_side: int) -> Iterator[Image.Image]:
    """Shrink a photograph, cover it with tiles, and yield those that hold enough detail."""
    shrunk = photograph.convert("RGB")
    shrunk.thumbnail((long_side, long_side), Image.Resampling.LANCZOS, reducing_gap=None)
    width, height = (min(TILE, side) for side in shrunk.size)
    lefts = np.linspace(0, shrunk.width - width, round(shrunk.width / width), dtype=int)
    tops = np.linspace(0, shrunk.height - height, round(shrunk.height / height), dtype=int)
    for top, left in itertools.product(tops, lefts):
        tile = shrunk.crop((left, top, left + width, top + height))
        grey = np.asarray(tile.convert("L"), np.float32)
        if np.abs(grey[1:, 1:] - grey[:-1, :-1]).mean() >= LEAST_DETAIL:
            yield tile


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("unpacked", type=Path, help="the folder that the packages were unpacked in")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a new folder for the tiles")
    options = parser.parse_args()
    options.output.mkdir(parents=True)
    for pattern, names in PHOTOGRAPHS.items():
        for name in names.split():
            path = next(options.unpacked.rglob(pattern.format(name)), None)
            if path is None:
                parser.error(f"{options.unpacked}: it holds no {pattern.format(name)}")
            with Image.open(path) as photograph:
                tiles = [tile for side in LONG_SIDES for tile in detailed_tiles(photograph, side)]
            for number, tile in enumerate(tiles):
                tile.save(options.output / f"{name}-{number:02}.png")
    print(f"{options.output}: {len(list(options.output.iterdir()))} tiles")


if __name__ == "__main__":
    main()
