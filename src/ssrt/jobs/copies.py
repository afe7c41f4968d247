"""Recognising the plain JPEG that a stereo camera saves beside each MPO."""

import io
from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
from PIL import ImageOps

from ssrt.errors import SSRTError, error_context
from ssrt.media.layouts import Pixels
from ssrt.media.pictures import opened
from ssrt.media.source import Source

SAME_PICTURE = 0.35
"""The most by which two thumbnails of one picture differ, as a fraction of their contrast."""
_THUMBNAIL = (16, 12)


def camera_copies(sources: Mapping[Path, Source]) -> set[Path]:
    """Find the plain JPEGs that have an MPO's name, and show one of its views."""
    stereo = {path.with_suffix(""): each for path, each in sources.items() if each.container == "mpo"}
    return {
        path
        for path, source in sources.items()
        if source.format == "JPEG" and source.layout is None and path.with_suffix("") in stereo
        if _shows_a_view(source, stereo[path.with_suffix("")])
    }


def _thumbnail(data: bytes) -> Pixels:
    """Shrink the middle of a JPEG, since a camera's 2D mode may have another shape than its 3D mode."""
    with opened(io.BytesIO(data), views=2) as picture:
        picture.draft("RGB", (64, 64))
        return np.asarray(ImageOps.fit(picture.convert("RGB"), _THUMBNAIL), np.float32)


def _shows_a_view(plain: Source, mpo: Source) -> bool:
    with suppress(SSRTError), error_context(plain.path):
        own = _thumbnail(plain.path.read_bytes())
        data = mpo.path.read_bytes()
        differences = (np.abs(own - _thumbnail(data[offset:])).mean() for offset in mpo.offsets)
        return any(each < SAME_PICTURE * own.std(axis=(0, 1)).mean() + 1 for each in differences)
    return False
