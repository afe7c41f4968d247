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

_OTHER_PICTURES = re.compile(rb"hdrgm:|HDRGainMap|GImage:|GDepth:|Container:|HasExtendedXMP|MicroVideo")


def _property(name: str) -> re.Pattern[bytes]:
    """As an attribute, in either quotes, or as an element."""
    return re.compile(rb"([<\s]" + name.encode() + rb"""(?:\s*=\s*["']|>))([^"'<]*)""")


def get(xmp: bytes, name: str) -> bytes | None:
    """The value of a property such as `GImage:Mime`."""
    return found[2] if (found := _property(name).search(xmp)) else None


def change(xmp: bytes, name: str, new: Callable[[bytes], bytes]) -> bytes:
    """With a function of its value for a property, if that is there."""
    return _property(name).sub(lambda found: found[1] + new(found[2]), xmp)


def put(xmp: bytes, name: str, value: object) -> bytes:
    """With a new value for a property, if that is there."""
    return change(xmp, name, lambda _: str(value).encode())


def names_other_pictures(xmp: bytes) -> bool:
    """Whether it tells of a gain map, a depth map or another picture in the same file."""
    return bool(_OTHER_PICTURES.search(xmp))


def update_xmp(xmp: bytes, size: tuple[int, int], scale: float, orientation: int) -> bytes:
    """XMP for a picture of `size` that is `scale` times what it was."""

    def scaled(value: bytes) -> bytes:
        is_number = re.fullmatch(rb"\s*-?\d{1,9}(\.\d*)?\s*", value)
        return b"%d" % round(float(value) * scale) if is_number else value

    for name in _PANORAMA_PIXELS:
        xmp = change(xmp, f"GPano:{name}Pixels", scaled)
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
