"""What `ssrt upscale` was asked for, besides its files and its model."""

from dataclasses import dataclass

from ssrt.media.video.decoding import Span
from ssrt.upscaler import Search
from ssrt.upscaler.upscaler import check_search


@dataclass(frozen=True, kw_only=True)
class Settings:
    """Each is the option of the same name; `span` is `--start` and `--end`."""

    layout: str = "auto"
    swap: bool = False
    to: str = "same"
    quality: int | None = None
    codec: str = "same"
    span: Span = Span()  # noqa: RUF009
    search: Search = "auto"
    overwrite: bool = False

    def __post_init__(self) -> None:
        check_search(self.search)
