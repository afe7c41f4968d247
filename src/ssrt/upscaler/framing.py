"""How large a result is, and which network is large enough for it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from ssrt.media.layouts import Size


@dataclass(frozen=True)
class Framing:
    """Each view is enlarged `scale` times or, if there is a `box`, fitted inside that with square pixels."""

    scale: float
    box: Size | None = None
    stretch: Size = (1, 1)
    """The input is shown so many times wider and higher than it is stored, as in a half layout."""
    squeeze: Size = (1, 1)
    """The same goes for the result."""
    pixel_aspect: float = 1
    fills_box: bool = False
    """Black bars make up the rest of the box."""

    @property
    def shown_aspect(self) -> float:
        """An input pixel is shown so many times as wide as high."""
        return self.pixel_aspect * self.stretch[0] / self.stretch[1]

    def transposed(self) -> "Framing":
        """Return the same framing for views whose rows and columns are exchanged."""
        box = self.box and self.box[::-1]
        return replace(self, box=box, stretch=self.stretch[::-1], squeeze=self.squeeze[::-1])

    def picture_size(self, size: Size, kept: tuple[float, float] = (1, 1)) -> Size:
        """Return the size of the result for a view of `size`, of which a crop keeps these shares."""
        width, height = (
            side * share * times for side, share, times in zip(size, kept, self.stretch, strict=True)
        )
        factor = self.scale
        if self.box:
            width *= self.pixel_aspect
            factor = min(self.box[0] / width, self.box[1] / height)
        return max(round(factor * width / self.squeeze[0]), 1), max(
            round(factor * height / self.squeeze[1]), 1
        )

    def stored_size(self, size: Size, kept: tuple[float, float] = (1, 1)) -> Size:
        """Return `picture_size` with the bars."""
        if self.box and self.fills_box:
            return self.box[0] // self.squeeze[0], self.box[1] // self.squeeze[1]
        return self.picture_size(size, kept)

    def network_scale(self, offered: Sequence[int], size: Size, kept: tuple[float, float] = (1, 1)) -> int:
        """Choose the cheapest network that is large enough, or else the largest."""
        # Half a pixel of rounding is no reason for a larger network.
        sides = zip(self.picture_size(size, kept), size, kept, strict=True)
        needed = (
            max((after - 0.5) / (before * share) for after, before, share in sides)
            if self.box
            else self.scale
        )
        return next((scale for scale in sorted(offered) if scale >= needed), max(offered))
