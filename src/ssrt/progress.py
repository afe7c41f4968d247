"""How long work tells its caller how far it is."""

import time
from collections.abc import Callable

Progress = Callable[[float], None]
"""Called now and then with the fraction of the work that is done, from 0 to 1."""


def ignore(fraction: float) -> None:
    """The `Progress` of a caller that shows none."""


def part(progress: Progress, index: int, count: int) -> Progress:
    """Return the `Progress` for piece `index` of `count` equal pieces of work."""
    return lambda fraction: progress((index + fraction) / count)


class TwoStages:
    """Splits a `Progress` in proportion to time, between one stage and a second whose duration is known."""

    def __init__(self, progress: Progress, second_seconds: float) -> None:
        self._progress = progress
        self._second_seconds = max(second_seconds, 1e-6)
        self._start = time.monotonic()
        self._first_share = 0.0

    def first(self, fraction: float) -> None:
        seconds = time.monotonic() - self._start
        if seconds > 0:
            share = fraction * seconds / (seconds + fraction * self._second_seconds)
            self._first_share = max(self._first_share, share)
        self._progress(self._first_share)

    def second(self, fraction: float) -> None:
        self._progress(1 - (1 - fraction) * (1 - self._first_share))
