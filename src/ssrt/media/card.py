"""The two prints of a scanned stereo card, and cutting them out."""

import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from ssrt.media.layouts import Pixels, Size


class Card(NamedTuple):
    """Where the views lie in a scan, once that has been turned about its centre to be level."""

    tilt: float
    """The clockwise turn of the card in the scan, in degrees."""
    corners: tuple[tuple[int, int], tuple[int, int]]
    """The top left corner of each view, as (x, y)."""
    view_size: Size

    @staticmethod
    def in_halves(scan: Size) -> "Card":
        """Return where a usual card's prints would lie, for a user to correct."""
        width, height = scan
        top = height // 10
        return Card(0, ((width // 10, top), (width * 51 // 100, top)), (width * 39 // 100, height - 2 * top))

    def cut(self, scan: Pixels) -> tuple[Pixels, Pixels]:
        """Return the view on the left and the one on the right. A level card is not resampled."""
        width, height = self.view_size
        first, second = (
            levelled(scan, self.tilt, (x, y), self.view_size)
            if self.tilt
            else scan[y : y + height, x : x + width]
            for x, y in self.corners
        )
        return first, second


def levelled(scan: Pixels, tilt: float, corner: tuple[int, int], size: Size) -> Pixels:
    """Return a part of the scan as it is once turned. The samples keep their type."""
    cos, sin = math.cos(math.radians(tilt)), math.sin(math.radians(tilt))
    middle_y, middle_x = (side / 2 for side in scan.shape[:2])
    x, y = corner[0] - middle_x, corner[1] - middle_y
    matrix = cos, -sin, middle_x + cos * x - sin * y, sin, cos, middle_y + sin * x + cos * y
    planes = [
        Image.fromarray(plane.astype(np.float32)).transform(
            size, Image.Transform.AFFINE, matrix, Image.Resampling.BICUBIC
        )
        for plane in np.moveaxis(np.atleast_3d(scan), -1, 0)
    ]
    result = np.moveaxis(np.array(planes), 0, -1)
    if scan.dtype.kind == "u":
        result = result.round().clip(0, np.iinfo(scan.dtype).max).astype(scan.dtype)
    return result.reshape(*size[::-1], *scan.shape[2:])
