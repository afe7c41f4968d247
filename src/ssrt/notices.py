"""Remarks on work that goes on, such as metadata that an output cannot keep."""

import logging
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Notice:
    """One remark, perhaps about a file. A warning says that something is lost or was not done."""

    text: str
    path: Path | str | None = None
    is_warning: bool = False

    def __str__(self) -> str:
        return f"{self.path}: {self.text}" if self.path else self.text


def log_notice(notice: Notice) -> None:
    logging.getLogger(__name__).log(logging.WARNING if notice.is_warning else logging.INFO, "%s", notice)


_receiver = ContextVar[Callable[[Notice], None]]("receiver", default=log_notice)


@contextmanager
def notices_to(receiver: Callable[[Notice], None]) -> Iterator[None]:
    """Send the notices of this thread's work to `receiver`, and not to the log."""
    token = _receiver.set(receiver)
    try:
        yield
    finally:
        _receiver.reset(token)


def inform(text: str, path: Path | str | None = None) -> None:
    _receiver.get()(Notice(text, path))


def warn(text: str, path: Path | str | None = None) -> None:
    _receiver.get()(Notice(text, path, is_warning=True))
