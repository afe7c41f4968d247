"""Finding out what the queue's items hold, and which of them are the two views of one picture."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ssrt.errors import SSRTError, as_user_error
from ssrt.files import write_atomically
from ssrt.geometry.alignment import fit_misalignment
from ssrt.jobs.copies import camera_copies
from ssrt.jobs.inference import TYPICAL, decode_frame, infer
from ssrt.media.layouts import MONO, alike
from ssrt.media.names import named_pairs, natural_order
from ssrt.media.recognition import probe
from ssrt.media.source import Sources, pair_given, pair_up
from ssrt.web import words
from ssrt.web.preview import Preview, for_browser
from ssrt.web.schemas import QueueItem, State
from ssrt.web.store import Missing, Store

THUMBNAIL = 256


def _as_dropped(item: QueueItem) -> Path:
    return Path("/", item.folders[0], PurePosixPath(item.files[0]).name)


class Reader:
    """Reads and pairs uploaded files on a thread of its own, in the order that they come."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._thread = ThreadPoolExecutor(1)
        self._sources: dict[str, Sources] = {}

    def close(self) -> None:
        """Stop. Unread items are read at the next start."""
        self._thread.shutdown(cancel_futures=True)

    def sources(self, item: QueueItem) -> Sources:
        """Recognise an item's files, once for each way of reading them."""
        if (key := item.reading) not in self._sources:
            paths = [self._store.folder / file for file in item.files]
            found = (probe(paths[0], item.layout),) if len(paths) == 1 else pair_up(*map(probe, paths))
            is_lossless = not any(source.lossy for source in found)
            self._sources[key] = infer(found, order=not item.swap, degradation=is_lossless)
        return self._sources[key]

    def read(self, item: QueueItem) -> None:
        """Save an item that is new or has a new layout, and describe it in the background."""
        item.set_state("reading")
        self._store.save(item)
        self._thread.submit(self._describe, item.model_copy())

    def _describe(self, item: QueueItem) -> None:
        state: State = "refused"
        facts: dict[str, Any] = {}
        try:
            facts, thumbnail = _facts(self.sources(item), swap=item.swap)
            state = "ready" if facts["isClear"] else "unclear"
            message = "" if facts["isClear"] else "Choose how it holds its two views."
        except Exception as error:  # Nothing else would tell the page.
            message = words.explain(
                as_user_error(error, self._store.folder / item.files[0]), self._store.folder, item
            )
        with suppress(Missing), self._store.changing(item.id) as current:
            if current.reading == item.reading:
                current.set_state(state, message)
                current.facts = facts
                if facts:
                    write_atomically(
                        {self._store.folder / f"thumbnails/{item.id}.jpg": thumbnail}, overwrite=True
                    )

    def join(self, left: QueueItem, right: QueueItem) -> QueueItem:
        """Make one item of two."""
        with self._store.lock:
            if left is right or len(left.files + right.files) != 2 or left.job or right.job:
                raise SSRTError("only two single files that are not being upscaled can be joined")
            pair_up(*(probe(self._store.folder / each.files[0]) for each in (left, right)))
            left.files = left.files + right.files
            left.folders = left.folders + right.folders
            left.results = left.results + right.results
            left.layout = "auto"
            left.swap = False
            left.converge = None
            self.read(left)
            self._store.forget(right)
        return left

    def part(self, item: QueueItem) -> None:
        """Make two items of a pair. The first keeps the results."""
        with self._store.lock:
            if len(item.files) != 2 or item.job:
                raise SSRTError("only a pair that is not being upscaled can be parted")
            self.read(
                QueueItem(files=[item.files.pop()], folders=[item.folders.pop()], added=item.added + 1e-6)
            )
            item.converge = None
            self.read(item)

    def pair_up(self, dropped: list[str]) -> None:
        """After a drop has been read, join the files whose names pair them, or two that look alike."""
        self._thread.submit(self._pair_up, dropped)

    def _pair_up(self, dropped: list[str]) -> None:
        singles = {
            _as_dropped(item): item
            for item in self._store.in_order()
            if len(item.files) == 1 and item.facts and item.state != "refused"
        }
        free = {
            path: item
            for path, item in singles.items()
            if item.facts["isPlain"] and item.layout == "auto" and not item.results
        }
        pairs = [(free[left], free[right]) for left, right in named_pairs([*free])]
        pairs = [pair for pair in pairs if any(item.id in dropped for item in pair)]
        two = sorted(
            (item for item in free.values() if item.id in dropped),
            key=lambda item: natural_order(_as_dropped(item).name),
        )
        if not pairs and len(two) == len(dropped) == 2 and self._look_alike(two):
            pairs = [self._in_eye_order(*two)]
        for left, right in pairs:
            with suppress(SSRTError):
                self.join(self._store.find(left.id), self._store.find(right.id))
        sources = {}
        for path, item in singles.items():
            with suppress(SSRTError):
                sources[path] = self.sources(item)[0]
        for path in camera_copies(sources) & free.keys():
            with suppress(Missing), self._store.changing(free[path].id) as item:
                item.set_state("skipped", "This is the camera's 2D copy of the 3D photo with its name.")

    def _in_eye_order(self, first: QueueItem, second: QueueItem) -> tuple[QueueItem, QueueItem]:
        paths = [self._store.folder / item.files[0] for item in (first, second)]
        found = infer(pair_given(probe(paths[0]), probe(paths[1]), swap=False), order=True)[0]
        return (second, first) if found.is_right_view or found.path == paths[1] else (first, second)

    def _look_alike(self, two: list[QueueItem]) -> bool:
        with suppress(SSRTError):
            sources = pair_up(*(probe(self._store.folder / item.files[0]) for item in two))
            return fit_misalignment(Preview(sources, TYPICAL, swap=False).matches) is not None
        return False


def _facts(sources: Sources, *, swap: bool) -> tuple[dict[str, Any], bytes]:
    """Describe files, and make a thumbnail: both views side by side, or else the whole picture."""
    first = sources[0]
    layout = first.layout or MONO
    views = decode_frame(tuple(replace(each, layout=each.layout or MONO) for each in sources), swap=swap)
    is_stereo = len(sources) == 2 or layout != MONO
    step = max(max(first.view_size) // (2 * THUMBNAIL), 1)
    small = alike(
        *(view[::step, ::step].repeat(layout.stretch[0], 1).repeat(layout.stretch[1], 0) for view in views)
    )
    facts = {
        "kind": words.kind_of(sources),
        "size": first.view_size,
        "whole": first.size,
        "isClear": first.layout is not None,
        "isStereo": is_stereo,
        "isPlain": len(sources) == 1 and (first.layout is None or first.by_name),
        "isApart": layout.kind == "separate",
        "layout": str(layout),
        "orderIsKnown": first.order_is_known or swap,
        "video": first.video and {"seconds": first.video.seconds or 0, "frames": first.video.frames or 1},
    }
    return facts, for_browser(np.hstack(small) if is_stereo else small[0], THUMBNAIL).content
