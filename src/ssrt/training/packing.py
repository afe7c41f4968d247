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

QUALITY = 95


def _encoded(picture: Picture) -> bytes:
    Image.fromarray(picture).save(
        buffer := io.BytesIO(), "JPEG", quality=QUALITY, subsampling="4:4:4", optimize=True
    )
    return buffer.getvalue()


def pack(folders: list[Path], output: Path, most_bytes: int) -> tuple[int, int]:
    """Write every pair, and a seeded choice of the photographs, as full-colour JPEGs. Return both counts."""
    scenes, singles = find_training_files(folders, Recipe(synthetic=Synthetic(share=0.5)))
    files = {
        output / f"{number:05}_{eye}.jpg": _encoded(view)
        for number, scene in enumerate(scenes)
        for eye, view in zip("LR", read_views(scene.truth), strict=True)
    }
    if (room := most_bytes - sum(map(len, files.values()))) < 0:
        raise SSRTError(f"{folders[0]}: its pairs alone take over {most_bytes:,} bytes")
    for number, path in enumerate(random.Random(0).sample(singles, len(singles)), len(scenes)):
        if len(content := _encoded(rgb_array(read_picture(path)))) <= room:
            files[output / f"{number:05}.jpg"], room = content, room - len(content)
    check_writable(files, overwrite=False)
    write_atomically(files)
    return len(scenes), len(files) - 2 * len(scenes)
