"""The page's queue, in a folder that outlasts the page and the server."""

import json
import logging
import os
import shutil
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict
from pathlib import Path

from ssrt.errors import SSRTError
from ssrt.files import write_atomically
from ssrt.web.items import VERSION, Item, Result

log = logging.getLogger(__name__)


class Missing(SSRTError):
    """What was asked for has been removed, perhaps in another tab."""

    def __init__(self) -> None:
        super().__init__("that is no longer there")


class Store:
    """Each item is a file in `items`.

    Every change raises `revision`, so a page can ask for just what is new.
    """

    def __init__(self, folder: Path) -> None:
        self.folder, self.lock, self.revision = folder, threading.RLock(), 1
        self.items: dict[str, Item] = {}
        self.changed_at: dict[str, int] = {}
        self._measured = 0, 0
        for path in folder.glob("items/*.json"):
            try:
                values = json.loads(path.read_bytes())
                if values.pop("version") != VERSION:
                    raise ValueError("it is of a later version")
                item = Item(**values | {"results": [Result(**each) for each in values["results"]]})
                self.items[item.id], self.changed_at[item.id] = item, 1
            except (ValueError, LookupError, TypeError, OSError) as error:
                log.warning("%s: it cannot be read, and is left as it is (%s)", path, error)

    def find(self, name: str) -> Item:
        """Return an item by its ID."""
        if (item := self.items.get(name)) is None:
            raise Missing
        return item

    def in_order(self) -> list[Item]:
        """List the items as they were added."""
        with self.lock:
            return sorted(self.items.values(), key=lambda item: item.added)

    def save(self, item: Item) -> None:
        """Keep a new or changed item."""
        with self.lock:
            write_atomically(
                {
                    self.folder / f"items/{item.id}.json": json.dumps(
                        {"version": VERSION} | asdict(item)
                    ).encode()
                },
                overwrite=True,
            )
            self.revision += 1
            self.items[item.id], self.changed_at[item.id] = item, self.revision

    @contextmanager
    def changing(self, name: str) -> Iterator[Item]:
        """Lend an item, and keep what is done to it."""
        with self.lock:
            yield (item := self.find(name))
            self.save(item)

    def forget(self, item: Item) -> None:
        """Remove an item whose files and results now belong to others."""
        with self.lock:
            for path in (f"items/{item.id}.json", f"thumbnails/{item.id}.jpg"):
                (self.folder / path).unlink(missing_ok=True)
            del self.items[item.id], self.changed_at[item.id]
            self.revision += 1

    def delete(self, item: Item) -> None:
        """Remove an item with its files, its results and what its unfinished jobs left."""
        self.forget(item)
        for file in item.files:
            self.delete_folder((self.folder / file).parent)
        for folder in {
            *self.folder.glob(f"results/{item.id}-*"),
            *(self.folder / "results" / each.id for each in item.results),
        }:
            self.delete_folder(folder)

    def delete_folder(self, folder: Path) -> None:
        """Remove one of the store's folders."""
        shutil.rmtree(folder, ignore_errors=True)
        with self.lock:
            self.revision += 1

    def bytes_used(self) -> int:
        """Add up the files, as of the last change."""
        if self._measured[0] != (revision := self.revision):
            total = 0
            for folder, _, names in os.walk(self.folder):
                with suppress(OSError):
                    total += sum(Path(folder, name).stat().st_size for name in names)
            self._measured = revision, total
        return self._measured[1]
