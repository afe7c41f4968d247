"""Writing files so that a failure leaves nothing behind and loses nothing."""

import ctypes
import os
import platform
import secrets
import sys
import tempfile
import time
import zlib
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager, suppress
from pathlib import Path

import psutil

from ssrt.errors import Remedy, SSRTError, naming

DRAFTS = ".ssrt-*.part"
"""These files are being written. The star stands for the machine, the process and a random part."""

LONGEST_NAME, LONGEST_WINDOWS_PATH = 255, 259
ABANDONED_SECONDS = 3600
"""Another machine's draft is abandoned once it is this old."""

_MACHINE = f"{zlib.crc32(os.fsencode(platform.node())):08x}"


def has_short_paths() -> bool:
    """Tell whether this is Windows without its setting for long paths."""
    if sys.platform == "win32":
        return not ctypes.windll.ntdll.RtlAreLongPathsEnabled() & 0xFF
    return False


def check_writable(paths: Iterable[Path], *, overwrite: bool) -> None:
    """Refuse, before long work and without creating anything, outputs that could not be written."""
    for path in paths:
        with naming(path, "cannot be written"):
            if max(len(os.fsencode(part)) for part in path.absolute().parts) > LONGEST_NAME:
                raise SSRTError(f"a name may have {LONGEST_NAME} bytes; give -o a shorter one")
            if has_short_paths() and len(str(path.absolute())) > LONGEST_WINDOWS_PATH:
                raise SSRTError(
                    f"Windows takes paths of {LONGEST_WINDOWS_PATH} characters; give -o a shorter one"
                )
            if path.is_dir():
                raise SSRTError("it is a folder")
            if os.path.lexists(path) and not overwrite:
                raise SSRTError("it exists already", Remedy.OVERWRITE)
            folder = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
            if folder.stat() and not folder.is_dir():
                raise SSRTError(f"{folder} is a file, not a folder")
        with naming(path, f"cannot write in {folder}"):
            tempfile.TemporaryFile(dir=folder).close()


def remove_abandoned_drafts(folder: Path) -> None:
    """Delete what killed runs were writing in a folder, and nothing that a live one is."""
    with suppress(OSError):
        for draft in folder.glob(DRAFTS):
            match draft.name.split("-")[1:]:
                case [machine, process, _] if machine == _MACHINE and process.isdecimal():
                    abandoned = not psutil.pid_exists(int(process))
                case [_, _, _]:
                    abandoned = time.time() - draft.stat().st_mtime > ABANDONED_SECONDS
                case _:
                    abandoned = True
            if abandoned:
                draft.unlink()


def take_lock(path: Path, refusal: str) -> AbstractContextManager[object]:
    """Lock a file at once, making its folder, or raise `refusal`. Leaving the result's context unlocks it."""
    from filelock import FileLock, Timeout  # It imports asyncio, which most commands need not wait for.

    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(path).acquire(blocking=False)
    except Timeout:
        raise SSRTError(refusal) from None


def write_atomically(contents: Mapping[Path, bytes]) -> None:
    """Write files, making their folders. None takes its name until all have been written whole."""
    name = DRAFTS.replace("*", f"{_MACHINE}-{os.getpid()}-*")
    drafts = {path: path.with_name(name.replace("*", secrets.token_hex(4))) for path in contents}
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
