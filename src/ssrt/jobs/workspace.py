"""Files that were dropped on the page, in a folder that lasts as long as the page needs them."""

import re
import secrets
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, BinaryIO

from ssrt.errors import SSRTError, naming
from ssrt.jobs.inputs import find_inputs
from ssrt.media.example import VIEWS
from ssrt.media.names import right_names, split_name
from ssrt.media.pictures import read_picture
from ssrt.media.source import HINT, Sources

MOST_FILES = 200

_NOT_IN_NAMES = re.compile(r'[\x00-\x1f\x7f/\\:*?"<>|\ud800-\udfff]')
_PLAIN_HINT = (
    "it does not say how it holds two views. Choose its layout, or drop it together with the other view"
)


def stored_name(name: str) -> str:
    """As much of a name as any file system takes. Its suffix and its tags tell what the file is."""
    stem, suffix = split_name(Path(_NOT_IN_NAMES.sub("_", name).lstrip(". ") or "file"))
    return stem.encode()[:150].decode(errors="ignore") + suffix[:10]


@dataclass
class Drop:
    """The files of one drop, and the things to upscale that they make."""

    folder: Path
    files: list[Path] = field(default_factory=list)
    items: list[Sources] = field(default_factory=list)

    @contextmanager
    def receiving(self, name: str) -> Iterator[BinaryIO]:
        """A file to write an upload to. If that fails, nothing is left of it."""
        if len(self.files) >= MOST_FILES:
            raise SSRTError(f"the page takes {MOST_FILES} files at once; the command takes any number")
        path = self.folder / "in" / stored_name(name)
        if path.exists():
            path = path.parent / f"copy-{secrets.token_hex(4)}" / path.name
        try:
            with naming(path.name, "cannot be stored"):
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("xb") as file:
                    yield file
        except BaseException:
            path.unlink(missing_ok=True)
            raise
        self.files.append(path)

    def add_example(self) -> None:
        """The bundled pair, at half its size."""
        for view in VIEWS:
            with self.receiving(view.with_suffix(".png").name) as file:
                read_picture(view).reduce(2).save(file, "PNG")

    def read(self, layout: str) -> dict[str, Any]:
        """Recognise the files, and describe the outcome."""
        files = sorted(self.files, key=lambda path: path.name.casefold())
        # A drop has no order, so of two files the left one is known by its name, or else by the alphabet.
        if len(files) == 2 and files[0].name.casefold() in (
            each.name.casefold() for each in right_names(files[1])
        ):
            files.reverse()
        try:
            inputs = find_inputs(files, layout, self.folder / "out")
            self.items, problems = [item.sources for item in inputs.items], list(inputs.problems.values())
        except SSRTError as error:
            self.items, problems = [], [str(error)]
        return {
            "items": list(map(_describe, self.items)),
            "problems": list(map(self.in_plain_words, problems)),
        }

    def in_plain_words(self, message: str) -> str:
        """Without the folders that the user never chose, and the options of the command."""
        message = re.sub(
            re.escape(str(self.folder)) + r"[/\\](in|out[/\\]\w+)[/\\](copy-\w+[/\\])?", "", message
        )
        for option, words in (
            (HINT, _PLAIN_HINT),
            ("give --layout", "choose its layout"),
            ("--layout mono", "the layout “Not stereo”"),
            ("lower --scale", "choose a smaller size"),
            ("write a PNG", "save it as two files"),
            ("--to ", "saving as "),
        ):
            message = message.replace(option, words)
        return message

    def remove(self) -> None:
        """Delete its files."""
        shutil.rmtree(self.folder, ignore_errors=True)


def _describe(sources: Sources) -> dict[str, Any]:
    first = sources[0]
    named = first.container not in ("plain", "video")
    return {
        "name": " + ".join(source.path.name for source in sources),
        "kind": "two files" if len(sources) == 2 else first.container if named else str(first.layout),
        "size": first.view_size,
        "video": bool(first.video),
        "stretch": [1 + (first.layout.axis == axis) for axis in (1, 0)]
        if first.layout and first.layout.half
        else [1, 1],
    }
