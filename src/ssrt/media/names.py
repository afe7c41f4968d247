"""What the names of files say: a layout, or which eye a file is."""

import re
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

from ssrt.media.layouts import CROSS, OVER_UNDER, SBS, Layout, looks_squeezed

CARDBOARD = ".vr.jpg"

_UNDER_OVER = Layout("over-under", right_first=True)
_GAP = r"[-._ ]?"
# Whether each is a half layout; None is either. Short ones count only after a dash.
_TAGS: list[tuple[str, Layout, bool | None]] = [
    (rf"h(?:alf)?{_GAP}sbs|(?<=-)lrq", SBS, True),
    (r"(?<=-)rlq", CROSS, True),
    (rf"h(?:alf)?{_GAP}(?:tab|ou)|(?<=-)abq", OVER_UNDER, True),
    (r"(?<=-)baq", _UNDER_OVER, True),
    (rf"f(?:ull)?{_GAP}sbs|lrf", SBS, False),
    (r"rlf", CROSS, False),
    (rf"f(?:ull)?{_GAP}tab|full{_GAP}ou|tbf", OVER_UNDER, False),
    (r"sbs|lr", SBS, None),
    (r"rl", CROSS, None),
    (r"tab|tb|(?<=-)ab", OVER_UNDER, None),
    (r"(?<=-)ba", _UNDER_OVER, None),
]
_FULL_TAGS = {SBS: "FSBS", CROSS: "RLF", OVER_UNDER: "FTAB"}

_EYES = {
    "left": "right",
    "l": "r",
    "im0": "im1",
    "lr0": "lr1",
    "hr0": "hr1",
    "image_2": "image_3",
    "colored_0": "colored_1",
}


def _set_off(pattern: str) -> re.Pattern[str]:
    """Whole words, between dots, dashes, underscores, spaces or brackets."""
    return re.compile(rf"(?<![^-._ ()\[\]])(?:{pattern})(?![^-._ ()\[\]])", re.IGNORECASE)


def split_name(path: Path) -> tuple[str, str]:
    """The stem and the suffix, which for a Cardboard photo has two parts."""
    length = len(CARDBOARD if path.name.lower().endswith(CARDBOARD) else path.suffix)
    return path.name[: len(path.name) - length], path.name[len(path.name) - length :]


def tagged_layout(stem: str, aspect: float) -> tuple[Layout, str] | None:
    """The layout that a name gives for a frame of this shape, and the tag. Tags that disagree give none."""
    found = [
        (layout, half, tag[0]) for pattern, layout, half in _TAGS if (tag := _set_off(pattern).search(stem))
    ]
    if len({layout for layout, _, _ in found}) != 1:
        return None
    layout, half, text = found[0]
    return replace(layout, half=looks_squeezed(layout, aspect) if half is None else half), text


def retag(stem: str, layout: Layout | None) -> str:
    """The stem with its layout tags replaced by that of a full `layout`, or by `3D` where it has none."""
    tag = _FULL_TAGS.get(layout, "3D") if layout else "3D"
    return _set_off("|".join(pattern for pattern, _, _ in _TAGS)).sub(tag, stem)


def right_names(path: Path) -> Iterator[Path]:
    """What the other view may be called, but for case, if `path` is named as a left view. Likeliest first."""
    parts = [*path.parent.parts, path.stem]
    for index in reversed(range(len(parts))):
        for eye in reversed(list(_set_off("|".join(_EYES)).finditer(parts[index]))):
            part = parts[index][: eye.start()] + _EYES[eye[0].casefold()] + parts[index][eye.end() :]
            changed = [*parts[:index], part, *parts[index + 1 :]]
            yield Path(*changed[:-1], changed[-1] + path.suffix)
    # Both at once, as in left/0001_L.png.
    every = [_set_off("|".join(_EYES)).sub(lambda eye: _EYES[eye[0].casefold()], part) for part in parts[-2:]]
    if every != parts[-2:]:
        yield Path(*parts[:-2], *every[:-1], every[-1] + path.suffix)


def without_eye(stem: str) -> str:
    """The stem of a left view, as a name for both."""
    return re.sub(
        r"(?<=.)[-._ ](?:l|left)$|^(?:l|left)[-._ ](?=[^.])", "", stem, count=1, flags=re.IGNORECASE
    )
