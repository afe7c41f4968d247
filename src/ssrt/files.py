"""Writing files so that a failure leaves nothing behind and loses nothing."""

import os
import secrets
import tempfile
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ssrt.errors import SSRTError, naming

DRAFTS = ".ssrt-*.part"
"""The names of files that are being written."""


def check_writable(paths: Iterable[Path], *, overwrite: bool) -> None:
    """Refuse, before long work and without creating anything, outputs that could not be written."""
    for path in paths:
        with naming(path, "cannot be written"):
            if path.is_dir():
                raise SSRTError("it is a folder")
            if path.exists() and not overwrite:
                raise SSRTError("it exists already; pass --overwrite to replace it")
            folder = next(parent for parent in path.absolute().parents if parent.exists())
            if not folder.is_dir():
                raise SSRTError(f"{folder} is a file, not a folder")
        with naming(path, f"cannot write in {folder}"):
            tempfile.TemporaryFile(dir=folder).close()


def take_lock(path: Path, refusal: str) -> AbstractContextManager[object]:
    """Lock a file at once, making its folder, or raise `refusal`. Leaving the result's context unlocks it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(path).acquire(blocking=False)
    except Timeout:
        raise SSRTError(refusal) from None


def write_atomically(contents: Mapping[Path, bytes]) -> None:
    """Write files, making their folders. None takes its name until all have been written whole."""
    drafts = {path: path.with_name(DRAFTS.replace("*", secrets.token_hex(8))) for path in contents}
    try:
        for path, draft in drafts.items():
            with naming(path, "cannot be written"):
                path.parent.mkdir(parents=True, exist_ok=True)
                with draft.open("xb") as file:
                    file.write(contents[path])
                    file.flush()
                    os.fsync(file.fileno())
        for path, draft in drafts.items():
            with naming(path, "cannot be written"):
                draft.replace(path)
    finally:
        for draft in drafts.values():
            with suppress(OSError):
                draft.unlink()
