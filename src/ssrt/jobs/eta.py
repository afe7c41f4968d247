"""Estimating a long run's duration, as soon as its speed shows."""

import time

from ssrt.notices import inform
from ssrt.weights.bundled import FAST_MODEL

TRIAL_SECONDS = 3
LONG_SECONDS = 120


def in_words(seconds: float) -> str:
    """Round a long time as a person would."""
    for unit, length in (("days", 86_400), ("hours", 3600)):
        if seconds >= 2 * length:
            return f"{seconds / length:.0f} {unit}"
    return f"{seconds / 60:.0f} minutes"


class EtaEstimator:
    """Announces a long run's duration once. Timing starts at the first update, after loading."""

    def __init__(self, *, could_be_faster: bool) -> None:
        self._could_be_faster = could_be_faster
        self._start: tuple[float, float] | None = None
        self._has_estimated = False

    def update(self, fraction: float) -> None:
        self._start = self._start or (time.monotonic(), fraction)
        seconds = time.monotonic() - self._start[0]
        done = fraction - self._start[1]
        if self._has_estimated or seconds <= TRIAL_SECONDS or done <= 0:
            return
        self._has_estimated = True
        if (seconds_left := (1 - fraction) * seconds / done) > LONG_SECONDS:
            advice = f"; --model {FAST_MODEL} is several times quicker, and a little softer"
            inform(f"this will take about {in_words(seconds_left)}{advice if self._could_be_faster else ''}")
