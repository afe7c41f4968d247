"""The events by which a run reports to the command, Python or the page, from any thread."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ssrt.errors import SSRTError
from ssrt.geometry.shots import Alignment
from ssrt.jobs.job import Job
from ssrt.media.stereo import Stereo
from ssrt.notices import Notice, log_notice


@dataclass(frozen=True)
class Started:
    job: Job


@dataclass(frozen=True)
class Progressed:
    fraction: float
    """The fraction of the whole run's work that is done."""
    detail: str = ""
    """For a video: the frame, the speed and the time left."""


@dataclass(frozen=True)
class Done:
    """An input's files have been written. A photo upscaled in this process also gives its views."""

    paths: Sequence[Path]
    views: Stereo | None = None
    alignment: Alignment | None = None


@dataclass(frozen=True)
class Skipped:
    path: Path
    reason: str


@dataclass(frozen=True)
class Failed:
    """An input could not be upscaled, or only in part."""

    error: SSRTError


Event = Started | Progressed | Notice | Done | Skipped | Failed
OnEvent = Callable[[Event], None]
"""To cancel a run, raise a `BaseException` that is no `Exception`, as Ctrl-C does."""


def log_event(event: Event) -> None:
    """Write notices and skipped files to the `ssrt` logger."""
    match event:
        case Notice():
            log_notice(event)
        case Skipped(path, reason):
            log_notice(Notice(f"skipped {path}: {reason}"))
