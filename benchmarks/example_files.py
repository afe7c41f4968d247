"""The benchmarks' inputs, made from the bundled example."""

from collections.abc import Callable, Iterable
from pathlib import Path

import av
import numpy as np
from PIL import Image

from ssrt.media.example import VIEWS

PAN = 2
"""The pixels by which a video pans in each frame."""


def example(width: int, height: int) -> tuple[np.ndarray, np.ndarray]:
    """Resize the example pair."""
    left, right = (np.array(Image.open(path).convert("RGB").resize((width, height))) for path in VIEWS)
    return left, right


def write_videos(
    folder: Path,
    width: int,
    height: int,
    frames: int,
    source: Callable[[tuple[int, int]], Iterable[np.ndarray]] = lambda size: example(*size),
) -> list[Path]:
    """Write a left and a right H.264 video that pan across a pair of the size that `source` is given."""
    paths = [folder / f"clip_{eye}.mp4" for eye in "LR"]
    for path, view in zip(paths, source((width + PAN * frames, height)), strict=True):
        with av.open(str(path), "w") as file:
            stream = file.add_stream("h264", 25, width=width, height=height)
            for left in range(0, PAN * frames, PAN):
                file.mux(stream.encode(av.VideoFrame.from_ndarray(view[:, left : left + width].copy())))
            file.mux(stream.encode())
    return paths
