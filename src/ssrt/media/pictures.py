"""Decoding single pictures."""

import io
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from ssrt.errors import SSRTError, naming
from ssrt.media.containers import exif, tiff
from ssrt.media.layouts import Pixels
from ssrt.media.metadata import Metadata, lies_sideways, to_upright

log = logging.getLogger(__name__)

MAX_PIXELS = 89_000_000
"""In one view. Larger input is refused before it is decoded. Pillow opens no picture of over twice this."""

CONTAINER_SUFFIXES = (".mpo", ".jps", ".pns")
"""Files that hold both views. Pillow opens them, but what it returns is not one view of a pair."""


class Picture(NamedTuple):
    """Upright pixels, and what their file said."""

    pixels: Pixels
    metadata: Metadata


def _too_large() -> SSRTError:
    return SSRTError(f"the picture has more than {MAX_PIXELS:,} pixels in a view, which is the limit")


def check_size(size: tuple[int, int], views: int = 1) -> None:
    """Refuse a picture past the limit, or one without pixels."""
    if min(size) < 1:
        raise SSRTError("the file is damaged: it says that its picture is empty")
    if size[0] * size[1] > views * MAX_PIXELS:
        raise _too_large()


@contextmanager
def opened(file: IO[bytes], views: int = 1) -> Iterator[Image.Image]:
    """A picture that is within the limit but not yet decoded. Failures to decode it become our errors."""
    # Pillow warns of broken metadata that it then does without, and of sizes that we refuse ourselves.
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", module="PIL")
        try:
            # Pillow would hand EPS to another program.
            Image.init()
            picture = Image.open(file, formats=[name for name in Image.ID if name != "EPS"])
            check_size(picture.size, views)
            yield picture
        except SSRTError:
            raise
        except UnidentifiedImageError as error:
            raise SSRTError("not a picture that ssrt can read, or one that is cut off") from error
        except Image.DecompressionBombError as error:
            raise _too_large() from error
        except Exception as error:  # Decoders fail on damage with many types.
            raise SSRTError(f"the picture is cut off or damaged ({error})") from error


def _orientation(picture: Image.Image) -> int:
    """By what has been read so far; a PNG's own `getexif` would decode it."""
    try:
        value = Image.Image.getexif(picture).get(exif.ORIENTATION)
    except Exception:  # Damaged EXIF, of whatever kind, should not cost the picture.
        return 1
    return value if isinstance(value, int) and 1 <= value <= 8 else 1


def upright_size(picture: Image.Image) -> tuple[int, int]:
    """Of an opened picture. Pillow has turned a TIFF's size already."""
    sideways = lies_sideways(_orientation(picture)) and picture.format != "TIFF"
    return picture.size[::-1] if sideways else picture.size


def decode(data: bytes, views: int = 1) -> Picture:
    """The first picture of a file that Pillow knows, at its full depth."""
    with opened(io.BytesIO(data), views) as picture:
        is_tiff = picture.format == "TIFF"
        deep = _has_deep_colour(picture) and (is_tiff or picture.format == "PNG")
        if not (is_tiff or deep):
            picture.load()  # A PNG's EXIF may follow its pixels.
        orientation, info = _orientation(picture), picture.info
        tags = tiff.describing_tags(picture) if is_tiff else info.get("exif", b"")
        if deep:
            import imagecodecs

            samples = imagecodecs.tiff_decode(data) if is_tiff else imagecodecs.png_decode(data)
            planar = is_tiff and picture.getexif().get(tiff.PLANAR) == 2
            pixels = to_upright(np.moveaxis(samples, 0, -1) if planar else samples, orientation)
        else:
            picture = plain_mode(picture)
            pixels = to_upright(np.asarray(picture), 1 if is_tiff else orientation)
        tags, xmp, profile = (
            value if isinstance(value, bytes) else b""
            for value in (tags, info.get("xmp"), picture.info.get("icc_profile"))
        )
        return Picture(pixels, Metadata(tags.removeprefix(exif.PREFIX), xmp, profile, orientation))


def read_picture(path: Path) -> Image.Image:
    """Decode a picture of a data set, upright and in one of the modes of `plain_mode`."""
    if path.suffix.lower() in CONTAINER_SUFFIXES:
        raise SSRTError(f"{path}: a data set needs a file for each view, and this holds both views")
    with naming(path), path.open("rb") as file, opened(file) as picture:
        if _has_deep_colour(picture):
            log.warning("%s: 16-bit colour is read at 8 bits", path)
        ImageOps.exif_transpose(picture, in_place=True)
        return plain_mode(picture)


def _has_deep_colour(picture: Image.Image) -> bool:
    """Whether Pillow, which does not say so, is about to drop the low byte of each sample."""
    if picture.mode not in ("RGB", "RGBA"):
        return False
    if picture.format == "TIFF":
        return 16 in np.ravel(picture.getexif().get(tiff.BITS, 8))
    return any(";16" in str(decoder[3]) for decoder in getattr(picture, "tile", []))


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
