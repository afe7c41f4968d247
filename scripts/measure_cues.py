#!/usr/bin/env python3
"""How often `ssrt.cues` is right, undecided or wrong, on folders of stereo pairs whose order is known."""

import io
import time
from collections import Counter, defaultdict
from collections.abc import Iterator
from itertools import product
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

import numpy as np
import typer
from PIL import Image, ImageOps

import ssrt
from ssrt.jobs.inference import infer
from ssrt.media.layouts import EVERY_LAYOUT, Layout, Pixels
from ssrt.media.names import named_pairs
from ssrt.media.recognition import probe

SHAPES = (16 / 9, 4 / 3, 1, 3 / 4)


def pairs(paths: list[Path]) -> Iterator[ssrt.Stereo]:
    """Read stereo photos, and the named pairs in folders."""
    for path in paths:
        for files in named_pairs(sorted(path.rglob("*.*"))) if path.is_dir() else [(path,)]:
            stereo = ssrt.read(*files)
            assert isinstance(stereo, ssrt.Stereo)
            yield stereo


def packed(views: list[Pixels], shape: float, layout: Layout) -> bytes:
    """Crop the views to a shape, shrink them to at most 1080 rows, and pack them into a JPEG."""
    height = int(min(len(views[0]), views[0].shape[1] / shape, 1080))
    cropped = [
        ImageOps.fit(Image.fromarray(view).convert("RGB"), (int(height * shape), height)) for view in views
    ]
    frame = Image.fromarray(layout.join(*map(np.asarray, cropped)))
    frame = frame.resize((frame.width // layout.stretch[0], frame.height // layout.stretch[1]))
    frame.save(file := io.BytesIO(), "JPEG", quality=90)
    return file.getvalue()


def main(paths: list[Path]) -> None:
    counts = defaultdict[str, Counter[str]](Counter)
    seconds = []
    with TemporaryDirectory() as folder:
        path = Path(folder, "plain.jpg")
        for number, stereo in enumerate(pairs(paths)):
            cases = [(shape, False, step) for shape, step in product(SHAPES, (1, -1))]
            for case, (shape, half, step) in enumerate([*cases, (16 / 9, True, 1), (4 / 3, True, 1)]):
                kind = "over-under" if (number + case) % 4 == 0 else "sbs"
                layout = EVERY_LAYOUT[str(Layout(kind, (number + case // 2) % 2 == 0, half))]  # type: ignore[arg-type]
                path.write_bytes(packed([view[::step] for view in stereo], shape, layout))
                start = time.perf_counter()
                (found,) = infer((probe(path),), order=True)
                seconds.append(time.perf_counter() - start)
                is_packed = found.layout and found.layout.kind == layout.kind
                counts["packing"]["right" if is_packed else "wrong" if found.layout else "undecided"] += 1
                if found.layout:
                    for name, basis, is_right in (
                        (
                            "eye order" + ", upside down" * (step < 0),
                            found.order_basis,
                            found.layout.right_first == layout.right_first,
                        ),
                        (
                            "half or full" + ", upside down" * (step < 0),
                            found.half_basis,
                            found.layout.half == half,
                        ),
                    ):
                        counts[name][
                            "undecided" if basis == "unknown" else "right" if is_right else "wrong"
                        ] += 1
    for name, count in sorted(counts.items()):
        print(f"{name}: {count['right']} right, {count['undecided']} undecided, {count['wrong']} wrong")
    print(f"seconds, with decoding: median {median(seconds):.2f}, longest {max(seconds):.2f}")


if __name__ == "__main__":
    typer.run(main)
