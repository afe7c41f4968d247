"""What a picture's file says besides its pixels, and turning pixels as it says."""

from dataclasses import dataclass, replace

import numpy as np

from ssrt.errors import SSRTError
from ssrt.media.containers.exif import update_exif
from ssrt.media.containers.xmp import update_xmp
from ssrt.media.layouts import Pixels
from ssrt.notices import warn

# By EXIF orientation: whether to mirror, and then how many quarter turns to make to the left.
_TURNS = {2: (True, 0), 3: (False, 2), 4: (True, 2), 5: (True, 1), 6: (False, 3), 7: (True, 3), 8: (False, 1)}


@dataclass(frozen=True)
class Metadata:
    """The metadata of one stored picture."""

    exif: bytes = b""
    """EXIF data, from the byte-order mark on."""
    xmp: bytes = b""
    icc_profile: bytes = b""
    orientation: int = 1
    """How the pixels lay in the file, as EXIF numbers it."""
    colour_codes: tuple[int, int] | None = None
    """The colour primaries and the transfer function, as H.273 numbers them."""
    dpi: tuple[float, float] | None = None
    jpeg_segments: bytes = b""
    """Comments and IPTC data, which only a JPEG output can keep."""
    png_chunks: bytes = b""
    """Text and gamma chunks, which only a PNG output can keep."""
    left_behind: tuple[str, ...] = ()
    """Names for what the file held and no output can."""

    @property
    def needs_colour_codes(self) -> bool:
        """Tell whether the picture needs its `colour_codes`: HDR, or wide gamut with no profile."""
        primaries, transfer = self.colour_codes or (1, 1)
        return transfer in (16, 18) or (primaries > 2 and not self.icc_profile)

    def for_picture(self, size: tuple[int, int], scale: float, orientation: int = 1) -> "Metadata":
        """Update the metadata for a stored picture of `size`, whose views have grown by `scale`."""
        try:
            exif = update_exif(self.exif, size, scale, orientation) if self.exif else b""
        except SSRTError:
            warn("damaged EXIF data is left out")
            exif = b""
        return replace(self, exif=exif, xmp=update_xmp(self.xmp, size, scale, orientation))


def lies_sideways(orientation: int) -> bool:
    """Tell whether rows are stored as columns."""
    return orientation in (5, 6, 7, 8)


def to_upright(pixels: Pixels, orientation: int) -> Pixels:
    """Turn stored pixels as they are to be shown."""
    mirrors, turns = _TURNS.get(orientation, (False, 0))
    return np.rot90(pixels[:, ::-1] if mirrors else pixels, turns)


def to_stored(pixels: Pixels, orientation: int) -> Pixels:
    """Undo `to_upright`."""
    return to_upright(pixels, {6: 8, 8: 6}.get(orientation, orientation))
