#!/usr/bin/env python3
"""Cut sharp, detailed training tiles from any folder of photographs."""

import argparse
import itertools
import sys
from collections.abc import Iterator
from pathlib import Path

import numpy as np
from PIL import Image

from ssrt.datasets.discovery import SUFFIXES
from ssrt.errors import SSRTError
from ssrt.media.pictures import read_picture, rgb_array

TILE = 512
LONG_SIDES = (1600, 900)
"""Each photograph is shrunk to both, which also removes its noise and its JPEG blocks."""
LEAST_DETAIL = 4.0
"""The mean difference between diagonal neighbours, in levels, below which a tile is sky or blur."""


def detailed_tiles(photograph: Image.Image, long_side: int) -> Iterator[Image.Image]:
    """Shrink a photograph, cover it with tiles, and yield those that hold enough detail."""
    shrunk = photograph.copy()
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
    parser.add_argument("photographs", type=Path, help="a folder, which is searched recursively")
    parser.add_argument("-o", "--output", type=Path, required=True, help="a new folder for the tiles")
    options = parser.parse_args()
    paths = sorted(path for path in options.photographs.rglob("*") if path.suffix.lower() in SUFFIXES)
    if not paths or options.output.exists():
        parser.error(
            f"{options.output}: it exists already" if paths else f"{options.photographs}: no pictures"
        )
    options.output.mkdir(parents=True)
    count = 0
    for path in paths:
        try:
            photograph = Image.fromarray(rgb_array(read_picture(path)))
        except SSRTError as error:
            print(f"skipped {error}", file=sys.stderr)
            continue
        for side in sorted({min(each, max(photograph.size)) for each in LONG_SIDES}):
            for tile in detailed_tiles(photograph, side):
                count += 1
                tile.save(options.output / f"tile-{count:05}.png")
    print(f"{options.output}: {count} tiles from {len(paths)} photographs")


if __name__ == "__main__":
    main()
