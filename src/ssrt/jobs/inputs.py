"""From the paths that were given to the stereo files and pairs that they hold."""

import os
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from ssrt.errors import SSRTError, reason_of
from ssrt.jobs.looking import recognised
from ssrt.jobs.records import quick_digest, resembles
from ssrt.media.forms import PICTURE_SUFFIXES
from ssrt.media.layouts import CROSS, MONO, OVER_UNDER, SBS
from ssrt.media.names import named_pairs, split_name, without_eye
from ssrt.media.recognition import probe
from ssrt.media.source import Source, Sources, pair_up
from ssrt.media.video.opening import MUXERS, READ_ONLY

SUFFIXES = {*PICTURE_SUFFIXES, *MUXERS, *READ_ONLY, ".avif", ".ppm", ".pgm", ".jfif"} - {".gif"}
"""The files in a folder that are looked at have these. A file given by name may have any."""


class Item(NamedTuple):
    """It is one thing to upscale, and for each of its files the subfolder that its output belongs in."""

    sources: Sources
    folders: tuple[Path, ...]


@dataclass
class Inputs:
    """Every file that was found is in an item, or has its reason in `skipped` or `problems`."""

    items: list[Item] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)
    problems: dict[Path, SSRTError] = field(default_factory=dict)
    protected: list[Path] = field(default_factory=list)
    """No output may replace these."""


def find_inputs(paths: Sequence[Path], layout: str, output: Path, *, one_result: bool = False) -> Inputs:
    """Recognise every file by its headers, and pair the plain ones unless there is a `layout`."""
    inputs = Inputs()
    folders = dict(_files(paths, output, inputs))
    sources = _probe_all(list(folders), layout, inputs.problems)
    two_files = len(paths) == 2 and not any(map(os.path.isdir, paths))
    if layout == "auto" and two_files and all(source.is_plain for source in sources.values()):
        if inputs.problems:
            raise next(iter(inputs.problems.values()))
        if one_result or not _each_holds_two_views([sources[path] for path in paths]):
            return Inputs(
                [Item(pair_up(sources[paths[0]], sources[paths[1]]), (Path(), Path()))], protected=[*paths]
            )
    results = dict(_earlier_results(sources, output, paths))
    inputs.protected = [path for path in folders if path in paths or not results.get(path)]
    for path in results:
        inputs.skipped[path] = "it is a result of ssrt's"
        del sources[path]

    def add(*members: Path) -> None:
        try:
            found = pair_up(*map(sources.pop, members)) if len(members) == 2 else (sources.pop(members[0]),)
            inputs.items.append(Item(found, tuple(folders[member] for member in members)))
        except SSRTError as error:
            inputs.problems[members[0]] = error

    if layout == "auto":
        for left, right in _pairs([path for path, source in sources.items() if source.is_plain], paths):
            add(left, right)
    stereo_stems = {path.with_suffix("") for path, source in sources.items() if source.container == "mpo"}
    for path, source in list(sources.items()):
        if source.format == "JPEG" and source.layout is None and path.with_suffix("") in stereo_stems:
            inputs.skipped[path] = "it is the camera's 2D copy of the MPO beside it"
        else:
            add(path)
    inputs.items.sort(key=lambda item: item.sources[0].path)
    return inputs


def _probe_all(paths: list[Path], layout: str, problems: dict[Path, SSRTError]) -> dict[Path, Source]:
    """Where the files differ in what they say, `layout` is for those that say nothing."""

    def tried(path: Path, layout: str) -> Source | SSRTError:
        try:
            return probe(path, layout)
        except Exception as error:  # One file must not end a batch, even by a fault of ours.
            return reason_of(error, path)

    found = {path: tried(path, "auto") for path in paths}
    if layout != "auto":
        stated = {path: each for path, each in found.items() if isinstance(each, Source)}
        is_mixed = (
            len({each.layout and replace(each.layout, half=False, aligned=False) for each in stated.values()})
            > 1
        )
        cameras = {path.with_suffix("") for path, each in stated.items() if each.container == "mpo"}
        for path in paths:
            own, given = stated.get(path), tried(path, layout)
            says_its_own = own and (own.layout or (own.format == "JPEG" and path.with_suffix("") in cameras))
            only_adds_half = (
                own
                and own.layout
                and own.half_is_guessed
                and isinstance(given, Source)
                and given.layout == replace(own.layout, half=True)
            )
            if not (is_mixed and says_its_own) or only_adds_half:
                found[path] = given
    problems |= {path: each for path, each in found.items() if isinstance(each, SSRTError)}
    return {path: each for path, each in found.items() if isinstance(each, Source)}


def _each_holds_two_views(two: list[Source]) -> bool:
    """A tag in a name is not enough: `LR` also means low resolution."""
    if any(named_pairs([source.path for source in two])) or two[0].path == two[1].path:
        return False
    if all(source.by_name for source in two) and two[0].size != two[1].size:
        return True
    with suppress(SSRTError):
        return all(recognised(replace(source, layout=None)).layout for source in two)
    return False


def _earlier_results(
    sources: dict[Path, Source], output: Path, given: Sequence[Path]
) -> Iterator[tuple[Path, bool]]:
    """Find what ssrt wrote among its inputs, and whether a record proves that."""
    listed = {path: each.record.facts.get("inputs") for path, each in sources.items() if each.record}
    folder = Path(os.path.realpath(output))

    def is_in_output(path: Path) -> bool:
        return Path(os.path.realpath(path)).is_relative_to(folder)

    recorded = {path: each[0] for path, each in listed.items() if isinstance(each, list) and each}
    present = set[str]()
    for source in sources.values() if recorded else ():
        with suppress(SSRTError):
            present.add(quick_digest(source))
    by_stem = {
        (path.parent, stem): each
        for path, each in sources.items()
        for stem in (split_name(path)[0], without_eye(split_name(path)[0]))
    }
    for path in sources:
        if path in recorded:
            if str(recorded[path]) in present or (path not in given and is_in_output(path)):
                yield path, True
        elif (named := re.fullmatch(r"(.+)_x[234](?:_([LR]))?", split_name(path)[0])) and is_in_output(path):
            original = by_stem.get((path.parent, named[1]))
            if original and resembles((original,), named[2] == "R", path, (MONO, SBS, CROSS, OVER_UNDER)):
                yield path, False


def _files(paths: Sequence[Path], output: Path, inputs: Inputs) -> Iterator[tuple[Path, Path]]:
    """Yield each file once, with the subfolder for its output.

    Several inputs' folders each keep their name.
    """
    seen: dict[str, Path] = {}

    def is_new(path: Path) -> bool:
        if (first := seen.setdefault(os.path.realpath(path), path)) != path:
            inputs.skipped[path] = f"it is the same as {first}"
        return first is path

    def unreadable(error: OSError) -> None:
        inputs.problems[Path(error.filename)] = SSRTError(f"{error.filename}: {error.strerror}")

    def walk(top: Path) -> Iterator[tuple[Path, Path]]:
        own, excluded = (
            Path(Path(os.path.realpath(top)).name if len(paths) > 1 else ""),
            os.path.realpath(output),
        )
        for name, folders, files in os.walk(top, onerror=unreadable, followlinks=True):
            here = Path(name)
            # Real folders come first, so that a link to one of them is what is left out.
            inside = sorted(
                (here / each for each in folders if each[0] != "."),
                key=lambda each: (os.path.islink(each), each),
            )
            folders[:] = [each.name for each in inside if os.path.realpath(each) != excluded and is_new(each)]
            for file in (here / each for each in sorted(files) if each[0] != "."):
                if file.suffix.lower() in SUFFIXES:
                    yield file, own / here.relative_to(top)
                else:
                    inputs.skipped[file] = "its suffix is not that of a photo or a video"

    for path in paths:
        is_folder = os.path.isdir(path)
        if is_folder:
            seen.setdefault(os.path.realpath(path), path)
        if not (found := list(walk(path)) if is_folder else [(path, Path())]):
            inputs.problems.setdefault(path, SSRTError(f"{path}: the folder holds no pictures or videos"))
        # Two plain files are a pair even if they are one file.
        yield from (
            each for each in found if (len(paths) == 2 and each[0] == paths[1] != paths[0]) or is_new(each[0])
        )


def _pairs(plain: list[Path], given: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
    """Pair files by their names or, if just two folders were given, by their places in those."""
    yield from (named := list(named_pairs(plain)))
    taken = {path for pair in named for path in pair}
    free = {str(path).casefold(): path for path in plain if path not in taken}
    if len(given) == 2 and given[0].absolute() != given[1].absolute():
        for path in (path for path in plain if path not in taken and path.is_relative_to(given[0])):
            if (other := free.pop(str(given[1] / path.relative_to(given[0])).casefold(), path)) != path:
                yield path, other
