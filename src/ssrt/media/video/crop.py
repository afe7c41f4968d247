"""The crop that a container states. Players apply it after decoding, and FFmpeg's decoders do not."""

import struct
from pathlib import Path

from ssrt.media.containers import matroska, mp4
from ssrt.media.layouts import Size

Crop = tuple[int, int, int, int]
"""The pixels that are hidden at the left, the top, the right and the bottom of a stored frame."""
NO_CROP = (0, 0, 0, 0)

_MATROSKA_SIDES = (0x54CC, 0x54BB, 0x54DD, 0x54AA)


def read_crop(path: Path, stream: int, frame: Size) -> Crop:
    """Read Matroska's `PixelCrop` or an MP4's clean aperture. One that cannot be true is ignored."""
    elements = matroska.read_video(path)
    left, top, right, bottom = (int.from_bytes(elements.get(side, b"")) for side in _MATROSKA_SIDES)
    if len(aperture := mp4.read_boxes(path, stream).get(b"clap", b"")) == 32:
        width, height, across, down = (a / (b or 1) for a, b in struct.iter_unpack(">ii", aperture))
        left, top = round((frame[0] - width) / 2 + across), round((frame[1] - height) / 2 + down)
        right, bottom = frame[0] - left - round(width), frame[1] - top - round(height)
    crop = left, top, right, bottom
    return crop if min(crop) >= 0 and left + right < frame[0] and top + bottom < frame[1] else NO_CROP
