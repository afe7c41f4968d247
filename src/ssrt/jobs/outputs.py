"""What `-o` means, and what outputs are called."""

import os
import unicodedata
import zlib
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from ssrt.jobs.inputs import Item
from ssrt.jobs.records import quick_digest
from ssrt.jobs.tasks import Task
from ssrt.media.forms import PICTURE_SUFFIXES, file_paths, read_layout
from ssrt.media.layouts import SBS
from ssrt.media.names import TAGS, retag, says_spherical, split_name, untagged, without_eye
from ssrt.media.video.opening import MUXERS

# With these it is a file too, which is then refused: it must not become a folder of that name.
_UNWRITTEN = (".avif", ".avi", ".jxl")

_MARKS: list[Callable[[Path], str]] = [
    lambda path: "",
    lambda path: f"_{path.suffix[1:]}",
    lambda path: f"_{path.absolute().parent.name}",
    lambda path: f"_{zlib.crc32(os.fsencode(path.absolute())):08x}",
]
"""Each makes a longer name than the last, for inputs of one run that would share one."""

Paths = tuple[Path, ...]


def names_a_file(output: Path) -> bool:
    """Anything that has no picture's or video's suffix is a folder."""
    return output.suffix.lower() in (*PICTURE_SUFFIXES, *MUXERS, *_UNWRITTEN) and not os.path.isdir(output)


def name_key(path: Path) -> str:
    """Return a text that is equal for names which some file system takes as one."""
    return unicodedata.normalize("NFC", os.path.join(os.path.realpath(path.parent), path.name)).casefold()  # noqa: PTH118


def first_choices(planned: Sequence[tuple[Item, Task]], output: Path) -> list[Paths]:
    """Name the tasks of one run.

    All that would share a name get a longer one, whichever of them comes first.
    """
    levels, names = [0] * len(planned), [paths_for(item, task, output) for item, task in planned]
    for _ in range(2 * len(_MARKS)):
        keys = [[*map(name_key, paths)] for paths in names]
        uses = Counter(key for each in keys for key in each)
        # A file that may turn out not to be stereo takes no name from one that is.
        sure_uses = Counter(
            key for each, (_, task) in zip(keys, planned, strict=True) for key in each if task.is_settled
        )
        shared = [
            i
            for i, (_, task) in enumerate(planned)
            if any((sure_uses if task.is_settled else uses)[key] > 1 for key in keys[i])
        ]
        if not shared:
            break
        for index in shared:
            (item, task), levels[index] = planned[index], min(levels[index] + 1, len(_MARKS) - 1)
            names[index] = paths_for(item, task, output, _MARKS[levels[index]](item.sources[0].path))
    return names


def later_choices(item: Item, task: Task, output: Path) -> Iterator[Paths]:
    """Yield names for a task whose first choice holds another input's result, or is an input."""
    first = item.sources[0]
    yield paths_for(item, task, output, _MARKS[2](first.path))
    digest = quick_digest(first)[:8]
    yield paths_for(item, task, output, f"_{digest}")
    for number in range(2, 10):
        yield paths_for(item, task, output, f"_{digest}_{number}")


def _ending(task: Task) -> str:
    size, screen, layout = task.request.size, task.request.screen, task.form.layout
    ending = "_{}x{}".format(*size) if size else f"_x{task.request.scale:g}" * ("scale" in task.settings)
    if screen:
        ending += f"_{screen}" + (
            f"_3D_{'Full_SBS' if layout == SBS else TAGS[layout]}" if layout in TAGS else ""
        )
    return ending


def paths_for(item: Item, task: Task, output: Path, mark: str = "") -> Paths:
    """Name a task's outputs in a folder."""
    stems, form, ending = (
        [split_name(source.path)[0] for source in item.sources],
        task.form,
        mark + _ending(task),
    )
    if form.kind == "pair" and len(stems) == 2:
        places = zip(item.sources, item.folders, stems, strict=True)
        paths = tuple(output / folder / f"{stem}{ending}{source.suffix}" for source, folder, stem in places)
        is_shared = name_key(paths[0]) == name_key(paths[1])
        return tuple(file_paths(path, form)[eye] for eye, path in enumerate(paths)) if is_shared else paths
    stem, was = without_eye(stems[0]) if len(stems) == 2 else stems[0], read_layout(task.assumed_sources)
    if task.preset and not says_spherical(stem):
        stem = untagged(stem)
    elif was.packed and replace(was, aligned=False) != replace(form.layout, aligned=False):
        stem = retag(stem, form.layout)  # Players would believe the old tag.
    return tuple(file_paths(output / os.path.commonpath(item.folders) / f"{stem}{ending}{form.suffix}", form))
