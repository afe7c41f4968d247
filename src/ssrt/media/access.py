"""`ssrt.read` and `ssrt.write`."""

import os
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from ssrt.errors import SSRTError, naming
from ssrt.files import check_writable, write_atomically
from ssrt.media.forms import choose_form, file_paths
from ssrt.media.layouts import Pixels, channels_of, size_of
from ssrt.media.names import split_name
from ssrt.media.pictures import plain_mode
from ssrt.media.recognition import probe
from ssrt.media.source import Sources, pair_up
from ssrt.media.stereo import Stereo, read_stereo
from ssrt.media.video.clip import Video
from ssrt.media.video.writing import plan_video
from ssrt.media.writing import check_fits, encode_stereo
from ssrt.schema import require

__all__ = ["Stereo", "Video", "read", "write"]

AnyPath = str | os.PathLike[str]


def read(
    path: AnyPath, right: AnyPath | None = None, *, layout: str = "auto", swap: bool = False
) -> Stereo | Video:
    """Open a stereo photo or video, or the two files of one. `layout` and `swap` are as in `ssrt upscale`."""
    if right is None:
        sources: Sources = (probe(Path(path), layout),)
        sources[0].require_layout()
    else:
        require(layout == "auto", "layout", layout, "left out for two files")
        sources = pair_up(probe(Path(path)), probe(Path(right)))
    return Video(sources, swap) if sources[0].video else read_stereo(sources, swap=swap)


def write(
    path: AnyPath,
    stereo: Stereo | Video | tuple[Any, Any],
    *,
    to: str = "same",
    quality: int | None = None,
    codec: str = "same",
    overwrite: bool = False,
) -> list[Path]:
    """Write what `read` gave, or two images or arrays, as the suffix and `to` say. Returns the files."""
    path = Path(path)
    require(quality is None or quality in range(1, 101), "quality", quality, "a whole number from 1 to 100")
    if not isinstance(stereo, Video):
        left, right = map(_as_pixels, stereo)
        if size_of(left) != size_of(right):
            raise SSRTError(
                "left is {}x{} but right is {}x{}; crop them to one size".format(
                    *size_of(left), *size_of(right)
                )
            )
        stereo = (
            replace(stereo, left=left, right=right) if isinstance(stereo, Stereo) else Stereo(left, right)
        )
    with naming(path):
        sources = stereo._sources if isinstance(stereo, Video) else stereo._origin.sources
        form = choose_form(sources, to, split_name(path)[1])
    paths = file_paths(path, form)
    if not overwrite and (existing := next((each for each in paths if each.exists()), None)):
        raise SSRTError(f"{existing}: it exists already; pass overwrite=True to replace it")
    check_writable(paths, overwrite=overwrite)
    if isinstance(stereo, Video):
        writer = plan_video(stereo, form, paths, codec, quality)
        writer.check(scale=1)
        writer.write(overwrite=overwrite)
    else:
        check_fits(stereo, form, paths)
        write_atomically(encode_stereo(stereo, form, paths, quality))
    return paths


def _as_pixels(view: object) -> Pixels:
    pixels = np.asarray(plain_mode(view)) if isinstance(view, Image.Image) else view
    if not isinstance(pixels, np.ndarray):
        raise SSRTError(f"a view must be a PIL image or a NumPy array, not {type(view).__name__}")
    if pixels.ndim not in (2, 3) or channels_of(pixels) > 4 or pixels.size == 0:
        raise SSRTError(f"an array must be (height, width[, 1 to 4 channels]), not {pixels.shape}")
    if pixels.dtype.kind == "f":
        return (pixels.astype(np.float32).clip(0, 1) * 255).round().astype(np.uint8)
    if pixels.dtype not in (np.uint8, np.uint16):
        raise SSRTError(f"samples must be uint8, uint16 or float, not {pixels.dtype}")
    return pixels
