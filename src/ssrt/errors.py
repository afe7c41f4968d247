"""The one exception for mistakes that a user can put right."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path


class Remedy(StrEnum):
    """What to do about an error, in the command's words. The page has its own for each."""

    LAYOUT = (
        "give --layout (sbs, cross, over-under, half-sbs, half-over-under, mono), "
        "or give it together with the other view"
    )
    EYE_ORDER = "give its --layout if the left eye comes first, and --swap as well if it does not"
    MONO = "--layout mono takes the left eye alone"
    OVERWRITE = "pass --overwrite to replace it"
    SMALLER = "lower --scale or --size"
    PNG = "write a PNG"
    OTHER_FORM = "choose another --to"


class SSRTError(ValueError):
    """Bad input. The message is one line that names the file or value, and the cause."""

    def __init__(self, problem: str, remedy: Remedy | None = None) -> None:
        super().__init__(f"{problem}; {remedy}" if remedy else problem)
        self.problem, self.remedy = problem, remedy


@contextmanager
def naming(path: Path | str, failure: str = "") -> Iterator[None]:
    """Put `path` in front of an `SSRTError` from inside, and turn an `OSError` into one."""
    prefix = f"{path}: {failure}: " if failure else f"{path}: "
    try:
        yield
    except SSRTError as error:
        raise SSRTError(f"{prefix}{error.problem}", error.remedy) from error
    except OSError as error:
        raise SSRTError(f"{prefix}{error.strerror or error}") from error


def reason_of(error: Exception, path: Path) -> SSRTError:
    """Return any failure in the work on a file as an error that names the file."""
    if isinstance(error, SSRTError):
        return error
    if isinstance(error, MemoryError):
        return SSRTError(f"{path}: memory ran out", Remedy.SMALLER)
    if isinstance(error, OSError):
        return SSRTError(f"{path}: {error.strerror or error}")
    logging.getLogger(__name__).debug("%s failed", path, exc_info=error)
    return SSRTError(f"{path}: ssrt failed in a way that it should not ({type(error).__name__}: {error})")
