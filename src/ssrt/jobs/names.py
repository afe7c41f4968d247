"""What `-o` means, and what outputs are called."""

import os
import unicodedata
import zlib
from bisect import bisect_left
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from itertools import chain, islice, takewhile
from pathlib import Path

from ssrt.files import NameTaken, publish
from ssrt.jobs.discovery import StereoInput, quick_digest
from ssrt.jobs.job import PlanEntry, choose_format
from ssrt.jobs.records import State, examine
from ssrt.jobs.request import Request
from ssrt.media.forms import PICTURE_SUFFIXES, OutputFormat, file_paths
from ssrt.media.layouts import SBS, SEPARATE
from ssrt.media.names import TAGS, retag, says_spherical, split_name, untagged, without_degrees, without_eye
from ssrt.media.video.opening import MUXERS

_UNWRITTEN_SUFFIXES = (".avif", ".avi", ".jxl")
"""An output with one of these is a file that ssrt refuses, and must not become a folder of that name."""

_MARKS: list[Callable[[Path], str]] = [
    lambda path: "",
    lambda path: f"_{path.suffix[1:]}",
    lambda path: f"_{path.absolute().parent.name}",
    lambda path: f"_{zlib.crc32(os.fsencode(path.absolute())):08x}",
]
"""Ever more distinctive additions to a name, for inputs of one run that would share an output."""

Paths = tuple[Path, ...]


def names_a_file(output: Path) -> bool:
    """Tell whether `-o` is a file. A path without a picture's or a video's suffix is a folder."""
    suffixes = (*PICTURE_SUFFIXES, *MUXERS, *_UNWRITTEN_SUFFIXES)
    return output.suffix.lower() in suffixes and not os.path.isdir(output)


def name_key(path: Path) -> str:
    """Return a text that is equal for names which some file system takes as one."""
    return unicodedata.normalize("NFC", str(Path(os.path.realpath(path.parent), path.name))).casefold()


def format_for_naming(stereo_input: StereoInput, request: Request, suffix: str | None) -> OutputFormat:
    """Choose the output's format without decoding. Every layout that pixels can show gives the same names."""
    files = tuple(replace(file, layout=file.layout or SBS) for file in stereo_input.files)
    return choose_format(files, request, suffix)


def _ending(entry: PlanEntry, output_format: OutputFormat) -> str:
    size = entry.request.size
    screen = entry.request.screen
    ending = ""
    if size:
        ending = f"_{size[0]}x{size[1]}"
    elif entry.request.scale or not screen:
        ending = f"_x{entry.scale:g}"
    if screen:
        ending += f"_{screen}"
    panorama = entry.input.first.panorama
    if screen and panorama and panorama.degrees:
        ending += {180: "_180x180", 360: "_360"}[panorama.degrees]
    if screen and output_format.layout in TAGS:
        ending += "_3D_" + ("Full_SBS" if output_format.layout == SBS else TAGS[output_format.layout])
    return ending


def output_paths(entry: PlanEntry, mark: str = "") -> Paths:
    """Name an entry's outputs, with `mark` after the input's stem."""
    output_format = format_for_naming(entry.input, entry.request, entry.suffix)
    if entry.suffix:
        return tuple(file_paths(entry.destination, output_format))
    files = entry.input.files
    subfolders = entry.input.subfolders
    stems = [split_name(file.path)[0] for file in files]
    ending = mark + _ending(entry, output_format)
    if output_format.kind == "pair" and len(files) == 2:
        left, right = (
            entry.destination / subfolder / f"{stem}{ending}{file.suffix}"
            for file, subfolder, stem in zip(files, subfolders, stems, strict=True)
        )
        if name_key(left) == name_key(right):
            return file_paths(left, output_format)[0], file_paths(right, output_format)[1]
        return left, right
    stem = without_eye(stems[0]) if len(files) == 2 else stems[0]
    layout = SEPARATE if len(files) == 2 else files[0].layout or SBS
    if entry.request.screen and files[0].panorama and files[0].panorama.degrees:
        stem = untagged(without_degrees(stem))
    elif entry.request.screen and not says_spherical(stem):
        stem = untagged(stem)
    elif layout.packed and replace(layout, aligned=False) != replace(output_format.layout, aligned=False):
        stem = retag(stem, output_format.layout)  # Players would believe the old tag.
    folder = entry.destination / os.path.commonpath(subfolders)
    return tuple(file_paths(folder / f"{stem}{ending}{output_format.suffix}", output_format))


def unique_names(entries: Sequence[PlanEntry]) -> list[PlanEntry]:
    """Lengthen the names of all entries that share one, so that none depends on the inputs' order."""
    entries = list(entries)
    levels = [0] * len(entries)
    for _ in range(2 * len(_MARKS)):
        keys = [[name_key(path) for path in entry.paths] for entry in entries]
        uses = Counter(chain(*keys))
        # A file that may turn out not to be stereo takes no name from one that is.
        certain = [entry.input.first.layout is not None for entry in entries]
        certain_uses = Counter(
            chain(*(own for own, is_certain in zip(keys, certain, strict=True) if is_certain))
        )
        clashing = [
            index
            for index, own in enumerate(keys)
            if any((certain_uses if certain[index] else uses)[key] > 1 for key in own)
        ]
        if not clashing:
            break
        for index in clashing:
            levels[index] = min(levels[index] + 1, len(_MARKS) - 1)
            mark = _MARKS[levels[index]](entries[index].input.first.path)
            entries[index] = replace(entries[index], paths=output_paths(entries[index], mark))
    return entries


def longer_names(entry: PlanEntry) -> Iterator[Paths]:
    """Yield names for an entry whose usual one holds another file. A file that the user named has none."""
    if entry.suffix:
        return
    yield output_paths(entry, _MARKS[2](entry.input.first.path))
    digest = quick_digest(entry.input.first)[:8]
    yield output_paths(entry, f"_{digest}")
    for number in range(2, 10):
        yield output_paths(entry, f"_{digest}_{number}")


def marked_names(entry: PlanEntry, present: Sequence[str]) -> Iterator[Paths]:
    """Yield the entry's names with any mark that one of the sorted names in its output folder has."""
    start, end = output_paths(entry, "_\0")[0].name.split("\0")
    for name in takewhile(
        lambda name: name.startswith(start), islice(present, bisect_left(present, start), None)
    ):
        if name.endswith(end) and len(name) > len(start + end):
            yield output_paths(entry, name[len(start) - 1 : -len(end)])


def publish_outputs(entry: PlanEntry, drafts: Sequence[Path]) -> Sequence[Path]:
    """Give the drafts of an entry's missing files their names, or longer ones if another run took those."""
    refusals = []
    eyes = [entry.paths.index(path) for path in entry.missing]
    for paths in chain([entry.missing], () if entry.existing else longer_names(entry)):
        try:
            return publish(drafts, paths, overwrite=entry.request.overwrite)
        except NameTaken as refusal:
            if all(examine(entry, *each).state == State.DONE for each in zip(paths, eyes, strict=True)):
                return paths  # The other run wrote this very result.
            refusals.append(refusal)
    raise refusals[0]
