"""A copy of the training pictures that is small enough to take to another machine."""

import io
import random
from pathlib import Path

from PIL import Image

from ssrt.datasets.downscale import Picture
from ssrt.datasets.scenes import read_views
from ssrt.errors import SSRTError
from ssrt.files import check_writable, write_atomically
from ssrt.media.pictures import read_picture, rgb_array
from ssrt.training.data.files import find_training_files
from ssrt.training.recipe import Recipe, Synthetic

QUALITY = 90
"""AVIF's quality. At 90 a picture takes about 2.7 bits a pixel and keeps a PSNR of about 40 dB."""


def _encoded(picture: Picture, quality: int) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(picture).save(buffer, "AVIF", quality=quality, subsampling="4:4:4", speed=9)
    return buffer.getvalue()


def pack(folders: list[Path], output: Path, most_bytes: int, quality: int = QUALITY) -> tuple[int, int]:
    """Write every pair, and a seeded choice of the photographs, as full-colour AVIF. Return both counts.

    Pillow reads AVIF by itself, whereas ssrt checks a JPEG for damage with another package.
    """
    scenes, singles = find_training_files(folders, Recipe(synthetic=Synthetic(share=0.5)))
    files = {
        output / f"{number:05}_{eye}.avif": _encoded(view, quality)
        for number, scene in enumerate(scenes)
        for eye, view in zip("LR", read_views(scene.truth), strict=True)
    }
    if (room := most_bytes - sum(map(len, files.values()))) < 0:
        raise SSRTError(f"{folders[0]}: its pairs alone take over {most_bytes:,} bytes")
    for number, path in enumerate(random.Random(0).sample(singles, len(singles)), len(scenes)):
        if len(content := _encoded(rgb_array(read_picture(path)), quality)) <= room:
            files[output / f"{number:05}.avif"] = content
            room = room - len(content)
    check_writable(files, overwrite=False)
    write_atomically(files, overwrite=False)
    return len(scenes), len(files) - 2 * len(scenes)
