"""A ZIP file that is sent as it is made."""

import io
import zipfile
from collections.abc import Iterable, Iterator
from itertools import count
from pathlib import Path, PurePosixPath
from typing import Any


class _Pipe(io.RawIOBase):
    def __init__(self) -> None:
        self.waiting = bytearray()

    def write(self, data: Any) -> int:
        self.waiting += data
        return len(data)

    def take(self) -> bytes:
        data = bytes(self.waiting)
        self.waiting = bytearray()
        return data


def zipped(files: Iterable[tuple[str, Path]]) -> Iterator[bytes]:
    """Yield an archive of (name, file).

    A name that is taken goes into a numbered folder, and keeps its tags.
    """
    pipe = _Pipe()
    taken = set[str]()
    with zipfile.ZipFile(pipe, "w") as archive:
        for wanted, path in files:
            folders = (PurePosixPath(wanted).parent / (f"({n})" if n > 1 else "") for n in count(1))
            name = next(
                name
                for folder in folders
                if (name := str(folder / PurePosixPath(wanted).name)).casefold() not in taken
            )
            taken.add(name.casefold())
            with path.open("rb") as source, archive.open(zipfile.ZipInfo.from_file(path, name), "w") as entry:
                while chunk := source.read(1 << 20):
                    entry.write(chunk)
                    yield pipe.take()
    yield pipe.take()
