"""HEIC pictures, through the `heic` extra."""

import io
import math
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np

from ssrt.errors import SSRTError
from ssrt.extras import need
from ssrt.media.containers import exif
from ssrt.media.layouts import channels_of, size_of
from ssrt.media.metadata import Metadata
from ssrt.media.pictures import Picture, check_size

BRANDS = (b"heic", b"heix", b"heim", b"heis", b"mif1", b"msf1", b"hevc", b"hevx")

QUALITY = 75
MOST_TILES = 400
"""The most tiles in one image. libheif reads no file of over 1,000 items."""


@contextmanager
def opened(data: bytes) -> Iterator[tuple[Any, ...]]:
    """Return the left and the right image of a spatial photo, or else the main image alone.

    None is decoded yet.
    """
    library = need("pillow_heif", "heic")
    try:
        file = library.open_heif(io.BytesIO(data), convert_hdr_to_8bit=False)
        groups = [each["images"] for each in file.info.get("entity_groups", []) if each["type"] == "ster"]
        stereo = groups and len(groups[0]) == 2 and None not in groups[0]
        images = tuple(file[index] for index in (groups[0] if stereo else [file.primary_index]))
        for image in images:
            check_size(image.size, views=2 // len(images))
        yield images
    except SSRTError:
        raise
    except (ValueError, EOFError, SyntaxError, RuntimeError, IndexError) as error:
        raise SSRTError(f"the picture is cut off or damaged ({str(error).strip()})") from error


def decode(image: Any) -> Picture:
    """Return one of `opened`'s images. libheif turns it upright."""
    info = image.info
    colours = image.info.get("nclx_profile")
    metadata = Metadata(
        (info.get("exif") or b"").removeprefix(exif.PREFIX),
        info.get("xmp") or b"",
        info.get("icc_profile") or b"",
        colour_codes=(colours["color_primaries"], colours["transfer_characteristics"]) if colours else None,
        left_behind=("its depth map",) * bool(info.get("depth_images"))
        + ("its HDR gain map",) * any("gainmap" in kind for kind in info.get("aux", ())),
    )
    return Picture(np.array(image)[: image.size[1], : image.size[0]], metadata)


def encode(pictures: Sequence[Picture], quality: int | None) -> bytes:
    """Return a file of the pictures, in tiles as Apple's are. Deep ones get 10 bits."""
    file = need("pillow_heif", "heic").HeifFile()
    buffer = io.BytesIO()
    for pixels, metadata in pictures:
        mode = ("L", "LA", "RGB", "RGBA")[channels_of(pixels) - 1]
        mode += ";16" if pixels.itemsize == 2 else ""
        info = file.add_frombytes(mode, size_of(pixels), pixels.tobytes()).info
        described = {"exif": metadata.exif and exif.PREFIX + metadata.exif, "xmp": metadata.xmp}
        info |= {
            name: value
            for name, value in (described | {"icc_profile": metadata.icc_profile}).items()
            if value
        }
        if metadata.colour_codes:
            info["color_primaries"], info["transfer_characteristics"] = metadata.colour_codes
    width, height = size_of(pictures[0].pixels)
    tile = 512
    while math.ceil(width / tile) * math.ceil(height / tile) > MOST_TILES or max(width, height) > 256 * tile:
        tile *= 2
    try:
        # x265's default preset takes several times as long, for a few per cent of the size.
        settings = {"preset": "veryfast"}
        file.save(buffer, quality=quality or QUALITY, tile_size=tile, primary_index=0, enc_params=settings)
    except (ValueError, RuntimeError) as error:
        raise SSRTError(f"the HEIC encoder failed ({str(error).strip()})") from error
    return buffer.getvalue()
