"""Reading one step ahead of some work, and writing one step behind it."""

from collections.abc import Callable, Generator, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from typing import Self, TypeVar

T = TypeVar("T")


def ahead(items: Iterator[T]) -> Generator[T, None, None]:
    """Return the same items, none of which is None, each made on another thread while the last is in use."""
    with ThreadPoolExecutor(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


class BackgroundWorker:
    """It does one thing at a time on another thread. What it raises comes out of the next call."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(1)
        self._pending: Future[None] | None = None

    def do(self, work: Callable[[], None]) -> None:
        """Start `work` once the last has ended."""
        self.wait()
        self._pending = self._pool.submit(work)

    def wait(self) -> None:
        """Until nothing is being done."""
        pending, self._pending = self._pending, None
        if pending:
            pending.result()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, failure: type[BaseException] | None, *_: object) -> None:
        self._pool.shutdown()
        if failure is None:
            self.wait()
