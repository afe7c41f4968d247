"""What is done to a pair besides running the network. Planning imports this, so it needs no torch."""

from dataclasses import dataclass, field

from ssrt.choices import Search
from ssrt.geometry.shots import AlignOptions
from ssrt.upscaler.sizing import Sizing


@dataclass(frozen=True)
class Processing:
    """The options that decide a result's pixels, apart from the model."""

    sizing: Sizing
    alignment: AlignOptions = field(default_factory=AlignOptions)
    denoise: float | None = None
    search: Search = "auto"
    wraps: bool = False
    """Whether the left and the right edge meet, as in a panorama of a full turn."""
