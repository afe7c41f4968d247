"""What `--for` chooses.

These follow the makers' and the players' documents, and were never tried on a device.
"""

from typing import NamedTuple

from ssrt.choices import CodecName, Screen, To
from ssrt.media.layouts import Size

LONGEST_VIEW = 4096
"""Headsets decode frames of up to 8192x4096."""


class Preset(NamedTuple):
    """A view is fitted to `frame` with black bars, or else enlarged up to 4 times towards `longest_side`."""

    to: To
    suffix: str
    longest_side: int = 0
    frame: Size | None = None
    codec: CodecName = "same"
    remark: str = ""

    def box(self, shown: tuple[float, float]) -> Size:
        """Return what a view of this size is fitted inside."""
        factor = min(max(self.longest_side / max(shown), 1), 4, LONGEST_VIEW / max(shown))
        return self.frame or (max(round(shown[0] * factor), 2), max(round(shown[1] * factor), 2))


_NO_MV_HEVC = (
    "ssrt cannot write Apple's spatial video (MV-HEVC), so it writes full side-by-side HEVC; "
    "open that in a 3D player, or convert it on a Mac"
)

PHOTOS: dict[Screen, Preset] = {
    "tv": Preset("half-sbs", ".jpg", frame=(3840, 2160)),
    "quest": Preset("sbs", ".jpg", 3840),
    "vision-pro": Preset("spatial", ".heic", 3840),
}
VIDEOS: dict[Screen, Preset] = {
    "tv": Preset("half-sbs", ".mp4", frame=(3840, 2160), codec="h264"),
    "quest": Preset("sbs", ".mp4", 2560, codec="hevc"),
    "vision-pro": Preset("sbs", ".mp4", 2560, codec="hevc", remark=_NO_MV_HEVC),
}
