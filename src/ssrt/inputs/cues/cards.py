"""Finding the two prints on a scanned stereo card.

The prints repeat each other, which gives their distance. Their sides are straight lines with plain mount
outside. Their tops and bottoms are arches or lines, beyond which lies the mount's colour.
"""

import cmath
import math
from collections.abc import Callable, Iterator
from itertools import product
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from ssrt.geometry.alignment import fit_misalignment
from ssrt.geometry.filters import Values, box_blur
from ssrt.geometry.matches import find_matches, working_copy
from ssrt.inputs.cues.filters import longest_run, resized
from ssrt.inputs.cues.packing import Relation, compare_pictures
from ssrt.media.card import Card, levelled
from ssrt.media.layouts import Pixels

WIDTH = 760
"""The width at which a scan is studied. The lengths below are in its pixels."""
FAINT = 0.012
"""A difference in colour, from 0 to 1, that the grain of a mount reaches."""
GREATEST_TILT = 8
LEAST_TILT = 0.3
"""Degrees of tilt that are left alone, since resampling would soften the prints."""
SLACK = 4
"""How far each side may lie from where two like prints would have it."""
LEAST_LINE = 0.7
PLAIN_MOUNT = 2.2
CLEAR_EDGE = 4
LEAST_OUTLINE = 0.9
"""The four above are on the scale of `_compressed`. Real cards' outlines average 1.6 to 2.3."""
MARGIN = 4
INSETS = (0.02, 0.028, 0.035)
"""The fractions of a print's width that may go at either side, to keep more height under an arch."""
_CORNERS = [(0.01, 0), *((radius, radius) for radius in (0.04, 0.07, 0.1, 0.13, 0.16, 0.19, 0.22, 0.26))]
_CORNERS += product((0.3, 0.4, 0.5), (0.1, 0.14, 0.18, 0.22, 0.27, 0.33, 0.4, 0.5))


class _Repeat(NamedTuple):
    distance: float
    """From a point of the left print to the same point of the right one."""
    points: Values
    """The (x, y) of the left print's matched points."""


class _Outline(NamedTuple):
    """The top of a print: a line whose corners are quarter ellipses, with radii as fractions of its width."""

    apex: int
    across: float
    down: float
    score: float

    def row(self, inset: float, width: float) -> float:
        """Return the row at a fraction of the width from either side."""
        return self.apex + self.down * width * (1 - math.sqrt(1 - max(1 - inset / self.across, 0) ** 2))


def recognise_card(picture: Pixels) -> Card | None:
    """Find the prints of a picture that nothing calls a card.

    Framed views in the two halves are no card, and nor are two copies of one photograph.
    """
    card = find_card(picture, _could_be_card)
    if card is None or abs((card.corners[1][0] - card.corners[0][0]) / picture.shape[1] - 0.5) <= 0.01:
        return None
    return card if compare_pictures(*card.cut(picture)) in (Relation.VIEWS, Relation.PLANE) else None


def find_card(scan: Pixels, is_likely: Callable[[Pixels], bool] = lambda _: True) -> Card | None:
    """Return the views that lie wholly inside two prints, wherever their card lies on the scanner's bed."""
    for index, (left, top, right, bottom) in enumerate(boxes := [*_card_boxes(scan)]):
        part = scan[top:bottom, left:right]
        if is_likely(part) and (card := _find_prints(part, is_tight=index == 0 and len(boxes) > 1)):
            # A card's corners are in the scan as it is once turned about its own centre.
            centre = complex(left + right - scan.shape[1], top + bottom - len(scan)) / 2
            move = complex(left, top) + centre * (cmath.exp(-1j * math.radians(card.tilt)) - 1)
            first, second = ((x + round(move.real), y + round(move.imag)) for x, y in card.corners)
            return card._replace(corners=(first, second))
    return None


def _card_boxes(scan: Pixels) -> Iterator[tuple[int, int, int, int]]:
    """Yield where the card may lie: on a wide, plain surround, or else all over the scan."""
    small = working_copy(scan, WIDTH**2 // 4)
    edge = np.concatenate([small[0], small[-1], small[:, 0], small[:, -1]])
    is_object = np.abs(small - np.median(edge, axis=0)).max(axis=2) > 5 * FAINT
    (left, right), (top, bottom) = (longest_run(is_object.mean(axis=axis) > 0.04) for axis in (0, 1))
    spare = min(left, small.shape[1] - right) + min(top, len(small) - bottom)
    is_small = (right - left) * (bottom - top) < 0.6 * is_object.size
    if right - left > 30 and bottom - top > 15 and (is_small or spare > 0.04 * (right - left)):
        # A mount of the lid's own colour lies outside what was found.
        for margin in (1, 0.1 * (right - left)) if is_small else (1,):
            box = (
                np.array([left - margin, top - margin, right + margin, bottom + margin])
                * scan.shape[1]
                / small.shape[1]
            )
            x0, y0, x1, y1 = box.clip(0, scan.shape[1::-1] * 2).astype(int).tolist()
            yield x0, y0, x1, y1
    yield 0, 0, scan.shape[1], len(scan)


def _could_be_card(picture: Pixels) -> bool:
    """Tell quickly whether a picture has a card's shape, with a plain column near either side."""
    height, width = picture.shape[:2]
    if not (1.2 < width / height < 2.8 and width >= WIDTH / 3):
        return False
    step = max(width // WIDTH, 1)
    sparse = np.atleast_3d(picture)[int(0.35 * height) : int(0.65 * height) : 2 * step, ::step]
    sparse = sparse[..., :3] / np.iinfo(picture.dtype).max
    variation = np.abs(sparse - np.median(sparse, axis=0)).mean(axis=(0, 2))
    return all(side[: len(side) // 5].min() < 2 * FAINT for side in (variation, variation[::-1]))


def _find_prints(picture: Pixels, *, is_tight: bool) -> Card | None:
    """Find two prints on a mount that fills most of a picture or, if `is_tight`, touches all its sides."""
    height, width = picture.shape[:2]
    factor = width / WIDTH
    size = WIDTH, max(round(height / factor), 1)
    if not WIDTH / 4 < size[1] < WIDTH:
        return None
    copy = working_copy(picture, 3 * WIDTH**2)
    scan = np.dstack([resized(np.ascontiguousarray(copy[..., channel]), size) for channel in range(3)])
    tilt = _find_tilt(scan.mean(axis=2))
    scan = levelled(scan, tilt, (0, 0), size)
    if is_tight and tilt:  # Above and below a tilted card lies the lid, whose edge is no print's outline.
        lid = min(int(WIDTH * math.sin(math.radians(abs(tilt))) / 2) + 5, size[1] // 4)
        scan = np.pad(scan[lid:-lid], ((lid, lid), (0, 0), (0, 0)), "edge")
    if not ((repeat := _find_repeat(scan)) and (sides := _find_sides(scan, repeat))):
        return None
    unlike_mount = _unlike_mount(scan, sides, repeat)
    top, bottom = np.quantile(repeat.points[:, 1], [0.03, 0.97])
    uppers = _find_outlines(unlike_mount, sides, int(top))
    lowers = _find_outlines(unlike_mount[::-1], sides, size[1] - 1 - int(bottom))
    if np.mean([outline.score for outline in uppers + lowers]) < LEAST_OUTLINE:
        return None

    def boxes(inset: float) -> Values:
        found = []
        for left, right, upper, lower in zip(sides[::2], sides[1::2], uppers, lowers, strict=True):
            spare = inset * (right - left)
            above, below = (outline.row(inset - 0.006, right - left) + MARGIN for outline in (upper, lower))
            found.append((left + spare, above, right - spare, size[1] - below))
        return np.array(found)

    best = max(map(boxes, INSETS), key=lambda each: np.prod(each[:, 2:] - each[:, :2], axis=1).sum())
    return _as_card(best * factor, tilt)


def _as_card(boxes: Values, tilt: float) -> Card | None:
    """Cut two (left, top, right, bottom) to one size, about their centres."""
    size = (boxes[:, 2:] - boxes[:, :2]).min(axis=0).astype(int)
    if not 0.6 < size[1] / size[0] < 1.8:
        return None
    first, second = ((boxes[:, :2] + boxes[:, 2:] - size) / 2).round().astype(int).tolist()
    return Card(tilt, ((first[0], first[1]), (second[0], second[1])), (int(size[0]), int(size[1])))


def _find_tilt(grey: Values) -> float:
    """Find the angle at which the edges of card and prints gather in the fewest rows and columns."""
    down, across = np.gradient(box_blur(grey, 1))
    edges = [
        (
            np.array(places := np.nonzero(np.abs(each) > FAINT / 2), np.float32),
            np.tanh(each[places] / (2 * FAINT)),
        )
        for each in (down, across)
    ]

    def sharpness(degrees: float) -> float:
        slope = math.tan(math.radians(degrees))
        total = 0.0
        for axis, ((y, x), weights) in enumerate(edges):
            lines = (x + slope * y if axis else y - slope * x) + WIDTH
            whole = lines.astype(int)
            beyond = np.bincount(whole, weights * (lines - np.floor(lines)), 3 * WIDTH)
            sums = np.bincount(whole, weights, 3 * WIDTH) - beyond + np.roll(beyond, 1)
            total += float((sums**4).sum())
        return total

    coarse = max(np.arange(-GREATEST_TILT, GREATEST_TILT + 0.1, 0.5), key=sharpness)
    tilt = round(float(max(coarse + np.arange(-0.3, 0.31, 0.1), key=sharpness)), 1)
    return tilt if abs(tilt) > LEAST_TILT else 0


def _find_repeat(scan: Values) -> _Repeat | None:
    half = WIDTH // 2
    if (fitted := fit_misalignment(find_matches(np.stack([scan[:, :half], scan[:, half:]])))) is None:
        return None
    matches = fitted[1]
    distances = half + (matches.right - matches.left)[:, 0] * half / 2
    distance = float(np.median(distances))
    points = (matches.left + np.array([1, matches.shape])) * half / 2
    is_near = np.abs(distances - distance) < 0.08 * distance
    return _Repeat(distance, points[is_near]) if 0.22 * WIDTH < distance < 0.52 * WIDTH else None


def _middle_rows(repeat: _Repeat, height: int) -> slice:
    """Return rows that lie within both prints, below any arch."""
    middle = (np.median(repeat.points[:, 1]) + height) / 3
    return slice(max(int(middle - 0.2 * repeat.distance), 0), int(middle + 0.27 * repeat.distance))


def _compressed(differences: Values) -> Values:
    return np.log1p(differences / FAINT)


def _mount_inside(band: Values) -> Values:
    """Penalise each column as a print's left side if the colour before it goes on, as in a caption."""
    sample = band[:: max(len(band) // 32, 1)]
    colours = np.roll(np.median(sample, axis=0), 3, axis=0)
    shares = [
        (np.abs(np.roll(sample, -step, axis=1) - colours).max(axis=2) < 3.5 * FAINT).mean(axis=0)
        for step in range(3, WIDTH // 20, 2)
    ]
    return np.minimum(3 * (np.array(shares) - 0.5).clip(0).sum(axis=0), 4)


def _side_scores(band: Values) -> tuple[Values, Values]:
    """Rate each column as a print's left side: beside the other print, and beside the mount."""
    padded = np.pad(band, ((0, 0), (2, 2), (0, 0)), "edge")
    steps = np.abs(padded[:, 1:-3] - padded[:, 3:-1]).max(axis=2)
    widened = sliding_window_view(np.pad(steps, ((0, 0), (1, 1))), 3, axis=1).max(axis=-1)
    line = _compressed(np.quantile(widened, 0.3, axis=0)) + 0.2 * _compressed(steps.mean(axis=0))
    variation = _compressed(np.quantile(np.abs(band - np.median(band, axis=0)).max(axis=2), 0.75, axis=0))
    before, after = np.roll(variation, 3), np.roll(variation, -3)
    # Beyond a clear edge, more contrast means little: the card's own edge often has the most.
    edge = np.minimum(line + after - before, CLEAR_EDGE) + 0.1 * line
    penalty = _mount_inside(band)
    return edge - penalty / 2, np.where((line > LEAST_LINE) & (before < PLAIN_MOUNT), edge - penalty, -np.inf)


def _find_sides(scan: Values, repeat: _Repeat) -> tuple[int, int, int, int] | None:
    """Find both sides of each print, by trying every place, gap and pitch of two like prints."""
    band = scan[_middle_rows(repeat, len(scan))]
    inner_left, outer_left = _side_scores(band)
    inner_right, outer_right = (each[::-1] for each in _side_scores(band[:, ::-1]))
    near_left, near_right = (
        sliding_window_view(np.pad(each[SLACK:-SLACK], 2 * SLACK, constant_values=-np.inf), 2 * SLACK + 1)
        for each in (outer_left, outer_right)
    )
    distance = repeat.distance
    second, gap, pitch = np.meshgrid(
        np.arange(int(0.42 * WIDTH - 0.15 * distance), int(0.58 * WIDTH)),
        np.arange(int(0.15 * distance)),
        np.arange(int(0.87 * distance), int(1.15 * distance), 2),
        sparse=True,
    )
    sides = np.broadcast_arrays(second + gap - pitch, second, second + gap, second + pitch)
    first, _, third, fourth = (each.clip(0, WIDTH - 1) for each in sides)
    scores = (
        near_left.max(axis=1)[first]
        + inner_right[second]
        + inner_left[third]
        + near_right.max(axis=1)[fourth]
    )
    # Prefer prints that repeat as their pictures do, that abut, and that leave out anything doubtful.
    scores -= 8 * np.abs(pitch / distance - 1) + np.minimum(gap / 10, 1.5) + 8 * (pitch - gap) / distance
    leftmost, rightmost = np.quantile(repeat.points[:, 0], [0.05, 0.95])
    scores[
        (sides[0] < 0) | (sides[3] >= WIDTH) | (first > leftmost + 8) | (sides[1] < rightmost - 8)
    ] = -np.inf
    if scores.max() == -np.inf:
        return None
    a, b, c, d = (int(each.flat[scores.argmax()]) for each in sides)
    return a + int(near_left[a].argmax()) - SLACK, b, c, d + int(near_right[d].argmax()) - SLACK


def _unlike_mount(scan: Values, sides: tuple[int, int, int, int], repeat: _Repeat) -> Values:
    """Return each pixel's difference from the colour outside the prints, which may fade across a card."""
    band = scan[_middle_rows(repeat, len(scan))]
    left, right = (
        np.median(band[:, start : start + 3], axis=(0, 1))
        for start in (max(sides[0] - 5, 0), min(sides[3] + 2, WIDTH - 3))
    )
    mount = np.linspace(left, right, WIDTH, dtype=np.float32)
    return np.moveaxis(box_blur(np.moveaxis(scan - mount, -1, 0), 1), 0, -1)


def _outline_scores(planes: Values, left: int, right: int, corner: tuple[float, float], rows: int) -> Values:
    """Rate an outline at each apex: by its edge, with the mount's colour outside and another inside."""
    width = right - left
    insets = np.linspace(0.12, 0.7, 32) ** 2
    drops = np.array([_Outline(0, *corner, 0).row(inset, width) for inset in insets])
    slopes = -np.gradient(drops, insets * width)
    normal_x, normal_y = 2.5 * np.array([slopes, np.ones_like(slopes)]) / np.hypot(slopes, 1)
    sides = []
    for sign in (1, -1):
        y = (np.arange(rows)[:, None] + drops + sign * normal_y).round().astype(int).clip(0, len(planes) - 1)
        x = (insets * width + sign * normal_x).round().astype(int)
        sides.append(np.hstack([planes[y, left + x], planes[y, right - 1 - x]]))
    inside, outside = (_compressed(np.abs(each).max(axis=2)) for each in sides)
    edge = _compressed(np.abs(sides[0] - sides[1]).max(axis=2))
    return (np.minimum(inside - outside, 1.5) + 0.5 * np.minimum(edge, 2) - 0.15 * outside).mean(axis=1)


def _find_outlines(planes: Values, sides: tuple[int, int, int, int], lowest: int) -> list[_Outline]:
    """Find the tops of both prints, above the row `lowest`. One die cut both, so they have one shape."""
    candidates = []
    for corner in _CORNERS:
        scores = [
            _outline_scores(planes, *each, corner, max(lowest + 6, 1)) for each in (sides[:2], sides[2:])
        ]
        windows = [
            sliding_window_view(np.pad(each, SLACK, constant_values=-9), 2 * SLACK + 1) for each in scores
        ]
        row = int(np.max(windows, axis=2).sum(axis=0).argmax())
        candidates.append(
            [_Outline(row + int(each[row].argmax()) - SLACK, *corner, each[row].max()) for each in windows]
        )
    return max(candidates, key=lambda both: both[0].score + both[1].score)
