"""From the paths that were given to the stereo files and pairs that they hold."""

import logging
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple

from ssrt.errors import SSRTError
from ssrt.media.forms import PICTURE_SUFFIXES
from ssrt.media.names import right_names
from ssrt.media.recognition import probe
from ssrt.media.source import Source, Sources, pair_up
from ssrt.media.video.probe import MUXERS

log = logging.getLogger(__name__)

SUFFIXES = {*PICTURE_SUFFIXES, *MUXERS, ".avif", ".ppm", ".pgm", ".jfif", ".avi"} - {".gif"}
"""Of the files in a folder that are looked at. A file given by name may have any."""


class Item(NamedTuple):
    """One thing to upscale, and for each of its files the subfolder that its output belongs in."""

    sources: Sources
    folders: tuple[Path, ...]


@dataclass
class Inputs:
    """`problems` has why each of the other files cannot be upscaled."""

    items: list[Item] = field(default_factory=list)
    problems: dict[Path, str] = field(default_factory=dict)


def find_inputs(paths: Sequence[Path], layout: str, output: Path) -> Inputs:
    """Recognise every file, and pair the plain ones unless there is a `layout`."""
    inputs, folders, sources = Inputs(), dict[Path, Path](), dict[Path, Source]()
    for path, folder in _files(paths, output, inputs.problems):
        folders[path] = folder
        try:
            sources[path] = probe(path, layout)
        except SSRTError as error:
            inputs.problems[path] = str(error)

    def add(*members: Path) -> None:
        try:
            found = pair_up(*map(sources.pop, members)) if len(members) == 2 else (sources.pop(members[0]),)
            found[0].require_layout()
            inputs.items.append(Item(found, tuple(folders[member] for member in members)))
        except SSRTError as error:
            inputs.problems[members[0]] = str(error)

    two_files = len(paths) == 2 and not any(path.is_dir() for path in paths)
    if layout == "auto" and two_files and all(source.is_plain for source in sources.values()):
        if inputs.problems:
            raise SSRTError(next(iter(inputs.problems.values())))
        if all(source.by_name for source in sources.values()):
            log.warning(
                "two plain files are one pair, whatever their names; if each holds both views, give --layout"
            )
        return Inputs([Item(pair_up(sources[paths[0]], sources[paths[1]]), (Path(), Path()))])
    if layout == "auto":
        for left, right in _pairs([path for path, source in sources.items() if source.is_plain], paths):
            add(left, right)
    stereo_stems = {path.with_suffix("") for path, source in sources.items() if source.container == "mpo"}
    for path, source in list(sources.items()):
        if source.layout is None and path.with_suffix("") in stereo_stems:
            log.info("skipped %s: it is the camera's 2D copy of the MPO beside it", path)
        else:
            add(path)
    inputs.items.sort(key=lambda item: item.sources[0].path)
    return inputs


def _files(paths: Sequence[Path], output: Path, problems: dict[Path, str]) -> Iterator[tuple[Path, Path]]:
    """Each file once, with the subfolder for its output. Several inputs' folders each keep their name."""
    seen = set()

    def unreadable(error: OSError) -> None:
        problems[Path(error.filename)] = f"{error.filename}: {error.strerror}"

    def walk(top: Path) -> Iterator[tuple[Path, Path]]:
        own = Path(top.resolve().name if len(paths) > 1 else "")
        for name, folders, files in os.walk(top, onerror=unreadable):
            here = Path(name)
            folders[:] = sorted(
                each for each in folders if each[0] != "." and (here / each).resolve() != output.resolve()
            )
            for file in map(here.joinpath, sorted(files)):
                if file.name[0] != "." and file.suffix.lower() in SUFFIXES:
                    yield file, own / here.relative_to(top)

    for path in paths:
        found = list(walk(path)) if path.is_dir() else [(path, Path())]
        if not found:
            problems.setdefault(path, f"{path}: the folder holds no pictures or videos")
        for file, folder in found:
            # Two plain files are a pair even if they are one file.
            if (key := os.path.realpath(file)) not in seen or (
                len(paths) == 2 and file == paths[1] != paths[0]
            ):
                seen.add(key)
                yield file, folder


def _pairs(plain: list[Path], given: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
    """By their names or, if just two folders were given, by their places in those."""

    def key(path: Path) -> str:
        return str(path.absolute()).casefold()

    free = {key(path): path for path in plain}

    def take(left: Path, rights: Iterator[Path]) -> Iterator[tuple[Path, Path]]:
        if free.get(key(left)) == left and (
            right := next((each for each in map(key, rights) if each in free), None)
        ):
            yield free.pop(key(left)), free.pop(right)

    for path in plain:
        yield from take(path, right_names(path.absolute()))
    if len(given) == 2 and key(given[0]) != key(given[1]):
        for path in plain:
            if path.is_relative_to(given[0]):
                yield from take(path, iter([given[1] / path.relative_to(given[0])]))
