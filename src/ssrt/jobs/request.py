"""All that can be asked of an upscaling run.

The command, the page, Python and Ray each fill in one of these.
"""

from dataclasses import dataclass
from fractions import Fraction

from ssrt.choices import (
    CodecName,
    Converge,
    EngineName,
    LayoutName,
    Precision,
    Screen,
    Search,
    To,
    check_device,
    check_finish,
    check_search,
    is_number,
)
from ssrt.schema import check_types, require


@dataclass(frozen=True, kw_only=True)
class Request:
    """Each field is the option of `ssrt upscale` with its name, but `screen` is `--for`.

    None is the default.
    """

    model: str | None = None
    scale: float | None = None
    size: tuple[int, int] | None = None
    denoise: float | None = None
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
    stereo_tag: bool = True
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
        check_finish(scale=self.scale, size=self.size, denoise=self.denoise, converge=self.converge)
        for name, (least, most) in _RANGES.items():
            value = getattr(self, name)
            require(value is None or is_number(value, least, most), name, value, f"from {least} to {most}")
        require(self.end is None or self.end > (self.start or 0), "end", self.end, "later than the start")


_RANGES = {
    "start": (0, 10**10),
    "end": (0, 10**10),
    "quality": (1, 100),
    "baseline": (1, 1_000_000),
    "fov": (1, 179),
    "threads": (1, 1024),
}
