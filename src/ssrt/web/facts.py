"""What the page shows of an item before any settings apply: its kind, its eyes and a thumbnail."""

from typing import Any

import numpy as np

from ssrt.inputs.eye_names import natural_order
from ssrt.inputs.stereo_input import StereoInput
from ssrt.media.encoding import JPEG
from ssrt.media.frames import SAMPLED_FRAMES, Views
from ssrt.media.layouts import alike
from ssrt.web import words
from ssrt.web.rendering import for_browser
from ssrt.web.schemas import QueueItem

VERSION = 5
"""Items with other facts are described again."""
THUMBNAIL = 256
DARK = 0.04
"""The contrast, from 0 to 1, below which a frame is taken for part of a fade."""


def describe(found: StereoInput, item: QueueItem) -> tuple[dict[str, Any], bytes]:
    """Describe an input, and make a thumbnail: both views side by side, or else the whole picture."""
    first, layout, is_stereo = found.first, found.first.layout, found.is_stereo
    typical, views = _typical_frame(found)
    step = max(max(first.view_size) // (2 * THUMBNAIL), 1)
    small = alike(
        *(view[::step, ::step].repeat(layout.stretch[0], 1).repeat(layout.stretch[1], 0) for view in views)
    )
    video = first.video
    facts = {
        "version": VERSION,
        "kind": words.kind_of(found),
        "size": first.view_size,
        "whole": first.size,
        "aspect": first.view_size[0] * first.view_pixel_aspect / first.view_size[1],
        "isClear": True,
        "isStereo": is_stereo,
        "isPlain": len(found.files) == 1 and found.layout_evidence.basis == "name",
        "isApart": layout.kind == "separate" and not first.card,
        "eyes": _eyes(found, item) if is_stereo else None,
        "cut": first.card and first.card._asdict(),
        "video": video
        and {
            "seconds": video.seconds or 0,
            "frames": video.frames or 1,
            "rate": float(video.rate),
            "typical": typical,
        },
    }
    return facts, for_browser(np.hstack(small) if is_stereo else small[0], THUMBNAIL, form=JPEG)


def _typical_frame(found: StereoInput) -> tuple[float, Views]:
    """Find a frame that shows something, as a fraction of a video's length."""
    frames = []
    for fraction in (*SAMPLED_FRAMES, 0.98) if found.first.video else SAMPLED_FRAMES[:1]:
        views = found.frame(fraction)
        frames.append((views[0][::4, ::4].std() / np.iinfo(views[0].dtype).max, fraction, views))
        if frames[-1][0] > DARK:
            break
    return max(frames, key=lambda each: round(each[0], 2))[1:]


def eye_names(item: QueueItem) -> list[str]:
    """Return a pair's two files in an order that exchanging the eyes does not change."""
    dropped = {file: item.as_dropped(index) for index, file in enumerate(item.files)}
    return sorted(item.files, key=lambda file: (natural_order(dropped[file].name), dropped[file], file))


def _eyes(found: StereoInput, item: QueueItem) -> dict[str, Any]:
    """Name the two views, and tell which of them is the left and on what grounds."""
    if len(found.files) == 2:
        paths = [item.as_dropped(item.files.index(file)).parts[::-1] for file in eye_names(item)]
        # Files of one name are told apart by their folders.
        names = next(
            ([*parts] for parts in zip(*paths, strict=False) if parts[0] != parts[1]), ["First", "Second"]
        )
        left = eye_names(item).index(item.files[found.is_second_left])
    else:
        names = words.VIEW_NAMES.get(
            "card" if found.first.card else found.layout.kind, ["First view", "Second view"]
        )
        left = int(found.is_second_left)
    basis = "chosen" if found.order_evidence.basis == "user" else found.order_evidence.kind
    return {"names": names, "left": left, "basis": basis, "grounds": words.ORDER_GROUNDS[basis]}
