"""What the page shows of an item before any settings apply: its kind, its eyes and a thumbnail."""

from dataclasses import replace
from typing import Any

import numpy as np

from ssrt.jobs.inference import PROBED_FRAMES, Views, decode_frame
from ssrt.media.layouts import MONO, alike
from ssrt.media.names import natural_order
from ssrt.media.source import Sources
from ssrt.web import words
from ssrt.web.preview import for_browser
from ssrt.web.schemas import QueueItem

VERSION = 2
"""Items with other facts are described again."""
THUMBNAIL = 256
DARK = 0.04
"""The contrast, from 0 to 1, below which a frame is taken for part of a fade."""


def describe(sources: Sources, item: QueueItem) -> tuple[dict[str, Any], bytes]:
    """Describe files, and make a thumbnail: both views side by side, or else the whole picture."""
    first = sources[0]
    layout = first.layout or MONO
    typical, views = _typical_frame(
        tuple(replace(each, layout=each.layout or MONO) for each in sources), item
    )
    is_stereo = len(sources) == 2 or layout != MONO
    step = max(max(first.view_size) // (2 * THUMBNAIL), 1)
    small = alike(
        *(view[::step, ::step].repeat(layout.stretch[0], 1).repeat(layout.stretch[1], 0) for view in views)
    )
    video = first.video
    facts = {
        "version": VERSION,
        "kind": words.kind_of(sources),
        "size": first.view_size,
        "whole": first.size,
        "aspect": first.view_size[0]
        * layout.stretch[0]
        * float(first.pixel_aspect)
        / first.view_size[1]
        / layout.stretch[1],
        "isClear": first.layout is not None,
        "isStereo": is_stereo,
        "isPlain": len(sources) == 1 and (first.layout is None or first.by_name),
        "isApart": layout.kind == "separate" and not first.card,
        "eyes": _eyes(sources, item) if is_stereo else None,
        "cut": first.card and first.card._asdict(),
        "video": video and {"seconds": video.seconds or 0, "frames": video.frames or 1, "typical": typical},
    }
    return facts, for_browser(np.hstack(small) if is_stereo else small[0], THUMBNAIL).content


def _typical_frame(sources: Sources, item: QueueItem) -> tuple[float, Views]:
    """Find a frame that shows something, as a fraction of a video's length."""
    frames = []
    for fraction in (*PROBED_FRAMES, 0.98) if sources[0].video else PROBED_FRAMES[:1]:
        views = decode_frame(sources, fraction, swap=item.swap)
        frames.append((views[0][::4, ::4].std() / np.iinfo(views[0].dtype).max, fraction, views))
        if frames[-1][0] > DARK:
            break
    return max(frames, key=lambda each: round(each[0], 2))[1:]


def eye_names(item: QueueItem) -> list[str]:
    """Return a pair's two files in an order that exchanging the eyes does not change."""
    return sorted(item.files, key=lambda file: (natural_order(file.rpartition("/")[2]), file))


def _eyes(sources: Sources, item: QueueItem) -> dict[str, Any]:
    """Name the two views, and tell which of them is the left and on what grounds."""
    first = sources[0]
    layout = first.require_layout()
    if len(sources) == 2:
        names = [file.rpartition("/")[2] for file in eye_names(item)]
        left = eye_names(item).index(item.files[0])
    else:
        names = words.VIEW_NAMES.get("card" if first.card else layout.kind, ["First view", "Second view"])
        left = layout.right_first ^ first.is_right_view ^ item.swap
    basis = "chosen" if item.swap or item.order in ("first", "second") else first.order_basis
    return {"names": names, "left": int(left), "basis": basis, "grounds": words.ORDER_GROUNDS[basis]}
