"""Places that metadata marks, such as faces, which must move when a picture is turned or repacked."""

from typing import NamedTuple
from xml.etree.ElementTree import Element

from ssrt.media.containers import xmp
from ssrt.media.layouts import MONO, Layout, Size
from ssrt.notices import warn

Point = tuple[float, float]
"""x and y, from 0 to 1."""

TURNS = {2: (True, 0), 3: (False, 2), 4: (True, 2), 5: (True, 1), 6: (False, 3), 7: (True, 3), 8: (False, 1)}
"""By EXIF orientation: whether to mirror, and then how many quarter turns to make to the left."""

_OTHER_REGIONS = r"MP:RegionInfo|Iptc4xmpExt:ImageRegion|acdsee-rs:Regions"
_LOST = "the result does not keep its marked regions, such as faces, since they have moved"


def undoing(orientation: int) -> int:
    """Return the orientation that turns the other way."""
    return {6: 8, 8: 6}.get(orientation, orientation)


def _turned(point: Point, orientation: int) -> Point:
    mirrors, turns = TURNS.get(orientation, (False, 0))
    x, y = point
    x = 1 - x if mirrors else x
    for _ in range(turns):
        x, y = y, 1 - x
    return x, y


class Repacking(NamedTuple):
    """How a stored input picture becomes a stored output picture."""

    orientations: tuple[int, int] = (1, 1)
    layouts: tuple[Layout, Layout] = (MONO, MONO)
    eye: int = 0
    """The view that either picture holds, if it is not packed."""
    is_reframed: bool = False
    """Whether the views were warped, cropped or given bars."""

    @property
    def moves_nothing(self) -> bool:
        packings = {(each.kind, each.right_first, each.gap) if each.packed else None for each in self.layouts}
        return len(set(self.orientations)) == len(packings) == 1 and not self.is_reframed

    def box(self, centre: Point, size: Point) -> tuple[Point, Point] | None:
        """Return a box's new centre and size, or None if its view is not in the output."""
        before, after = self.layouts
        corners = [
            list(_turned((centre[0] + half * size[0], centre[1] + half * size[1]), self.orientations[0]))
            for half in (-0.5, 0.5)
        ]
        eye = self.eye
        if before.packed:
            along = 1 - before.axis
            is_second = corners[0][along] + corners[1][along] >= 1
            eye = is_second != before.right_first
            for corner in corners:
                corner[along] = 2 * corner[along] - is_second
        if after.packed:
            along = 1 - after.axis
            for corner in corners:
                corner[along] = (corner[along] + (eye != after.right_first)) / 2
        elif eye != self.eye:
            return None
        (x0, y0), (x1, y1) = (_turned((x, y), undoing(self.orientations[1])) for x, y in corners)
        return ((x0 + x1) / 2, (y0 + y1) / 2), (abs(x1 - x0), abs(y1 - y0))


def move_regions(root: Element, repacking: Repacking, size: Size) -> None:
    """Move the Metadata Working Group's regions into a picture of `size`. Drop other kinds."""
    for regions in root.iter("mwg-rs:Regions"):
        xmp.put(regions, "stDim:w", size[0])
        xmp.put(regions, "stDim:h", size[1])
    if repacking.moves_nothing:
        return
    is_lost = xmp.remove(root, _OTHER_REGIONS + "|mwg-rs:Regions" * repacking.is_reframed)
    for bag in [bag for regions in root.iter("mwg-rs:RegionList") for bag in regions]:
        try:
            bag[:] = [region for region in bag if _move(region, repacking)]
        except ValueError:
            is_lost |= xmp.remove(root, "mwg-rs:Regions")
    if is_lost:
        warn(_LOST)


def _move(region: Element, repacking: Repacking) -> bool:
    """Move one region, and tell whether it is still in the picture."""
    x, y, width, height = (float(next(xmp.values(region, f"stArea:{name}"), 0)) for name in "xywh")
    if box := repacking.box((x, y), (width, height)):
        for name, value in zip("xywh", (*box[0], *box[1]), strict=True):
            xmp.put(region, f"stArea:{name}", f"{value:.6g}")
    return box is not None
