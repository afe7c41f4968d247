"""A copy of the training pictures that is small enough to take to another machine."""

import io
from bisect import bisect_right
from pathlib import Path

from PIL import Image

from ssrt.errors import SSRTError
from ssrt.files import check_writable, write_atomically
from ssrt.media.pictures import read_picture, rgb_array
from ssrt.training.data.shelf import find_training_files
from ssrt.training.recipe import Recipe, Synthetic

QUALITIES = range(90, 101)


def pack(folders: list[Path], output: Path, most_bytes: int) -> int:
    """Write every picture as a full-colour JPEG, at the highest quality that fits. Returns that quality."""
    pictures = {}
    for number, files in enumerate(find_training_files(folders, Recipe(synthetic=Synthetic(share=0.5)))):
        for path, ending in zip(files, ("_L", "_R") if len(files) == 2 else ("",), strict=True):
            pictures[output / f"{number:05}{ending}.jpg"] = Image.fromarray(rgb_array(read_picture(path)))
    check_writable(pictures, overwrite=False)

    def encoded(quality: int) -> dict[Path, bytes]:
        buffers = {path: io.BytesIO() for path in pictures}
        for path, picture in pictures.items():
            picture.save(buffers[path], "JPEG", quality=quality, subsampling="4:4:4")
        return {path: buffer.getvalue() for path, buffer in buffers.items()}

    fitting = bisect_right(
        QUALITIES, most_bytes, key=lambda quality: sum(map(len, encoded(quality).values()))
    )
    if not fitting:
        raise SSRTError(f"{folders[0]}: even at quality {QUALITIES[0]}, it takes over {most_bytes:,} bytes")
    write_atomically(encoded(QUALITIES[fitting - 1]))
    return QUALITIES[fitting - 1]
