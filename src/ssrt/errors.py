"""The one exception for mistakes that a user can put right."""

import logging
from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path


class Remedy(StrEnum):
    """What to do about an error, in the command's words. The page has its own for each."""

    LAYOUT = (
        "give --layout (sbs, cross, over-under, half-sbs, half-over-under, card, mono), "
        "or give it together with the other view"
    )
    ORDER_SBS = "give --layout sbs if the left eye comes first, or --layout cross if the right does"
    ORDER_HALF_SBS = "give --layout half-sbs, with --swap if the right eye comes first"
    ORDER_OVER_UNDER = "give --layout over-under, with --swap if the right eye is on top"
    ORDER_HALF_OVER_UNDER = "give --layout half-over-under, with --swap if the right eye is on top"
    ORDER_OF_FILES = "put left and right in their names, or give the right one first with --swap"
    WIDTH = "give --layout sbs or --layout half-sbs, with --swap if the right eye comes first"
    HEIGHT = "give --layout over-under or --layout half-over-under, with --swap if the right eye is on top"
    ORDER_OF_SHOTS = "put left and right in their names"
    NAME_THE_EYES = "if they are a pair, put left and right in their names"
    ONE_PICTURE = "--layout mono enlarges an ordinary picture"
    CUT_BY_HAND = "crop the two prints yourself, and give them as two files"
    KEEP_FLAT = "leave out --for and --to"
    MONO = "--layout mono takes the left eye alone"
    OVERWRITE = "pass --overwrite to replace it"
    SMALLER = "lower --scale or --size"
    PNG = "write a PNG"
    OTHER_FORM = "choose another --to"
    PROJECTION = "give --projection if it is 180, 360, fisheye or flat"

    @property
    def is_a_decision(self) -> bool:
        """Whether the file is sound, and only its owner can tell how to read it."""
        return self.name.startswith("ORDER_") or self in (Remedy.WIDTH, Remedy.HEIGHT, Remedy.PROJECTION)


class SSRTError(ValueError):
    """Bad input. The message is one line: the file or value, the problem, and perhaps a remedy."""

    def __init__(self, problem: str, remedy: Remedy | None = None, path: Path | str | None = None) -> None:
        located = problem if path is None else f"{path}: {problem}"
        super().__init__(f"{located}; {remedy}" if remedy else located)
        self.problem = problem
        self.remedy = remedy
        self.path = path


class ForeignWeights(SSRTError):
    """A sound file of weights, but not those of an SSRT network."""


@contextmanager
def error_context(path: Path | str, failure: str = "") -> Iterator[None]:
    """Attribute any `SSRTError` or `OSError` from inside to `path`, with `failure` before its cause."""
    prefix = f"{failure}: " if failure else ""
    try:
        yield
    except SSRTError as error:
        inner = "" if error.path is None else f"{error.path}: "
        raise type(error)(f"{prefix}{inner}{error.problem}", error.remedy, path) from error
    except OSError as error:
        raise SSRTError(f"{prefix}{error.strerror or error}", path=path) from error


def is_out_of_memory(error: BaseException) -> bool:
    """Recognise a lack of memory, however Python, PyTorch or onnxruntime words it."""
    signs = ["out of memory", "can't allocate memory", "not enough memory", "Invalid buffer size"]
    signs += ["std::bad_alloc", "can't start new thread", "Failed to allocate memory"]
    # PyTorch's own class is known by its name, since this module loads without PyTorch.
    by_class = isinstance(error, MemoryError) or type(error).__name__ == "OutOfMemoryError"
    return by_class or any(sign in str(error) for sign in signs)


def as_user_error(error: Exception, path: Path) -> SSRTError:
    """Turn any failure in the work on a file into an error that names the file."""
    if isinstance(error, SSRTError):
        return error
    if is_out_of_memory(error):
        return SSRTError("memory ran out", Remedy.SMALLER, path)
    if isinstance(error, OSError):
        return SSRTError(str(error.strerror or error), path=path)
    logging.getLogger(__name__).debug("%s failed", path, exc_info=error)
    return SSRTError(f"internal error in ssrt ({type(error).__name__}: {error})", path=path)
