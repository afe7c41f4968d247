"""The one exception for mistakes that a user can put right."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path


class SSRTError(ValueError):
    """Bad input. The message is one line that names the file or value, and the cause."""


@contextmanager
def naming(path: Path | str, failure: str = "") -> Iterator[None]:
    """Put `path` in front of an `SSRTError` from inside, and turn an `OSError` into one."""
    prefix = f"{path}: {failure}: " if failure else f"{path}: "
    try:
        yield
    except SSRTError as error:
        raise SSRTError(f"{prefix}{error}") from error
    except OSError as error:
        raise SSRTError(f"{prefix}{error.strerror or error}") from error
