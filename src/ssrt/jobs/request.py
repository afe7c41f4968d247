"""The options of an upscaling run, which the command, the page, Python and Ray all fill in."""

from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, NamedTuple

from ssrt.choices import (
    CodecName,
    Converge,
    EngineName,
    LayoutName,
    Precision,
    Screen,
    Search,
    To,
    check_detail,
    check_device,
    check_processing,
    check_search,
    is_number,
)
from ssrt.schema import check_types, require

if TYPE_CHECKING:
    from ssrt.media.source import Sources

MACHINE_OPTIONS = ("overwrite", "engine", "device", "precision", "threads")
"""Options that do not change a result beyond rounding, and so stay out of its record."""
VIDEO_OPTIONS = ("start", "end", "codec", "stereo_tag")

LONGEST_VIEW = 4096
"""Headsets decode frames of up to 8192x4096."""


class Preset(NamedTuple):
    """What `--for` chooses, by the makers' and the players' documents. None was tried on a device.

    A view is fitted to `frame` with black bars, or else enlarged up to 4 times towards `longest_side`.
    """

    to: To
    suffix: str
    longest_side: int = 0
    frame: tuple[int, int] | None = None
    codec: CodecName = "same"
    remark: str = ""

    def box(self, shown: tuple[float, float]) -> tuple[int, int]:
        """Return the box that a view of this shown size is fitted inside."""
        factor = min(max(self.longest_side / max(shown), 1), 4, LONGEST_VIEW / max(shown))
        return self.frame or (max(round(shown[0] * factor), 2), max(round(shown[1] * factor), 2))


_NO_MV_HEVC = (
    "ssrt cannot write Apple's spatial video (MV-HEVC), so it writes full side-by-side HEVC; "
    "open that in a 3D player, or convert it on a Mac"
)

PHOTO_PRESETS: dict[Screen, Preset] = {
    "tv": Preset("half-sbs", ".jpg", frame=(3840, 2160)),
    "quest": Preset("sbs", ".jpg", 3840),
    "vision-pro": Preset("spatial", ".heic", 3840),
}
VIDEO_PRESETS: dict[Screen, Preset] = {
    "tv": Preset("half-sbs", ".mp4", frame=(3840, 2160), codec="h264"),
    "quest": Preset("sbs", ".mp4", 2560, codec="hevc"),
    "vision-pro": Preset("sbs", ".mp4", 2560, codec="hevc", remark=_NO_MV_HEVC),
}


@dataclass(frozen=True, kw_only=True)
class Request:
    """The options of `ssrt upscale`, by their names; `screen` is `--for`. None means the default."""

    model: str | None = None
    scale: float | None = None
    size: tuple[int, int] | None = None
    denoise: float | None = None
    detail: str | None = None
    detail_strength: float = 1
    search: Search = "auto"

    layout: LayoutName = "auto"
    swap: bool = False
    start: Fraction | float | None = None
    end: Fraction | float | None = None

    align: bool | None = None
    converge: Converge | None = None
    match_colour: bool = False

    screen: Screen | None = None
    to: To = "same"
    quality: int | None = None
    codec: CodecName = "same"
    stereo_tag: bool | None = None
    strip_metadata: bool = False
    baseline: float | None = None
    fov: float | None = None
    overwrite: bool = False

    engine: EngineName = "auto"
    device: str = "auto"
    precision: Precision = "auto"
    threads: int | None = None
    window: int | None = None

    def __post_init__(self) -> None:
        check_types(self)
        check_search(self.search)
        check_device(self.device)
        check_detail(self.detail, self.detail_strength)
        check_processing(scale=self.scale, size=self.size, denoise=self.denoise, converge=self.converge)
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            require(value is None or is_number(value, least, most), name, value, f"from {least} to {most}")
        require(self.end is None or self.end > (self.start or 0), "end", self.end, "later than the start")

    def preset_for(self, files: "Sources") -> Preset | None:
        """Return what `screen` chooses for a photo or for a video."""
        return self.screen and (VIDEO_PRESETS if files[0].video else PHOTO_PRESETS)[self.screen]


_RANGES = {
    "start": (0, 10**10),
    "end": (0, 10**10),
    "quality": (1, 100),
    "baseline": (1, 1_000_000),
    "fov": (1, 179),
    "threads": (1, 1024),
}
