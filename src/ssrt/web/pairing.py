"""Joining the queue's single files into pairs, and parting them."""

from contextlib import suppress
from pathlib import Path

from ssrt.errors import SSRTError
from ssrt.jobs.copies import camera_copies
from ssrt.jobs.inference import TYPICAL, infer
from ssrt.media.names import named_order, named_pairs, natural_order
from ssrt.media.recognition import probe
from ssrt.media.source import Sources, pair_given, pair_up
from ssrt.web import words
from ssrt.web.preview import Preview
from ssrt.web.reader import Reader
from ssrt.web.schemas import QueueItem
from ssrt.web.store import Missing, Store

MOST_PARTNERS = 8


def _by_name(item: QueueItem) -> tuple[object, ...]:
    return item.folders[0], natural_order(item.as_dropped(0).name)


class Pairing:
    def __init__(self, store: Store, reader: Reader) -> None:
        self._store = store
        self._reader = reader

    def _singles(self) -> list[QueueItem]:
        """List the files that could be one view."""
        return [
            item
            for item in self._store.in_order()
            if item.facts.get("isPlain")
            and item.layout == "auto"
            and len(item.files) == 1
            and not item.is_busy
        ]

    def _as_pair(self, first: QueueItem, second: QueueItem) -> Sources:
        """Read two files as a pair, or raise why they are none."""
        one, other = (probe(self._store.folder / item.files[0]) for item in (first, second))
        if named_order(first.as_dropped(0), second.as_dropped(0)):
            return pair_up(one, other)
        return infer(pair_given(one, other, swap=False))

    def join(self, first: QueueItem, second: QueueItem, *, is_two_shot: bool = False) -> QueueItem:
        """Make one item of two. Their names, or else their pixels, tell which is the left."""
        if first.id == second.id:
            raise SSRTError("a file cannot be joined with itself")
        names = first.as_dropped(0), second.as_dropped(0)
        is_reversed = infer(self._as_pair(first, second), order=True)[0].is_right_view
        if is_reversed or (names[0] != names[1] and named_order(*names) == names[::-1]):
            first, second = second, first
        with self._store.lock:
            first, second = self._store.find(first.id), self._store.find(second.id)
            if len(first.files + second.files) != 2 or first.is_busy or second.is_busy:
                raise SSRTError("only two single files that are not being upscaled can be joined")
            first.files = first.files + second.files
            first.folders = first.folders + second.folders
            first.results = first.results + second.results
            first.forget_corrections()
            first.is_two_shot = is_two_shot
            self._reader.read(first)
            self._store.forget(second)
        return first

    def part(self, name: str) -> None:
        """Make two items of a pair. Each gets its own results, and the first those of both."""
        with self._store.lock:
            item = self._store.find(name)
            if len(item.files) != 2 or item.is_busy:
                raise SSRTError("only a pair that is not being upscaled can be parted")
            other = QueueItem(files=[item.files.pop()], folders=[item.folders.pop()], added=item.added + 1e-6)
            own, theirs = (each.files[0].split("/")[1] for each in (item, other))
            other.results = [
                each for each in item.results if theirs in each.reading and own not in each.reading
            ]
            item.results = [each for each in item.results if each not in other.results]
            item.forget_corrections()
            for each in (other, item):
                self._reader.read(each)

    def partners(self, item: QueueItem) -> list[dict[str, str]]:
        """Try the single files that are nearest by name. Those that do not fit come last, with a reason."""
        ranked = sorted([item, *(each for each in self._singles() if each.id != item.id)], key=_by_name)
        nearest = sorted(ranked, key=lambda each: abs(ranked.index(each) - ranked.index(item)))
        found = []
        for other in nearest[1 : MOST_PARTNERS + 1]:
            problem = ""
            try:
                self._as_pair(item, other)
            except SSRTError as error:
                problem = (
                    "another scene"
                    if error.remedy
                    else words.without_folders(error.problem, self._store.folder)
                )
            found.append({"id": other.id, "name": other.as_dropped(0).name, "problem": problem})
        return sorted(found, key=lambda each: bool(each["problem"]))

    def join_consecutive(self) -> int:
        """Join each unclear picture with the next by name, if they show one scene. Return the pairs made."""
        waiting = sorted((each for each in self._singles() if each.state == "unclear"), key=_by_name)
        count = 0
        while len(waiting) > 1:
            first = waiting.pop(0)
            with suppress(SSRTError):
                if first.folders == waiting[0].folders:
                    self.join(first, waiting[0], is_two_shot=True)
                    waiting.pop(0)
                    count += 1
        return count

    def sort_new_files(self) -> None:
        """Join the newly added files that their names pair, or just two that show one scene."""
        with self._store.lock:
            new = [item for item in self._store.in_order() if item.is_new and item.state != "reading"]
            for item in new:
                self._store.save(item.model_copy(update={"is_new": False}))
        if not new:
            return
        free = {item.as_dropped(0): item for item in self._singles() if not item.results}
        is_new = {item.id for item in new}
        pairs = [(free[left], free[right]) for left, right in named_pairs([*free])]
        pairs = [pair for pair in pairs if any(item.id in is_new for item in pair)]
        if not pairs and len(new) == 2 and all(item.state == "unclear" for item in new) and self._match(new):
            first, second = sorted(new, key=_by_name)
            pairs = [(first, second)]
        for pair in pairs:
            with suppress(SSRTError):
                self.join(*pair)
        self._skip_camera_copies(free)

    def _match(self, two: list[QueueItem]) -> bool:
        with suppress(SSRTError):
            return Preview(self._as_pair(*two), TYPICAL, swap=False).depths is not None
        return False

    def _skip_camera_copies(self, free: dict[Path, QueueItem]) -> None:
        sources = {}
        for item in self._store.in_order():
            with suppress(SSRTError):
                if len(item.files) == 1 and item.facts:
                    sources[item.as_dropped(0)] = self._reader.sources(item)[0]
        for path in camera_copies(sources) & free.keys():
            with suppress(Missing), self._store.changing(free[path].id) as item:
                if not item.is_busy:
                    item.set_state("skipped", "This is the camera's 2D copy of the 3D photo with its name.")
