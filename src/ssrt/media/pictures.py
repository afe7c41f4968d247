"""Reading and encoding single pictures."""

import io
import logging
import warnings
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from ssrt.errors import SSRTError, naming

log = logging.getLogger(__name__)

MAX_PIXELS = 64_000_000
"""Larger input is refused before it is decoded."""


class Format(NamedTuple):
    """A picture format that we write."""

    name: str
    modes: tuple[str, ...]
    longest_side: int
    options: dict[str, Any]


_EVERY_MODE = ("RGB", "RGBA", "L", "LA", "I;16")
_PNG = Format("PNG", _EVERY_MODE, 2**31 - 1, {})
_TIFF = Format("TIFF", _EVERY_MODE, 2**31 - 1, {"compression": "tiff_adobe_deflate"})
# Pillow's default of quality 75 with halved colour would throw the new detail away.
_JPEG = Format("JPEG", ("RGB", "L"), 65_500, {"quality": 95, "subsampling": 0})
FORMATS = {
    ".png": _PNG,
    ".jpg": _JPEG,
    ".jpeg": _JPEG,
    ".tif": _TIFF,
    ".tiff": _TIFF,
    ".webp": Format("WEBP", ("RGB", "RGBA", "L", "LA"), 16_383, {"lossless": True}),
    ".bmp": Format("BMP", ("RGB", "L"), 2**31 - 1, {}),
}
"""By lower-case suffix."""

CONTAINER_SUFFIXES = (".mpo", ".jps", ".pns")
"""Files that hold both views. Pillow opens them, but what it returns is not one view of a pair."""


def read_picture(path: Path) -> Image.Image:
    """Decode a picture, upright and in one of the modes of `plain_mode`."""
    if path.suffix.lower() in CONTAINER_SUFFIXES:
        raise SSRTError(f"{path}: ssrt cannot read both views from one file; save each as a picture")
    too_large = f"the picture has more than {MAX_PIXELS:,} pixels, which is the limit"
    # Pillow warns of broken metadata that it then does without, and of sizes that we refuse ourselves.
    with naming(path), path.open("rb") as file, warnings.catch_warnings(action="ignore"):
        try:
            picture: Image.Image = Image.open(file)
            too_many = picture.width * picture.height > MAX_PIXELS
            loses_depth = _has_deep_colour(picture)
            if not too_many:
                ImageOps.exif_transpose(picture, in_place=True)
        except UnidentifiedImageError as error:
            raise SSRTError("not a picture that ssrt can read, or one that is cut off") from error
        except Image.DecompressionBombError as error:
            raise SSRTError(too_large) from error
        except Exception as error:  # Pillow's decoders fail on damage with many types.
            raise SSRTError(f"the picture is cut off or damaged ({error})") from error
        if too_many:
            raise SSRTError(too_large)
        if loses_depth:
            log.warning("%s: 16-bit colour is read at 8 bits", path)
        return plain_mode(picture)


def _has_deep_colour(picture: Image.Image) -> bool:
    """Whether Pillow, which does not say so, is about to drop the low byte of each sample."""
    decoders = getattr(picture, "tile", [])
    return picture.mode in ("RGB", "RGBA") and any(";16" in str(decoder[3]) for decoder in decoders)


def plain_mode(picture: Image.Image) -> Image.Image:
    """The picture as RGB, RGBA, L, LA or I;16, whichever holds all of it."""
    if picture.mode.startswith(("I", "F")):
        samples = np.asarray(picture)
        if picture.mode == "F" or samples.min() < 0 or samples.max() > 65535:
            raise SSRTError("32-bit samples have no known white level; save the picture at 8 or 16 bits")
        deep = Image.fromarray(samples.astype(np.uint16))
        deep.info = picture.info
        return deep
    mode = ("L" if picture.mode in ("1", "L", "LA") else "RGB") + "A" * picture.has_transparency_data
    if mode == picture.mode:
        return picture
    converted = picture.convert(mode)
    if picture.mode in ("CMYK", "LAB"):  # Their profile does not describe the RGB values.
        converted.info.pop("icc_profile", None)
    return converted


def read_pair(left: Path, right: Path) -> tuple[Image.Image, Image.Image]:
    """Decode two views, which must be of one size."""
    views = read_picture(left), read_picture(right)
    if views[0].size != views[1].size:
        sizes = [f"{view.width}x{view.height}" for view in views]
        raise SSRTError(f"{left} is {sizes[0]} but {right} is {sizes[1]}; crop them to one size")
    return views


def rgb_array(picture: Image.Image) -> NDArray[np.uint8]:
    """(height, width, 3) bytes, whatever the picture was stored as."""
    return np.array(eight_bit(picture).convert("RGB"))


def eight_bit(picture: Image.Image) -> Image.Image:
    """Scale a 16-bit picture to 8 bits, where Pillow's own conversion would clip it."""
    if picture.mode != "I;16":
        return picture
    return Image.fromarray((np.asarray(picture) / 257).round().astype(np.uint8))


def check_fits(path: Path, mode: str, size: tuple[int, int]) -> None:
    """Refuse a picture that the format named by `path` cannot hold."""
    target = FORMATS[path.suffix.lower()]
    if mode not in target.modes:
        feature = "16-bit depth" if mode == "I;16" else "transparency"
        raise SSRTError(f"{path}: {target.name} cannot hold this picture's {feature}; write a PNG")
    if max(size) > target.longest_side:
        limit = f"{target.name} holds {target.longest_side} pixels a side at most"
        raise SSRTError(f"{path}: {limit}, and the result is {size[0]}x{size[1]}; write a PNG")


def encode_picture(picture: Image.Image, path: Path) -> bytes:
    """The bytes of a file for `path`, in the format of its suffix and with the picture's colour profile."""
    target, buffer = FORMATS[path.suffix.lower()], io.BytesIO()
    with naming(path, "cannot be written"):
        picture.save(buffer, target.name, icc_profile=picture.info.get("icc_profile"), **target.options)
    return buffer.getvalue()
