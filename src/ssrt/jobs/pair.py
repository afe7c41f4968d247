"""Upscaling a pair that is stored as two files."""

from pathlib import Path

from ssrt.errors import SSRTError
from ssrt.files import check_writable, write_atomically
from ssrt.jobs.outputs import is_picture_name, pair_paths
from ssrt.media.layouts import common_mode, side_by_side
from ssrt.media.pictures import check_fits, encode_picture, read_pair
from ssrt.progress import Progress, ignore
from ssrt.upscaler import Search, Upscaler


def upscale_pair(
    upscaler: Upscaler,
    sources: tuple[Path, Path],
    output: Path,
    *,
    search: Search = "auto",
    overwrite: bool = False,
    progress: Progress = ignore,
) -> list[Path]:
    """Write both views into the folder `output`, or side by side if it names a picture. Returns the files.

    Whatever can be refused is refused before the network runs.
    """
    left, right = read_pair(*sources)
    width, height = left.width * upscaler.scale, left.height * upscaler.scale
    packed = is_picture_name(output)
    if packed:
        paths = [output]
        check_fits(output, common_mode(left, right), (2 * width, height))
    else:
        paths = pair_paths(*sources, output, upscaler.scale)
        for path, view in zip(paths, (left, right), strict=True):
            check_fits(path, view.mode, (width, height))
    check_writable(paths, overwrite=overwrite)
    for path in paths:
        if path.exists() and any(path.samefile(source) for source in sources):
            raise SSRTError(f"{path}: the output would replace an input")

    views = upscaler(left, right, search, progress=progress)
    pictures = [side_by_side(*views)] if packed else views
    contents = {path: encode_picture(picture, path) for path, picture in zip(paths, pictures, strict=True)}
    check_writable(paths, overwrite=overwrite)  # Minutes may have passed.
    write_atomically(contents)
    return paths
