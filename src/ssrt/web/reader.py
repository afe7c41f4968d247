"""Finding out what the queue's items hold, with the user's corrections."""

from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

from ssrt.errors import Remedy, SSRTError, as_user_error
from ssrt.files import write_atomically
from ssrt.jobs.inference import infer
from ssrt.media.card import Card
from ssrt.media.layouts import MONO
from ssrt.media.names import named_order
from ssrt.media.recognition import probe
from ssrt.media.source import Source, Sources, pair_given, pair_up
from ssrt.web import words
from ssrt.web.facts import describe
from ssrt.web.schemas import QueueItem, State
from ssrt.web.store import Missing, Store

T = TypeVar("T")


class Reader:
    """Reads uploaded files on a thread of its own, in the order that they come."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._thread = ThreadPoolExecutor(1)
        self._sources: dict[str, Sources] = {}

    def close(self) -> None:
        """Stop. Unread items are read at the next start."""
        self._thread.shutdown(cancel_futures=True)

    def afterwards(self, work: Callable[[], T]) -> Future[T]:
        """Do something once the items so far have been read."""
        return self._thread.submit(work)

    def sources(self, item: QueueItem) -> Sources:
        """Recognise an item's files, once for each way of reading them."""
        if (key := item.reading) not in self._sources:
            files = self._probe_pair(item) if len(item.files) == 2 else (self._probe_single(item),)
            is_chosen = item.swap or item.order in ("first", "second")
            files = infer(files, order=not is_chosen, degradation=not any(each.lossy for each in files))
            if len(files) == 2 and files[0].is_right_view:  # Each result is named after its own file.
                files = tuple(replace(each, is_right_view=False, order_basis="unknown") for each in files)
            if len(files) == 1 and files[0].layout not in (None, MONO) and item.order in ("first", "second"):
                files = (_with_left_view(files[0], is_second=item.order == "second"),)
            self._sources[key] = files
        return self._sources[key]

    def _probe_pair(self, item: QueueItem) -> Sources:
        left, right = (probe(self._store.folder / file) for file in item.files)
        is_stated = item.order == "first" or named_order(*map(item.as_dropped, (0, 1)))
        return pair_up(left, right) if is_stated else pair_given(left, right, swap=False)

    def _probe_single(self, item: QueueItem) -> Source:
        path = self._store.folder / item.files[0]
        source = probe(path, item.layout)
        if item.cut and source.container == "card":
            return replace(source, card=item.cut.as_card())
        if item.order != "found" or not (source.layout and source.layout.packed):
            return source
        # The user chose how the views are packed, which says nothing of their order.
        with suppress(SSRTError):
            own = probe(path)
            if own.layout and own.layout.kind == source.layout.kind and own.order_basis == "stated":
                return replace(source, layout=replace(source.layout, right_first=own.layout.right_first))
        return replace(source, order_basis="unexamined")

    def read(self, item: QueueItem) -> None:
        """Save an item that is new or is to be read in a new way, and describe it in the background."""
        item.set_state("reading")
        self._store.save(item)
        self.refresh(item)

    def refresh(self, item: QueueItem) -> None:
        """Describe an item in the background. One that was read before mostly keeps its state."""
        self._thread.submit(self._describe, item.model_copy(deep=True))

    def _describe(self, item: QueueItem) -> None:
        state: State = "refused"
        facts: dict[str, Any] = {}
        try:
            try:
                facts, thumbnail = describe(self.sources(item), item)
                message = (
                    ""
                    if facts["isClear"]
                    else "Choose how it holds two views, or join it with its other view."
                )
            except SSRTError as error:
                if (item.layout, error.remedy) != ("card", Remedy.LAYOUT):
                    raise
                scan = probe(self._store.folder / item.files[0], "mono")
                facts, thumbnail = describe((replace(scan, layout=None),), item)
                facts["cut"] = Card.in_halves(scan.size)._asdict()
                message = "Its two prints were not found. Drag the frames onto them."
            state = "ready" if facts["isClear"] else "unclear"
        except Exception as error:  # Nothing else would tell the page.
            path = self._store.folder / item.files[0]
            message = words.explain(as_user_error(error, path), self._store.folder, item)
        with suppress(Missing), self._store.changing(item.id) as current:
            if current.reading != item.reading:
                return
            was_clear = current.facts.get("isClear")
            current.facts = facts
            if current.state == "reading" or (was_clear != facts.get("isClear") and not current.is_busy):
                current.set_state(state, message)
            if facts:
                write_atomically(
                    {self._store.folder / f"thumbnails/{item.id}.jpg": thumbnail}, overwrite=True
                )


def _with_left_view(source: Source, *, is_second: bool) -> Source:
    layout = source.require_layout()
    if layout.packed:
        return replace(source, layout=replace(layout, right_first=is_second), order_basis="stated")
    return replace(source, is_right_view=is_second, order_basis="stated")
