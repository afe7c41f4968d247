"""Finding the stereo files and pairs among the given paths."""

import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from itertools import groupby
from pathlib import Path

from ssrt.errors import SSRTError, as_user_error, error_context
from ssrt.jobs.copies import camera_copies
from ssrt.jobs.inference import infer
from ssrt.jobs.request import Request
from ssrt.media.containers import tail
from ssrt.media.forms import PICTURE_SUFFIXES
from ssrt.media.names import named_pairs, natural_order
from ssrt.media.recognition import probe
from ssrt.media.source import Source, Sources, pair_given, pair_up
from ssrt.media.video.opening import MUXERS, READ_ONLY

SUFFIXES = {*PICTURE_SUFFIXES, *MUXERS, *READ_ONLY, ".avif", ".ppm", ".pgm", ".jfif"} - {".gif"}
"""The suffixes that are looked at in a folder. A file given by name may have any."""


@dataclass(frozen=True)
class StereoInput:
    """One thing to upscale: a file, or a left and a right one."""

    files: Sources
    subfolders: tuple[Path, ...] = (Path(), Path())
    """For each file, where its output belongs within the output folder."""

    @property
    def first(self) -> Source:
        return self.files[0]


@dataclass
class Discovery:
    """Every file that was found: in an input, or with its reason in `skipped` or `problems`."""

    inputs: list[StereoInput] = field(default_factory=list)
    skipped: dict[Path, str] = field(default_factory=dict)
    problems: dict[Path, SSRTError] = field(default_factory=dict)
    protected: list[Path] = field(default_factory=list)
    """The files that no output may replace."""


def discover(paths: Sequence[Path], request: Request, output: Path, *, one_result: bool) -> Discovery:
    """Recognise every file by its headers, and pair the plain ones unless a layout is given."""
    layout = request.layout
    found = Discovery()
    subfolders = dict(_files(paths, output, found))
    sources = _probe_all(list(subfolders), layout, found.problems)
    two_files = len(paths) == 2 and not any(map(os.path.isdir, paths))
    if layout == "auto" and two_files and all(source.is_plain for source in sources.values()):
        if found.problems:
            raise next(iter(found.problems.values()))
        if one_result or not _each_holds_two_views([sources[path] for path in paths]):
            files = pair_given(sources[paths[0]], sources[paths[1]], swap=request.swap)
            return Discovery([StereoInput(files)], protected=[*paths])
    results = list(_earlier_results(sources, output, paths))
    found.protected = [*paths, *(subfolders.keys() - results)]
    for path in results:
        found.skipped[path] = "it is a result of ssrt's"
        del sources[path]
    plain = [path for path, source in sources.items() if source.is_plain and layout == "auto"]
    for left, right in _pairs(plain, paths):
        try:
            files = pair_up(sources.pop(left), sources.pop(right))
            found.inputs.append(StereoInput(files, (subfolders[left], subfolders[right])))
        except SSRTError as error:
            found.problems[left] = error
    copies = camera_copies(sources)
    if request.pair == "consecutive":
        shots = [path for path, source in sources.items() if source.is_plain and not source.by_name]
        for two in _consecutive([path for path in shots if path not in copies and not sources[path].video]):
            try:
                first, *second = map(sources.pop, two)
                if not second:
                    raise SSRTError(
                        "it is the last of an odd number of shots, and has no partner", path=two[0]
                    )
                files = pair_given(first, second[0], swap=request.swap)
                found.inputs.append(StereoInput(files, (subfolders[two[0]],) * 2))
            except SSRTError as error:
                found.problems[two[0]] = error
    for path, source in sources.items():
        if path in copies:
            found.skipped[path] = "it is the camera's 2D copy of the MPO beside it"
        else:
            found.inputs.append(StereoInput((source,), (subfolders[path],)))
    found.inputs.sort(key=lambda each: each.first.path)
    return found


def quick_digest(source: Source) -> str:
    """Tell files apart by their size and a few samples."""
    with error_context(source.path), source.path.open("rb") as file:
        return tail.sample_digest(file)


def _probe_all(paths: list[Path], layout: str, problems: dict[Path, SSRTError]) -> dict[Path, Source]:
    """Read each file's headers. If they state different layouts, `layout` is for those that state none."""

    def try_probe(path: Path, layout: str) -> Source | SSRTError:
        try:
            return probe(path, layout)
        except Exception as error:  # One file must not end a batch, even by a fault of ours.
            return as_user_error(error, path)

    found = {path: try_probe(path, "auto") for path in paths}
    if layout != "auto":
        stated = {path: each for path, each in found.items() if isinstance(each, Source)}
        kinds = {each.layout and (each.layout.kind, each.layout.right_first) for each in stated.values()}
        copies = camera_copies(stated)
        for path in paths:
            own = stated.get(path)
            given = try_probe(path, layout)
            keeps_its_own = len(kinds) > 1 and own and (own.layout or path in copies)
            if not keeps_its_own or _only_adds_half(own, given):
                found[path] = given
    problems |= {path: each for path, each in found.items() if isinstance(each, SSRTError)}
    return {path: each for path, each in found.items() if isinstance(each, Source)}


def _only_adds_half(own: Source | None, given: Source | SSRTError) -> bool:
    """Tell whether `--layout` agrees with a file, and adds only that its views are squeezed."""
    if not (own and own.layout and own.half_basis != "stated" and isinstance(given, Source)):
        return False
    return given.layout == replace(own.layout, half=True)


def _each_holds_two_views(two: list[Source]) -> bool:
    """Tell two packed files from a pair. A tag in a name is not enough: `LR` also means low resolution."""
    if any(named_pairs([source.path for source in two])) or two[0].path == two[1].path:
        return False
    if all(source.by_name for source in two) and two[0].size != two[1].size:
        return True
    with suppress(SSRTError):
        return all(infer((replace(source, layout=None),))[0].layout for source in two)
    return False


def _earlier_results(sources: dict[Path, Source], output: Path, given: Sequence[Path]) -> Iterator[Path]:
    """Find ssrt's own outputs among the inputs: those beside their original, or inside the output folder."""
    listed = {path: each.record.facts.get("inputs") for path, each in sources.items() if each.record}
    originals = {
        path: str(digests[0]) for path, digests in listed.items() if isinstance(digests, list) and digests
    }
    present = set[str]()
    for source in sources.values() if originals else ():
        with suppress(SSRTError):
            present.add(quick_digest(source))
    for path, original in originals.items():
        is_in_output = Path(os.path.realpath(path)).is_relative_to(os.path.realpath(output))
        if original in present or (path not in given and is_in_output):
            yield path


def _files(paths: Sequence[Path], output: Path, discovery: Discovery) -> Iterator[tuple[Path, Path]]:
    """Yield each file once, with the subfolder for its output.

    Several inputs' folders each keep their name.
    """
    seen: dict[str, Path] = {}

    def is_new(path: Path) -> bool:
        if (first := seen.setdefault(os.path.realpath(path), path)) != path:
            discovery.skipped[path] = f"it is the same as {first}"
        return first is path

    def unreadable(error: OSError) -> None:
        discovery.problems[Path(error.filename)] = SSRTError(str(error.strerror), path=error.filename)

    def walk(top: Path) -> Iterator[tuple[Path, Path]]:
        own = Path(Path(os.path.realpath(top)).name if len(paths) > 1 else "")
        excluded = os.path.realpath(output)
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
                    discovery.skipped[file] = "its suffix is not that of a photo or a video"

    for path in paths:
        is_folder = os.path.isdir(path)
        if is_folder:
            seen.setdefault(os.path.realpath(path), path)
        if not (found := list(walk(path)) if is_folder else [(path, Path())]):
            discovery.problems.setdefault(
                path, SSRTError("the folder holds no pictures or videos", path=path)
            )
        # Two plain files are a pair even if they are one file.
        yield from (
            each for each in found if (len(paths) == 2 and each[0] == paths[1] != paths[0]) or is_new(each[0])
        )


def _consecutive(shots: list[Path]) -> Iterator[list[Path]]:
    """Yield each folder's pictures two by two, in the order of their names."""
    for _, group in groupby(
        sorted(shots, key=lambda path: (path.parent, natural_order(path.name))), lambda path: path.parent
    ):
        own = list(group)
        yield from (own[first : first + 2] for first in range(0, len(own), 2))


def _pairs(plain: list[Path], given: Sequence[Path]) -> Iterator[tuple[Path, Path]]:
    """Pair files by their names or, if just two folders were given, by their places in those."""
    yield from (named := list(named_pairs(plain)))
    taken = {path for pair in named for path in pair}
    if len(given) != 2 or given[0].absolute() == given[1].absolute():
        return
    for spelling in (str, str.casefold):
        free = {spelling(str(path)): path for path in plain if path not in taken}
        for path in (path for path in plain if path not in taken and path.is_relative_to(given[0])):
            if (other := free.pop(spelling(str(given[1] / path.relative_to(given[0]))), path)) != path:
                taken.update((path, other))
                yield path, other
