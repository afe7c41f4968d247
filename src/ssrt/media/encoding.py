"""Encoding single pictures."""

import io
import struct
import zlib
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from PIL import Image

from ssrt.errors import Remedy, SSRTError
from ssrt.media import heic
from ssrt.media.containers import exif, jpeg, png, tiff
from ssrt.media.layouts import Pixels, Size, channels_of, convert
from ssrt.media.metadata import Metadata
from ssrt.media.pictures import Picture
from ssrt.notices import warn

JPEG_QUALITY = 95
"""Pillow's default of 75, with halved colour, would throw the new detail away."""


def _is_users_text(chunk: tuple[bytes, bytes]) -> bool:
    """Tell a PNG's text that a person wrote from the dates and names that programs leave."""
    return chunk[1].partition(b"\0")[0] in (b"Title", b"Author", b"Description", b"Copyright")


class Format(NamedTuple):
    """A picture format that we write, and what it holds."""

    name: str
    alpha: bool
    deep: bool
    longest_side: int

    def check_alpha(self, pixels: Pixels) -> None:
        """Refuse pixels that would lose their transparency."""
        if (
            not self.alpha
            and channels_of(pixels) % 2 == 0
            and pixels[..., -1].min() < np.iinfo(pixels.dtype).max
        ):
            raise SSRTError(f"{self.name} cannot hold this picture's transparency", Remedy.PNG)

    def why_too_large(self, size: Size) -> str | None:
        """State the limit that a picture of this size is past, if any."""
        if max(size) > self.longest_side:
            return f"{self.name} holds {self.longest_side} pixels a side at most"
        return "BMP holds 4 GB at most" if self.name == "BMP" and 3 * size[0] * size[1] > 4e9 else None

    def losses(self, picture: Picture) -> list[str]:
        """Name what a file of this format would not keep."""
        metadata = picture.metadata
        camera = exif.camera_tags(picture.metadata.exif)
        chunks = list(png.chunks(png.MAGIC + metadata.png_chunks))
        gamma = int.from_bytes(dict(chunks).get(b"gAMA", b"")) or 45455
        lost = {
            "its depth of more than 8 bits": picture.pixels.itemsize == 2 and not self.deep,
            "its HDR or wide colour tags": metadata.needs_colour_codes and self not in (PNG, HEIC),
            "its EXIF, XMP and colour profile": self.name == "BMP"
            and (metadata.exif or metadata.xmp or metadata.icc_profile),
            "its maker note": self == TIFF and camera and exif.MAKER_NOTE in camera.entries,
            "its print resolution": self in (WEBP, HEIC) and metadata.dpi and min(metadata.dpi) > 97,
            "its comments and IPTC data": self != JPEG and metadata.jpeg_segments,
            "its title, author or description": self != PNG and any(map(_is_users_text, chunks)),
            "its unusual gamma, so it may look lighter or darker": self != PNG and abs(gamma - 45455) > 500,
        }
        return [words for words, holds in lost.items() if holds]

    def fit(self, pixels: Pixels) -> Pixels:
        """Return the picture without the alpha and the bit depth that the format has no room for."""
        alpha = self.alpha and channels_of(pixels) % 2 == 0
        deep = self.deep and pixels.itemsize == 2
        colour = self == HEIC and alpha and deep
        return np.ascontiguousarray(convert(pixels, colour=colour, alpha=alpha, deep=deep))


PNG = Format("PNG", True, True, 1_000_000)
TIFF = Format("TIFF", True, True, 2**31 - 1)
JPEG = Format("JPEG", False, False, 65_500)
HEIC = Format("HEIC", True, True, 32_768)
WEBP = Format("WEBP", True, False, 16_383)
GIF = Format("GIF", False, False, 65_535)
MP4 = Format("MP4", False, False, 8192)
"""Only a wiggle is written as GIF or MP4."""

FORMATS = {
    ".png": PNG,
    ".jpg": JPEG,
    ".jpeg": JPEG,
    ".tif": TIFF,
    ".tiff": TIFF,
    ".webp": WEBP,
    ".bmp": Format("BMP", False, False, 2**31 - 1),
}
"""Plain pictures that need no extra, by lower-case suffix."""


def _save(pixels: Pixels, form: Format, **options: Any) -> bytes:
    buffer = io.BytesIO()
    Image.fromarray(pixels).save(buffer, form.name, **options)
    return buffer.getvalue()


def encode(
    picture: Picture, form: Format, quality: int | None = None, *, subsampling: str = "4:4:4"
) -> bytes:
    """Return the bytes of a file. WebP is lossless unless it is given a quality."""
    pixels = form.fit(picture.pixels)
    metadata = picture.metadata
    if metadata.icc_profile[16:20] == b"GRAY" and channels_of(pixels) >= 3:
        metadata = replace(metadata, icc_profile=b"")
    if form == HEIC:
        return heic.encode([Picture(pixels, metadata)], quality)
    if form == TIFF:
        return tiff.write_tiff(pixels, metadata.exif, metadata.xmp, metadata.icc_profile, metadata.dpi)
    if form == PNG:
        return encode_png(pixels, metadata)
    tags = metadata.exif and exif.PREFIX + metadata.exif
    shared = {"icc_profile": metadata.icc_profile} | ({"dpi": metadata.dpi} if metadata.dpi else {})
    if form != JPEG:
        how = {"quality": quality} if quality else {"lossless": True}
        return _save(pixels, form, exif=tags, xmp=metadata.xmp, **shared, **how)
    data = _save(pixels, form, quality=quality or JPEG_QUALITY, subsampling=subsampling, **shared)
    data = jpeg.insert(data, metadata.jpeg_segments)
    for name, content in (("EXIF", tags), ("XMP", metadata.xmp and jpeg.XMP + metadata.xmp)):
        if len(content) > jpeg.LONGEST:
            warn(f"{name} data of over 64 KB does not fit a JPEG, and is left out")
        elif content:
            data = jpeg.insert(data, jpeg.segment(jpeg.APP1, content))
    return data


def encode_png(pixels: Pixels, metadata: Metadata, *, hurries: bool = False) -> bytes:
    """Return the bytes of a PNG. In a hurry, it is somewhat larger and takes a fraction of the time."""
    import imagecodecs

    quick = {"filter": imagecodecs.PNG.FILTER.UP, "strategy": zlib.Z_RLE} if hurries else {}
    return png.insert(bytes(imagecodecs.png_encode(pixels, level=3, **quick)), _png_chunks(metadata))


def _png_chunks(metadata: Metadata) -> bytes:
    chunks = {
        b"cICP": bytes([*(metadata.colour_codes or ()), 0, 1]) if metadata.needs_colour_codes else b"",
        b"iCCP": metadata.icc_profile and b"ICC profile\0\0" + zlib.compress(metadata.icc_profile),
        b"pHYs": struct.pack(">IIB", *(round(each / 0.0254) for each in metadata.dpi), 1)
        if metadata.dpi
        else b"",
        b"eXIf": metadata.exif,
        b"iTXt": metadata.xmp and b"XML:com.adobe.xmp\0\0\0\0\0" + metadata.xmp,
    }
    return b"".join(png.chunk(*each) for each in chunks.items() if each[1]) + metadata.png_chunks
