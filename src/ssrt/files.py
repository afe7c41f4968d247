"""Writing files so that a failure leaves nothing behind and loses nothing."""

import os
import platform
import secrets
import sys
import tempfile
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TypeVar

import psutil

from ssrt.errors import Remedy, SSRTError, error_context

DRAFTS = ".ssrt-*.part"
"""The pattern of files that are being written. The star stands for machine, process and a random part."""

LONGEST_NAME = 255
LONGEST_WINDOWS_PATH = 259
DRAFT_ROOM = 40
"""The most characters that a draft's name adds to the path of its folder."""
VIDEO_ROOM = 50 + DRAFT_ROOM
"""The same for a video, whose drafts lie two hidden folders further down."""
ABANDONED_SECONDS = 3600
"""The age at which another machine's draft counts as abandoned."""
BUSY_PAUSES = (0.01, 0.05, 0.2, 1.0)
"""The seconds between tries at a file that is in use."""

T = TypeVar("T")

_MACHINE = f"{zlib.crc32(os.fsencode(platform.node())):08x}"


class NameTaken(SSRTError):
    """A file has appeared where an output was to be created."""


def has_short_paths() -> bool:
    """Tell whether this is Windows without its setting for long paths."""
    if sys.platform == "win32":
        import winreg

        settings = r"SYSTEM\CurrentControlSet\Control\FileSystem"
        with suppress(OSError), winreg.OpenKey(winreg.HKEY_LOCAL_MACHINE, settings) as key:
            return not winreg.QueryValueEx(key, "LongPathsEnabled")[0]
    return sys.platform == "win32"


def _utf16_length(text: str) -> int:
    return len(text.encode("utf-16-le", "surrogatepass")) // 2


def _check_lengths(path: Path, room: int) -> None:
    """Refuse a name or a path that is too long. Windows and macOS count UTF-16 units, and Linux bytes."""
    counts_bytes = sys.platform not in ("win32", "darwin")
    lengths = (len(os.fsencode(part)) if counts_bytes else _utf16_length(part) for part in path.parts)
    if max(lengths) > LONGEST_NAME:
        unit = "bytes" if counts_bytes else "characters"
        raise SSRTError(f"a name may have {LONGEST_NAME} {unit}; give -o a shorter one")
    longest = max(_utf16_length(str(path)), _utf16_length(str(path.parent)) + room)
    if longest > LONGEST_WINDOWS_PATH and has_short_paths():
        raise SSRTError(
            f"Windows takes paths of {LONGEST_WINDOWS_PATH} characters, and writing this needs {longest}; "
            "give -o a shorter one"
        )


def without_detours(path: Path) -> Path:
    """Drop each `folder/..` whose folder is missing, since that would hide an existing file from checks."""
    kept = Path()
    for part in path.parts:
        kept = kept.parent if part == ".." and not os.path.lexists(kept) else kept / part
    return kept


def check_writable(paths: Iterable[Path], *, overwrite: bool, is_video: bool = False) -> None:
    """Refuse, before long work and without creating anything, outputs that could not be written."""
    for path in map(without_detours, paths):
        with error_context(path, "cannot be written"):
            _check_lengths(path.absolute(), VIDEO_ROOM if is_video else DRAFT_ROOM)
            if path.is_dir():
                raise SSRTError("it is a folder")
            if os.path.lexists(path) and not overwrite:
                raise SSRTError("it exists already", Remedy.OVERWRITE)
            folder = next(parent for parent in path.absolute().parents if os.path.lexists(parent))
            if folder.stat() and not folder.is_dir():
                raise SSRTError(f"{folder} is a file, not a folder")
        with error_context(path, f"cannot write in {folder}"):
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
    from filelock import FileLock, Timeout  # filelock imports asyncio, which most commands need not wait for.

    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        return FileLock(path).acquire(blocking=False)
    except Timeout:
        raise SSRTError(refusal) from None


def patiently(action: Callable[[], T]) -> T:
    """Do something to a file. Windows refuses while another run or a virus scanner has it open, so wait."""
    for pause in BUSY_PAUSES if sys.platform == "win32" else ():
        with suppress(PermissionError):
            return action()
        time.sleep(pause)
    return action()


def _create(draft: Path, path: Path) -> None:
    """Give a draft a name that nothing has, in one atomic step, or raise `FileExistsError`."""
    if sys.platform == "win32":  # There, renaming never replaces.
        patiently(lambda: draft.rename(path))
        return
    try:
        os.link(draft, path)
    except FileExistsError:
        raise
    except OSError:  # FAT and exFAT, as on memory cards, have no hard links. An empty file holds the name.
        path.touch(exist_ok=False)
        draft.replace(path)
    else:
        draft.unlink()


def publish(drafts: Sequence[Path], paths: Sequence[Path], *, overwrite: bool) -> Sequence[Path]:
    """Rename finished drafts. Without `overwrite`, either all get their names or `NameTaken` is raised."""
    created: dict[Path, Path] = {}
    for draft, path in zip(drafts, map(without_detours, paths), strict=True):
        with error_context(path, "cannot be written"), suppress(FileExistsError):
            if overwrite:
                patiently(partial(draft.replace, path))
            else:
                _create(draft, path)
            created[path] = draft
        if path not in created:
            for other_path, other_draft in created.items():
                patiently(partial(other_path.replace, other_draft))
            raise NameTaken("it exists already", Remedy.OVERWRITE, path=path)
    return paths


@contextmanager
def drafted(contents: Mapping[Path, bytes]) -> Iterator[list[Path]]:
    """Write each content to a hidden draft beside its path. Unpublished drafts are removed."""
    name = DRAFTS.replace("*", f"{_MACHINE}-{os.getpid()}-*")
    drafts = [without_detours(path).with_name(name.replace("*", secrets.token_hex(4))) for path in contents]
    try:
        for draft, (path, content) in zip(drafts, contents.items(), strict=True):
            with error_context(path, "cannot be written"):
                draft.parent.mkdir(parents=True, exist_ok=True)
                with draft.open("xb") as file:
                    file.write(content)
                    file.flush()
                    os.fsync(file.fileno())
        yield drafts
    finally:
        for draft in drafts:
            with suppress(OSError):
                draft.unlink()


def write_atomically(contents: Mapping[Path, bytes], *, overwrite: bool) -> None:
    """Write files, making their folders. None takes its name until all have been written whole."""
    with drafted(contents) as drafts:
        publish(drafts, list(contents), overwrite=overwrite)
