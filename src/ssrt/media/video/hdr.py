"""HDR10's levels, from FFmpeg's structures to the forms that encoders and containers take."""

import struct
from typing import NamedTuple

from ssrt.media.containers.boxes import Box
from ssrt.media.containers.matroska import element


class Levels(NamedTuple):
    """HDR10's static metadata. Either part is empty if the video does not state it."""

    display: tuple[float, ...] = ()
    """The mastering display: x and y of red, green, blue and white, then its most and least cd/m²."""
    light: tuple[int, ...] = ()
    """MaxCLL and MaxFALL."""

    def _in_units(self) -> list[int]:
        """Return the mastering display in H.265's units and order, which starts with green."""
        red_x, red_y, *rest, white_x, white_y, most, least = self.display
        points = (*rest, red_x, red_y, white_x, white_y)
        return [*(round(50_000 * each) for each in points), round(10_000 * most), round(10_000 * least)]

    def encoder_settings(self, codec: str) -> list[str]:
        """Return the levels as `name=value` for the codec's library."""
        names = {
            "h264": ("mastering-display", "cll"),
            "hevc": ("master-display", "max-cll"),
            "av1": ("mastering-display", "content-light"),
        }
        if codec not in names:
            return []
        settings = [f"{names[codec][1]}={self.light[0]},{self.light[1]}"] if self.light else []
        if self.display:
            values: list[float] = [*self._in_units()]
            if codec == "av1":
                values = [each / (50_000 if index < 8 else 10_000) for index, each in enumerate(values)]
            settings.append("{}=G({},{})B({},{})R({},{})WP({},{})L({},{})".format(names[codec][0], *values))
        return settings

    def as_boxes(self) -> list[Box]:
        """Return the levels as MP4 boxes."""
        display = [Box(b"mdcv", struct.pack(">8H2I", *self._in_units()))] if self.display else []
        return display + ([Box(b"clli", struct.pack(">2H", *self.light))] if self.light else [])

    def as_elements(self) -> bytes:
        """Return the levels as Matroska elements, to go inside `Colour`."""
        display = b"".join(element(0x55D1 + index, float(each)) for index, each in enumerate(self.display))
        light = b"".join(element(0x55BC + index, each) for index, each in enumerate(self.light))
        return light + (display and element(0x55D0, display))


def read_levels(display: bytes, light: bytes) -> Levels:
    """Read `AVMasteringDisplayMetadata` and `AVContentLightMetadata`."""
    *ratios, has_primaries, has_luminance = struct.unpack_from("22i", display.ljust(88, b"\0"))
    *points, least, most = (
        above / (below or 1) for above, below in zip(ratios[::2], ratios[1::2], strict=True)
    )
    is_sound = (
        has_primaries
        and has_luminance
        and all(0 <= each <= 1 for each in points)
        and 0 <= least <= most < 1e5
    )
    levels = tuple(min(each, 65535) for each in struct.unpack_from("2I", light)) if light else ()
    return Levels((*points, most, least) if is_sound else (), levels)
