"""What the names of files say: a layout, or which eye a file is."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from ssrt.media.layouts import CROSS, HALF_OVER_UNDER, HALF_SBS, OVER_UNDER, SBS, Layout
from ssrt.media.panorama import Panorama

CARDBOARD = ".vr.jpg"

_UNDER_OVER = Layout("over-under", right_first=True)
_GAP = r"[-._ ]?"
_CROSS_EYED = rf"cross(?:ed)?{_GAP}(?:eye[sd]?|view)|x-?eyed?"
# Whether each is a half layout; None is either. Short ones count only after a dash.
_TAGS: list[tuple[str, Layout, bool | None]] = [
    (rf"h(?:alf)?{_GAP}sbs|(?<=-)lrq", SBS, True),
    (r"(?<=-)rlq", CROSS, True),
    (rf"h(?:alf)?{_GAP}(?:tab|ou)|(?<=-)abq", OVER_UNDER, True),
    (r"(?<=-)baq", _UNDER_OVER, True),
    (rf"f(?:ull)?{_GAP}sbs|lrf", SBS, False),
    (r"rlf", CROSS, False),
    (rf"f(?:ull)?{_GAP}tab|full{_GAP}ou|tbf", OVER_UNDER, False),
    (rf"sbs|lr|left{_GAP}right|side{_GAP}by{_GAP}side", SBS, None),
    (rf"rl|right{_GAP}left|{_CROSS_EYED}", CROSS, None),
    (rf"tab|tb|(?<=-)ab|top{_GAP}bottom|over{_GAP}under", OVER_UNDER, None),
    (rf"(?<=-)ba|bottom{_GAP}top", _UNDER_OVER, None),
]
_ANY_TAG = "|".join(pattern for pattern, _, _ in _TAGS)
_DEGREES = r"vr(?:180|360)|(?:180|360)(?:x180|vr)"
_OTHER_PROJECTIONS = r"(?:180|360)(?:f|eac)|fisheye\d*"
TAGS = {SBS: "FSBS", CROSS: "RLF", OVER_UNDER: "FTAB", HALF_SBS: "HSBS", HALF_OVER_UNDER: "HTAB"}
"""The tag that ssrt puts in a name for each layout."""

EYES = {
    "left": "right",
    "l": "r",
    "im0": "im1",
    "lr0": "lr1",
    "hr0": "hr1",
    "im2": "im6",
    "view1": "view5",
    "image_2": "image_3",
    "image_02": "image_03",
    "colored_0": "colored_1",
}
"""The words for a left and a right view, in the names of files or of their folders."""


def _set_off(pattern: str) -> re.Pattern[str]:
    """Make a pattern that matches whole words, between dots, dashes, underscores, spaces or brackets."""
    return re.compile(rf"(?<![^-._ ()\[\]])(?:{pattern})(?![^-._ ()\[\]])", re.IGNORECASE)


def split_name(path: Path) -> tuple[str, str]:
    """Return the stem and the suffix, which for a Cardboard photo has two parts."""
    length = len(CARDBOARD if path.name.lower().endswith(CARDBOARD) else path.suffix)
    return path.name[: len(path.name) - length], path.name[len(path.name) - length :]


class NameTag(NamedTuple):
    """What a file's name says of its layout."""

    layout: Layout
    half: bool | None
    text: str
    is_weak: bool
    """Whether the words have everyday meanings too, as `LR`, `tab` and `side by side` do."""


def tagged_layout(stem: str) -> NameTag | None:
    """Return the layout that a name gives. Tags that disagree give none, but "cross-eyed" refines `SBS`."""
    found = [
        (layout, half, tag[0]) for pattern, layout, half in _TAGS if (tag := _set_off(pattern).search(stem))
    ]
    layouts = {layout for layout, _, _ in found}
    if crossed := _set_off(_CROSS_EYED).search(stem):
        layouts -= {SBS}
    if len(layouts) != 1:
        return None
    _, half, text = found[0]
    is_weak = half is None and not (_set_off("3d|sbs|stereo").search(stem) or says_spherical(stem))
    return NameTag(layouts.pop(), half, crossed[0] if crossed else text, is_weak)


def says_spherical(stem: str) -> bool:
    """Tell whether a name has a tag by which headsets know 180 and 360 degrees. A bare number is none."""
    stereo = f"3d[hv]?|{_ANY_TAG}"
    beside = rf"(?:180|360){_GAP}(?:{stereo})|(?:{stereo}){_GAP}(?:180|360)"
    return bool(_set_off(f"{_DEGREES}|{_OTHER_PROJECTIONS}|(?<=_tv_)360|equirect\\w*|{beside}").search(stem))


def named_panorama(stem: str, view_shape: float | None) -> Panorama | None:
    """Return the coverage that a name gives. A bare 180 or 360 counts if a packed view has that shape."""
    if _set_off(_OTHER_PROJECTIONS).search(stem):
        return Panorama()
    numbers = _set_off(f"{_DEGREES}|180|360").search(stem)
    if says_spherical(stem):
        return Panorama(180 if re.search("(?<!360x)180", numbers[0] if numbers else stem) else 360)
    if numbers and view_shape and abs(view_shape * 180 / int(numbers[0]) - 1) < 0.01:
        return Panorama(int(numbers[0]))
    return None


def without_degrees(stem: str) -> str:
    """Remove the tags for 180 and 360 degrees."""
    return _without(f"{_DEGREES}|(?:180|360)(?:3d[hv]?|{_ANY_TAG})?|3d[hv]", stem)


def retag(stem: str, layout: Layout) -> str:
    """Replace the layout tags in a stem by that of `layout`, or by `3D` where it has none."""
    return _set_off(_ANY_TAG).sub(TAGS.get(layout, "3D"), stem)


def untagged(stem: str) -> str:
    """Remove `3D` and the layout tags from a stem."""
    return _without(f"3d|{_ANY_TAG}", stem)


def _without(pattern: str, stem: str) -> str:
    bare = _set_off(pattern).sub("\0", stem)
    return re.sub(r"[-._ ]?(?:[(\[]\0+[)\]]|\0)", "", bare).strip("-._ ") or "stereo"


def natural_order(name: str) -> list[int | str]:
    """Return a key by which IMG_9 comes before IMG_10."""
    parts = re.split(r"([0-9]+)", name.casefold())
    return [int(part) if index % 2 else part for index, part in enumerate(parts)]


def right_names(path: Path) -> Iterator[Path]:
    """Return what the other view may be called, but for case, if `path` is named as a left view.

    Likeliest first.
    """
    parts = [*path.parent.parts, path.stem]
    for index in reversed(range(len(parts))):
        for eye in reversed(list(_set_off("|".join(EYES)).finditer(parts[index]))):
            part = parts[index][: eye.start()] + EYES[eye[0].casefold()] + parts[index][eye.end() :]
            changed = [*parts[:index], part, *parts[index + 1 :]]
            yield Path(*changed[:-1], changed[-1] + path.suffix)
    # Both at once, as in left/0001_L.png.
    every = [_set_off("|".join(EYES)).sub(lambda eye: EYES[eye[0].casefold()], part) for part in parts[-2:]]
    if every != parts[-2:]:
        yield Path(*parts[:-2], *every[:-1], every[-1] + path.suffix)


def named_pairs(paths: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
    """Yield the files that are named as a left and a right view, each at most once."""

    def key(path: Path) -> str:
        return str(path.absolute()).casefold()

    def without_eyes(path: Path) -> list[str]:
        parts = [*path.absolute().parent.parts, path.stem]
        return [_set_off("|".join([*EYES, *EYES.values()])).sub("", part) for part in parts]

    spellings = defaultdict[str, list[Path]](list)
    for path in paths:
        spellings[key(path)].append(path)
    taken = set[Path]()
    for case_matters in (True, False):
        for left in paths:
            rights = (
                right
                for name in right_names(left.absolute())
                for right in spellings.get(key(name), ())
                if right not in taken and (not case_matters or without_eyes(left) == without_eyes(right))
            )
            if left not in taken and (right := next(rights, None)):
                taken.update((left, right))
                yield left, right


def named_eye(path: Path) -> int | None:
    """Return 0 or 1 if a file's name, or else its folder's, says left or right, and only that."""
    for text in (path.stem, path.absolute().parent.name):
        eyes = [eye for eye, words in enumerate(("left|l", "right|r")) if _set_off(words).search(text)]
        if eyes:
            return eyes[0] if len(eyes) == 1 else None
    return None


def named_order(first: Path, second: Path) -> tuple[Path, Path] | None:
    """Return two files as left and right, if their names tell which is which."""
    by_words = {(0, 1): (first, second), (1, 0): (second, first)}
    return next(named_pairs([first, second]), None) or by_words.get((named_eye(first), named_eye(second)))  # type: ignore[arg-type]


def without_eye(stem: str) -> str:
    """Return the stem of a left view, as a name for both."""
    return re.sub(
        r"(?<=.)[-._ ](?:l|left)$|^(?:l|left)[-._ ](?=[^.])", "", stem, count=1, flags=re.IGNORECASE
    )
