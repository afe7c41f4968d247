"""Finding the stereo pairs of a data set, laid out as it was downloaded."""

import logging
import os
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from ssrt.datasets.scenes import Scene
from ssrt.errors import SSRTError
from ssrt.media.encoding import FORMATS

log = logging.getLogger(__name__)

SUFFIXES = {*FORMATS, ".ppm"}
SINGLES_NAMED = 5

# Each table holds the names of a left and a right view.
ENDINGS = [("_L", "_R"), ("_l", "_r"), ("_left", "_right"), ("-left", "-right")]
"""Flickr1024's, and the like."""
SCENE_STEMS = [("hr0", "hr1"), ("im0", "im1"), ("im2", "im6"), ("view1", "view5")]
"""The paper's benchmarks and Middlebury's years, which have a folder for each scene."""
CAMERA_FOLDERS = [("image_2", "image_3"), ("colored_0", "colored_1"), ("image_02", "image_03")]
"""KITTI 2015, 2012 and raw."""

EXTRAS = re.compile(r"lr_x\d|ambient|obj_map|image_0?[01]|(disp|flow|viz)_(noc|occ|refl|flow)\w*")
"""Folders of those sets that hold disparity maps, or other versions of the views."""

EXPECTED = "NAME_L and NAME_R, im0 and im1, hr0 and hr1, or image_2 and image_3"


@dataclass
class Contents:
    """The pictures below a folder."""

    scenes: list[Scene] = field(default_factory=list)
    singles: list[Path] = field(default_factory=list)
    unpaired: list[str] = field(default_factory=list)
    """A line for each picture that is named like a view, but has no other view."""

    def log_skipped(self, *, singles_too: bool) -> None:
        """Name the pictures that will not be used."""
        for reason in self.unpaired:
            log.warning("skipped %s", reason)
        if singles_too and self.singles:
            names = ", ".join(map(str, self.singles[:SINGLES_NAMED]))
            more = len(self.singles) - SINGLES_NAMED
            log.warning("skipped %s%s: not views of a pair", names, f" and {more} more" if more > 0 else "")


def _pictures(folder: Path, leave_out: Callable[[Path], bool]) -> Iterator[Path]:
    for parent, children, names in os.walk(folder, followlinks=True):
        here = Path(parent)
        above = {each.resolve() for each in (here, *here.parents)}
        children[:] = sorted(
            name
            for name in children
            if not (name.startswith(".") or EXTRAS.fullmatch(name) or (here / name).resolve() in above)
            and not leave_out(here / name)
        )
        paths = (here / name for name in sorted(names) if not name.startswith("."))
        yield from (path for path in paths if path.suffix.lower() in SUFFIXES)


def _pair_of(path: Path) -> tuple[Path, tuple[Path, Path]] | None:
    """If `path` is named like a view: a name for its scene, and where both views would be."""
    for stems in SCENE_STEMS:
        if path.stem in stems:
            return path.parent, (path.with_stem(stems[0]), path.with_stem(stems[1]))
    for cameras in CAMERA_FOLDERS:
        for camera in path.parents[:2]:
            if camera.name in cameras:
                left, right = (camera.with_name(name) / path.relative_to(camera) for name in cameras)
                return camera.parent / path.stem, (left, right)
    for endings in ENDINGS:
        for ending in endings:
            if path.stem.endswith(ending):
                name = path.stem.removesuffix(ending)
                left, right = (path.with_name(name + each + path.suffix) for each in endings)
                return path.parent / name, (left, right)
    return None


def find_pictures(folder: Path, leave_out: Callable[[Path], bool] = lambda _: False) -> Contents:
    """Sort out the pictures anywhere below `folder`, but for the subfolders that `leave_out` is true of."""
    if not folder.is_dir():
        raise SSRTError(f"{folder}: no such folder")
    paths = [path.relative_to(folder) for path in _pictures(folder, leave_out)]
    named = {path: _pair_of(path) for path in paths}
    whole = {pair for pair in named.values() if pair and named.keys() >= set(pair[1])}
    # A scene's folder also holds its disparity maps, and other exposures.
    scene_folders = {left.parent for _, (left, _) in whole if left.stem in dict(SCENE_STEMS)}
    contents = Contents()
    for path, pair in named.items():
        if pair and pair in whole:
            name, (left, right) = pair
            if path == left:
                title = name.as_posix().removeprefix("hr/") if name.parts else folder.resolve().name
                contents.scenes.append(Scene(title, (folder / left, folder / right)))
        elif path.parent in scene_folders:
            continue
        elif pair:
            (other,) = set(pair[1]) - {path}
            contents.unpaired.append(f"{folder / path}: its other view, {folder / other}, is missing")
        else:
            contents.singles.append(folder / path)
    return contents


def _with_inputs(scene: Scene, scale: int) -> Scene:
    """A benchmark's `hr/SCENE` takes its inputs from `lr_xS/SCENE`, if the benchmark has that scale."""
    folder = scene.truth[0].parent
    inputs = folder.parent.parent / f"lr_x{scale}"
    if folder.parent.name != "hr" or not inputs.is_dir():
        return scene
    return replace(scene, inputs=(inputs / folder.name / "lr0.png", inputs / folder.name / "lr1.png"))


def find_scenes(folder: Path, scale: int) -> list[Scene]:
    """The pairs to score below `folder`. Pictures that belong to none are named in the log."""
    contents = find_pictures(folder)
    if not contents.scenes:
        raise SSRTError(next(iter(contents.unpaired), f"{folder}: no scenes; expected {EXPECTED}"))
    contents.log_skipped(singles_too=True)
    return [_with_inputs(scene, scale) for scene in contents.scenes]
