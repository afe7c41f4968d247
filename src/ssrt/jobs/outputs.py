"""What `-o` means, and what outputs are called."""

import os
import unicodedata
import zlib
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from ssrt.errors import SSRTError, naming
from ssrt.jobs.inputs import Inputs, Item
from ssrt.media.forms import PICTURE_SUFFIXES, Form, choose_form, file_paths, read_layout
from ssrt.media.names import retag, split_name, without_eye
from ssrt.media.source import Sources
from ssrt.media.video.probe import MUXERS

# With these it is a file too, which is then refused: it must not become a folder of that name.
_UNWRITTEN = (".avif", ".avi", ".jxl")


class Task(NamedTuple):
    """From one or two files to one or two others."""

    sources: Sources
    form: Form
    paths: list[Path]


def names_a_file(output: Path) -> bool:
    """Anything that has no picture's or video's suffix is a folder."""
    return output.suffix.lower() in (*PICTURE_SUFFIXES, *MUXERS, *_UNWRITTEN) and not output.is_dir()


def plan_tasks(inputs: Inputs, output: Path, to: str, scale: int) -> list[Task]:
    """A task for each item, no two of which write one file. Items that have none join `inputs.problems`."""
    if names_a_file(output):
        if (count := len(inputs.items) + len(inputs.problems)) > 1:
            raise SSRTError(f"{output}: one file cannot hold {count} results; name a folder")
        with naming(output):
            forms = [choose_form(item.sources, to, split_name(output)[1]) for item in inputs.items]
        return [
            Task(item.sources, form, file_paths(output, form))
            for item, form in zip(inputs.items, forms, strict=True)
        ]
    planned = []
    for item in inputs.items:
        try:
            with naming(item.sources[0].path):
                planned.append((item, choose_form(item.sources, to)))
        except SSRTError as error:
            inputs.problems[item.sources[0].path] = str(error)
    tasks = _name_apart(planned, output, scale)
    # Where the output folder is among the inputs, what an earlier run wrote there is no input.
    written = {_key(path) for task in tasks for path in task.paths}
    for path in [path for path in inputs.problems if _key(path) in written]:
        del inputs.problems[path]
    return [task for task in tasks if not any(_key(source.path) in written for source in task.sources)]


def _key(path: Path) -> str:
    """Equal for names that some file system takes as one."""
    return unicodedata.normalize("NFC", os.path.realpath(path)).casefold()


def _name_apart(planned: list[tuple[Item, Form]], output: Path, scale: int) -> list[Task]:
    """All that would share a name get a longer one, or a later run might skip the wrong file as done."""
    marks: list[Callable[[Path], str]] = [
        lambda path: "",
        lambda path: f"_{path.suffix[1:]}",
        lambda path: f"_{path.absolute().parent.name}",
        lambda path: f"_{zlib.crc32(os.fsencode(path.absolute())):08x}",
    ]
    levels = [0] * len(planned)
    for _ in range(2 * len(marks)):
        tasks = [
            Task(
                item.sources,
                form,
                _paths(item, form, output, f"{marks[level](item.sources[0].path)}_x{scale}"),
            )
            for (item, form), level in zip(planned, levels, strict=True)
        ]
        uses = Counter(_key(path) for task in tasks for path in task.paths)
        if not (
            shared := [i for i, task in enumerate(tasks) if any(uses[_key(path)] > 1 for path in task.paths)]
        ):
            return tasks
        for index in shared:
            levels[index] = min(levels[index] + 1, len(marks) - 1)
    raise SSRTError(f"{tasks[shared[0]].paths[0]}: several inputs would be written there")


def _paths(item: Item, form: Form, output: Path, ending: str) -> list[Path]:
    stems = [split_name(source.path)[0] for source in item.sources]
    if form.kind == "pair" and len(stems) == 2:
        paths = [
            output / folder / f"{stem}{ending}{source.suffix}"
            for source, folder, stem in zip(item.sources, item.folders, stems, strict=True)
        ]
        return (
            paths
            if _key(paths[0]) != _key(paths[1])
            else [file_paths(path, form)[i] for i, path in enumerate(paths)]
        )
    stem = without_eye(stems[0]) if len(stems) == 2 else stems[0]
    if (was := read_layout(item.sources)).packed and replace(was, aligned=False) != replace(
        form.layout, aligned=False
    ):
        stem = retag(stem, form.layout)  # Players would believe the old tag.
    return file_paths(output / os.path.commonpath(item.folders) / f"{stem}{ending}{form.suffix}", form)
