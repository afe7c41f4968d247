"""Finding out what the queue's items hold, and which of them are the two views of one picture."""

import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np

from ssrt.errors import SSRTError, reason_of
from ssrt.files import write_atomically
from ssrt.geometry.alignment import fit_misalignment
from ssrt.jobs.looking import TYPICAL, pair_at, recognised
from ssrt.media.layouts import MONO, alike
from ssrt.media.names import named_pairs
from ssrt.media.recognition import probe
from ssrt.media.source import Sources, pair_up
from ssrt.web import words
from ssrt.web.items import Item, State
from ssrt.web.pictures import Look, for_browser
from ssrt.web.store import Missing, Store

THUMBNAIL = 256


def _natural(item: Item) -> list[Any]:
    """Order names so that IMG_9 comes before IMG_10."""
    return [
        int(part) if index % 2 else part
        for index, part in enumerate(re.split(r"([0-9]+)", _as_dropped(item).name.casefold()))
    ]


def _as_dropped(item: Item) -> Path:
    return Path("/", item.folders[0], PurePosixPath(item.files[0]).name)


class Reader:
    """It works on a thread of its own, in the order that it is asked."""

    def __init__(self, store: Store) -> None:
        self._store, self._thread = store, ThreadPoolExecutor(1)
        self._sources: dict[str, Sources] = {}

    def close(self) -> None:
        """Stop. What is unread is read at the next start."""
        self._thread.shutdown(cancel_futures=True)

    def sources(self, item: Item) -> Sources:
        """Recognise an item's files, once for each way of reading them."""
        if (key := item.reading) not in self._sources:
            paths = [self._store.folder / file for file in item.files]
            found = (
                (recognised(probe(paths[0], item.layout)),)
                if len(paths) == 1
                else pair_up(*map(probe, paths))
            )
            self._sources[key] = found
        return self._sources[key]

    def read(self, item: Item) -> None:
        """Keep an item that is new or is to be read anew, and describe it soon."""
        item.state, item.message = "reading", ""
        self._store.save(item)
        self._thread.submit(self._describe, replace(item))

    def _describe(self, item: Item) -> None:
        state: State = "refused"
        facts: dict[str, Any] = {}
        try:
            facts, thumbnail = _facts(self.sources(item), swap=item.swap)
            state, message = (
                ("ready", "") if facts["isClear"] else ("unclear", "Choose how it holds its two views.")
            )
        except Exception as error:  # Nothing else would tell the page.
            path = self._store.folder / item.files[0]
            message = words.explain(reason_of(error, path), self._store.folder).removeprefix(f"{path.name}: ")
        with suppress(Missing), self._store.changing(item.id) as current:
            if current.reading == item.reading:
                current.state, current.message, current.facts = state, message, facts
                write_atomically(
                    {self._store.folder / f"thumbnails/{item.id}.jpg": thumbnail} if facts else {},
                    overwrite=True,
                )

    def join(self, left: Item, right: Item) -> Item:
        """Make one item of two."""
        with self._store.lock:
            if left is right or len(left.files + right.files) != 2 or left.job or right.job:
                raise SSRTError("only two single files that are not being upscaled can be joined")
            pair_up(*(probe(self._store.folder / each.files[0]) for each in (left, right)))
            left.files, left.folders, left.results = (
                left.files + right.files,
                left.folders + right.folders,
                left.results + right.results,
            )
            left.layout, left.swap, left.converge = "auto", False, None
            self.read(left)
            self._store.forget(right)
        return left

    def part(self, item: Item) -> None:
        """Make two items of a pair. The first keeps the results."""
        with self._store.lock:
            if len(item.files) != 2 or item.job:
                raise SSRTError("only a pair that is not being upscaled can be parted")
            self.read(Item([item.files.pop()], [item.folders.pop()], added=item.added + 1e-6))
            item.converge = None
            self.read(item)

    def pair_up(self, dropped: list[str]) -> None:
        """Once a drop has been read, join the files that are two views by their names or, of two, their
        looks."""
        self._thread.submit(self._pair_up, dropped)

    def _pair_up(self, dropped: list[str]) -> None:
        items = [item for item in self._store.in_order() if len(item.files) == 1]
        free = {
            _as_dropped(item): item
            for item in items
            if item.facts.get("isPlain") and item.layout == "auto" and not item.results
        }
        pairs = [(free[left], free[right]) for left, right in named_pairs([*free])]
        pairs = [pair for pair in pairs if any(item.id in dropped for item in pair)]
        two = sorted((item for item in free.values() if item.id in dropped), key=_natural)
        if not pairs and len(two) == len(dropped) == 2 and self._look_alike(two):
            pairs = [(two[0], two[1])]
        for left, right in pairs:
            with suppress(SSRTError):
                self.join(self._store.find(left.id), self._store.find(right.id))
        cameras = {_as_dropped(item).with_suffix("") for item in items if item.facts.get("kind") == "MPO"}
        for path, item in free.items():
            if item.state == "unclear" and path.with_suffix("") in cameras:
                with suppress(Missing), self._store.changing(item.id):
                    item.state, item.message = (
                        "skipped",
                        "This is the camera's 2D copy of the 3D photo with its name.",
                    )

    def _look_alike(self, two: list[Item]) -> bool:
        with suppress(SSRTError):
            sources = pair_up(*(probe(self._store.folder / item.files[0]) for item in two))
            return fit_misalignment(Look(sources, TYPICAL, swap=False).matches) is not None
        return False


def _facts(sources: Sources, *, swap: bool) -> tuple[dict[str, Any], bytes]:
    """Describe files, and make a thumbnail: both views side by side, or else the whole picture."""
    first, layout = sources[0], sources[0].layout or MONO
    views = pair_at(tuple(replace(each, layout=each.layout or MONO) for each in sources), swap=swap)
    is_stereo, step = len(sources) == 2 or layout != MONO, max(max(first.view_size) // (2 * THUMBNAIL), 1)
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
