"""TIFF files. EXIF is itself a TIFF without pixels, so one is written by adding them to the other.

No library does that for us: tifffile writes no EXIF directory, and Pillow no 16-bit colour.
"""

import zlib
from contextlib import suppress
from typing import IO

import numpy as np
from PIL import Image, TiffImagePlugin

from ssrt.errors import Remedy, SSRTError
from ssrt.media.containers import exif
from ssrt.media.layouts import Pixels, channels_of
from ssrt.notices import warn

BITS = 258
PLANAR = 284
_SAMPLE_FORMAT, _FLOAT = 339, 3
_INNER_DIRECTORIES = (exif.EXIF_DIRECTORY, 0x8825)
_WITH_OFFSETS = (0xA005, exif.MAKER_NOTE)
"""Tags that hold offsets, which would be wrong once the tag has moved."""
# Description, make, model, orientation, resolution, software, date, artist and copyright.
_DESCRIBING = (270, 271, 272, 274, 282, 283, 296, 305, 306, 315, 33432)


def unsupported_bits(file: IO[bytes]) -> int | None:
    """Return the size of a TIFF's samples, if they are floats or have more than 16 bits."""
    with suppress(Exception):  # Pillow fails on other files, and on damaged tags, with many types.
        file.seek(0)
        head = file.read(16)
        tags = TiffImagePlugin.ImageFileDirectory_v2(head if b"+" in head[2:4] else head[:8])
        file.seek(tags.next)
        tags.load(file)
        return tags[BITS][0] if tags[BITS][0] > 16 or _FLOAT in tags.get(_SAMPLE_FORMAT, ()) else None
    return None


def _copy_description(source: Image.Exif) -> Image.Exif:
    tags = Image.Exif()
    tags.update({tag: source[tag] for tag in _DESCRIBING if tag in source})
    for tag in _INNER_DIRECTORIES:
        if tag in source:
            tags[tag] = {key: value for key, value in source.get_ifd(tag).items() if key not in _WITH_OFFSETS}
    return tags


def describing_tags(picture: Image.Image) -> bytes:
    """Return, as EXIF, the tags of an opened TIFF that are not about how its pixels are stored."""
    tags = _copy_description(picture.getexif())
    return tags.tobytes() if tags else b""


def _description(tags: bytes) -> Image.Exif:
    try:
        (source := Image.Exif()).load(tags)
        (header := _copy_description(source)).tobytes()
    except Exception:  # Pillow fails on damaged tags with many types.
        warn("damaged EXIF data is left out")
        return Image.Exif()
    return header


def write_tiff(
    pixels: Pixels, tags: bytes, xmp: bytes, icc_profile: bytes, dpi: tuple[float, float] | None
) -> bytes:
    """Return one deflated strip of differences along the rows, with what the EXIF `tags` describe."""
    header = _description(tags)
    channels = channels_of(pixels)
    header.endian = "<"
    differences = np.diff(pixels, axis=1, prepend=np.zeros_like(pixels[:, :1]))
    strip = zlib.compress(differences.astype(pixels.dtype.newbyteorder("<"), copy=False).tobytes(), 3)
    if len(strip) > 4e9:
        raise SSRTError("TIFF holds 4 GB at most", Remedy.PNG)
    header.update(
        {
            256: pixels.shape[1],
            257: len(pixels),
            BITS: (8 * pixels.itemsize,) * channels,
            259: 8,  # Deflate.
            262: 2 if channels >= 3 else 1,  # RGB or grey.
            273: (0,),  # The strip's offset, which Pillow counts from the end of the tags.
            277: channels,
            278: len(pixels),
            279: (len(strip),),
            317: 2,  # Differences.
        }
    )
    optional = {338: (2,) * (channels % 2 == 0), 700: xmp, 34675: icc_profile}  # 338 says "straight alpha".
    header.update({282: dpi[0], 283: dpi[1], 296: 2} if dpi else {})
    header.update({tag: value for tag, value in optional.items() if value})
    return header.tobytes().removeprefix(exif.PREFIX) + strip
