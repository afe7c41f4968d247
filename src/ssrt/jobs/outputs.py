"""What `-o` means, and what outputs are called."""

from pathlib import Path

from ssrt.errors import SSRTError
from ssrt.media.pictures import CONTAINER_SUFFIXES, FORMATS

# `-o` with one of these means a file too, so it must not become a folder of that name.
_UNWRITTEN = (*CONTAINER_SUFFIXES, ".heic", ".heif", ".avif", ".gif", ".mp4", ".mov", ".mkv", ".webm")


def is_picture_name(output: Path) -> bool:
    """Whether `output` names a picture to write. Anything else is a folder."""
    suffix = output.suffix.lower()
    if output.is_dir():
        return False
    if suffix in _UNWRITTEN:
        raise SSRTError(f"{output}: ssrt cannot write {suffix}; name a folder, or one of {' '.join(FORMATS)}")
    return suffix in FORMATS


def pair_paths(left: Path, right: Path, folder: Path, scale: int) -> list[Path]:
    """`STEM_xSCALE.SUFFIX` for each view: PNG for a format we only read, and `_L`, `_R` for equal names."""
    paths = [
        folder / f"{view.stem}_x{scale}{view.suffix if view.suffix.lower() in FORMATS else '.png'}"
        for view in (left, right)
    ]
    if paths[0].name.casefold() == paths[1].name.casefold():
        return [path.with_stem(path.stem + side) for path, side in zip(paths, ("_L", "_R"), strict=True)]
    return paths
