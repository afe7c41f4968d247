"""Telling, as soon as its speed shows, how long a long job will take."""

import logging
import time

from ssrt.progress import Progress
from ssrt.weights.bundled import FAST_MODEL

log = logging.getLogger(__name__)

TRIAL_SECONDS, LONG_SECONDS = 3, 120


def in_words(seconds: float) -> str:
    """Round a long time as a person would."""
    for unit, length in (("days", 86_400), ("hours", 3600)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds / 60:.0f} minutes"


class Forecast:
    """It passes progress on.

    The clock starts at the first report, so loading and resumed work do not count.
    """

    def __init__(self, progress: Progress, *, could_be_faster: bool) -> None:
        self._progress, self._could_be_faster = progress, could_be_faster
        self._first: tuple[float, float] | None = None
        self._has_spoken = False

    def __call__(self, share: float) -> None:
        self._progress(share)
        self._first = self._first or (time.monotonic(), share)
        seconds, done = time.monotonic() - self._first[0], share - self._first[1]
        if not self._has_spoken and seconds > TRIAL_SECONDS and done > 0:
            self._has_spoken = True
            if (left := (1 - share) * seconds / done) > LONG_SECONDS:
                advice = (
                    f"; --model {FAST_MODEL} is several times quicker, and a little softer"
                    * self._could_be_faster
                )
                log.info("this will take about %s%s", in_words(left), advice)
