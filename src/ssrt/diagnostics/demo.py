"""The demo: shrink the bundled pair, enlarge it again, and show that beside bicubic and the original."""

from itertools import count
from pathlib import Path

from PIL import Image

from ssrt.choices import BICUBIC, Search
from ssrt.datasets.scenes import Scene, as_image
from ssrt.errors import SSRTError
from ssrt.evaluation.scoring import score
from ssrt.files import check_writable
from ssrt.jobs.names import names_a_file
from ssrt.media.encoding import FORMATS
from ssrt.media.example import CREDIT, VIEWS
from ssrt.media.sheet import write_sheet
from ssrt.progress import Progress, ignore
from ssrt.upscaler.upscaler import Upscaler, load

EXAMPLE = Scene("motorcycle", VIEWS)


def run_demo(
    upscaler: Upscaler,
    output: Path | None,
    *,
    search: Search = "auto",
    overwrite: bool = False,
    progress: Progress = ignore,
) -> Path:
    """Write the before/after picture to `output`, or to a free name in the current folder."""
    path = _demo_path(output, upscaler.scale, overwrite)
    check_writable([path], overwrite=overwrite)
    inputs, truth = EXAMPLE.load(upscaler.scale)
    columns = {
        f"Before: bicubic x{upscaler.scale}": load(BICUBIC, scale=upscaler.scale)(inputs[0], inputs[1]),
        f"After: ssrt x{upscaler.scale}": upscaler(inputs[0], inputs[1], search, progress=progress),
        "Original": (truth[0], truth[1]),
    }
    rows: list[list[tuple[str, Image.Image]]] = [[], [], []]
    for title, views in columns.items():
        for row, side, view, original in zip(rows[:2], ("left", "right"), views, truth, strict=True):
            quality = "" if title == "Original" else f", {score(view, original).psnr:.2f} dB"
            row.append((f"{title} ({side} view{quality})", as_image(view)))
        rows[2].append(("Left view, magnified twice", _magnify_middle(rows[0][-1][1])))
    write_sheet(path, rows, CREDIT, overwrite=overwrite)
    return path


def _magnify_middle(picture: Image.Image) -> Image.Image:
    width, height = picture.size
    middle = (width // 4, height // 4, width * 3 // 4, height * 3 // 4)
    return picture.resize(picture.size, Image.Resampling.NEAREST, middle)


def _demo_path(output: Path | None, scale: int, overwrite: bool) -> Path:
    if output is not None:
        path = output if names_a_file(output) else output / f"demo_x{scale}.png"
        if path.suffix.lower() not in FORMATS:
            raise SSRTError(f"{path}: the demo cannot write {path.suffix}; take one of {' '.join(FORMATS)}")
        return path
    names = (Path(f"ssrt-demo-{number}.png" if number > 1 else "ssrt-demo.png") for number in count(1))
    return next(name for name in names if overwrite or not name.exists())
