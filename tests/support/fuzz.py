"""Damaged files must give a result or an `SSRTError`. As a program, this searches for one that does not:

pip install atheris
python tests/support/fuzz.py -max_total_time=600 -rss_limit_mb=2048 -timeout=10
"""

import io
import logging
import sys
import tempfile
from contextlib import suppress
from importlib.machinery import PathFinder
from pathlib import Path

import numpy as np
import specimens

if __name__ == "__main__":
    import atheris

    # The loader of an editable install would hide the code from atheris.
    sys.path.insert(0, str(Path(__file__).parents[2] / "src"))
    sys.meta_path.insert(0, PathFinder)
    with atheris.instrument_imports(include=["ssrt"]):
        import ssrt.api

import ssrt
from ssrt.media import pictures
from ssrt.media.containers import damage, matroska, mp4, spatial

FEW_PIXELS = 100_000


def seeds(folder):
    left, right = specimens.eyes(8, 8)
    tagged = [specimens.encoded(view, exif=specimens.exif(6)) for view in (left, right)]
    yield specimens.mpo(tagged)
    yield specimens.jps(np.hstack([left, right]), 4, 2)
    yield specimens.png_with_ster(np.hstack([left, right]), 1)
    yield specimens.cardboard(left, right)
    yield specimens.encoded(left, "WEBP", exif=specimens.exif(3))
    yield ssrt.write(folder / "seed.heic", (left, right))[0].read_bytes()
    specimens.write_video(folder / "seed.mkv", specimens.numbered_frames(2), tag="left_right")
    yield (folder / "seed.mkv").read_bytes()
    yield ssrt.write(folder / "seed.mp4", ssrt.read(folder / "seed.mkv"))[0].read_bytes()


def exercise(data, folder):
    """Our parsers by themselves, and then all the way from a file to a file."""
    path = folder / "in.mpo"
    path.write_bytes(data)
    for parse, *arguments in [
        (spatial.read_cameras, data),
        (mp4.read_boxes, path, 0),
        (matroska.read_video, path),
        (damage.find_break, io.BytesIO(data)),
    ]:
        with suppress(ssrt.SSRTError):
            parse(*arguments)
    for layout in ("auto", "sbs"):
        with suppress(ssrt.SSRTError):
            stereo = ssrt.read(path, layout=layout)
            if isinstance(stereo, ssrt.Video):
                return list(stereo)
            return [
                ssrt.write(folder / f"out{end}", stereo, overwrite=True)
                for end in (".mpo", ".tif", ".vr.jpg")
            ]
    return None


if __name__ == "__main__":
    logging.disable()
    pictures.MAX_PIXELS = FEW_PIXELS
    with tempfile.TemporaryDirectory() as name:
        (corpus := Path(name, "corpus")).mkdir()
        for number, seed in enumerate(seeds(Path(name))):
            (corpus / str(number)).write_bytes(seed)
        atheris.Setup([*sys.argv, str(corpus)], lambda data: exercise(data, Path(name)) and None)
        atheris.Fuzz()
