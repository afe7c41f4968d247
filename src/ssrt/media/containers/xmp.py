"""Simple XMP properties, edited as text so that the rest of a packet stays as it was."""

import re
from collections.abc import Callable

_PANORAMA_PIXELS = (
    "CroppedAreaLeft",
    "CroppedAreaTop",
    "CroppedAreaImageWidth",
    "CroppedAreaImageHeight",
    "FullPanoWidth",
    "FullPanoHeight",
)

_COMPANIONS = {
    "its HDR gain map": rb"hdrgm:\w+|HDRGainMap:\w+",
    "its depth map": rb"GDepth:\w+|GFocus:\w+",
    "its sound": rb"GAudio:\w+",
    "its motion video": rb"G?Camera:(?:MicroVideo|MotionPhoto)\w*",
    "": rb"GImage:\w+|G?Container:Directory|xmpNote:HasExtendedXMP",
}
"""The properties that announce further data in the same file, by a name for that data."""


def _property(name: str) -> re.Pattern[bytes]:
    """Match a property as an attribute, in either quotes, or as an element."""
    return re.compile(rb"([<\s]" + name.encode() + rb"""(?:\s*=\s*["']|>))([^"'<]*)""")


def get(xmp: bytes, name: str) -> bytes | None:
    """Return the value of a property such as `GImage:Mime`."""
    return found[2] if (found := _property(name).search(xmp)) else None


def change(xmp: bytes, name: str, new: Callable[[bytes], bytes]) -> bytes:
    """Return the packet with a property's value, if it has one, passed through a function."""
    return _property(name).sub(lambda found: found[1] + new(found[2]), xmp)


def put(xmp: bytes, name: str, value: object) -> bytes:
    """Return the packet with a new value for a property, if it has that property."""
    return change(xmp, name, lambda _: str(value).encode())


def companions(xmp: bytes) -> list[str]:
    """Name the further data that a packet announces. Data of no use to a person is named ""."""
    return [words for words, names in _COMPANIONS.items() if re.search(names, xmp)]


def without_companions(xmp: bytes) -> bytes:
    """Return the packet for a file that has only the picture."""
    names = b"|".join(_COMPANIONS.values())
    xmp = re.sub(rb"""\s(?:%s)\s*=\s*(?:"[^"]*"|'[^']*')""" % names, b"", xmp)
    xmp = re.sub(rb"(?s)<(%s)\b(?:[^<>]*/>|.*?</\1\s*>)" % names, b"", xmp)
    return re.sub(rb"""\sxmlns:(?:hdrgm|GImage|GAudio|GDepth|GFocus)\s*=\s*["'][^"']*["']""", b"", xmp)


def scaled(xmp: bytes, name: str, scale: float) -> bytes:
    """Return the packet with a count of pixels multiplied."""

    def multiplied(value: bytes) -> bytes:
        is_number = re.fullmatch(rb"\s*-?\d{1,9}(\.\d*)?\s*", value)
        return b"%d" % round(float(value) * scale) if is_number else value

    return change(xmp, name, multiplied)


def update_xmp(xmp: bytes, size: tuple[int, int], scale: float, orientation: int) -> bytes:
    """Update XMP for a picture of `size` that is `scale` times what it was."""
    for name in _PANORAMA_PIXELS:
        xmp = scaled(xmp, f"GPano:{name}Pixels", scale)
    values = {
        "tiff:Orientation": orientation,
        "tiff:ImageWidth": size[0],
        "tiff:ImageLength": size[1],
        "exif:PixelXDimension": size[0],
        "exif:PixelYDimension": size[1],
    }
    for name, value in values.items():
        xmp = put(xmp, name, value)
    return xmp
