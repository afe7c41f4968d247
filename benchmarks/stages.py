"""Sharing out the time that a user waits, by looking at every thread's stack a hundred times a second.

As a program, runs `ssrt` with the arguments after the first, and writes the shares to the first as JSON.
"""

import json
import sys
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from types import FrameType

INTERVAL = 0.01

UNAVOIDABLE = ("network", "codecs", "importing torch")
STAGES = {
    "importing torch": ["torch/__init__.py:<module>"],
    "starting": ["importlib._bootstrap>", "engines/choice.py", "weights/storage.py", "load_detail_model"],
    "network": ["engines/base.py:__call__", "detail/models.py:network"],
    "codecs": [
        "PIL/ImageFile.py",
        "PIL/Image.py:save",
        "pillow_heif/",
        "media/encoding.py:encode",
        "media/pictures.py:decode",
        "video/encoder.py:write",
        "video/decoding.py",
        "wiggle.py:_as_video",
    ],
    "wiggle": ["upscaler/between.py", "media/wiggle.py"],
    "detail": ["ssrt/detail/"],
    "scoring": ["scoring.py:score_scene"],
    "search": ["upscaler/guide.py"],
    "resizing": ["upscaler/postprocess.py"],
    "converting": ["upscaler/views.py", "video/colour.py", "upscaler/yuv.py"],
    "reading": ["ssrt/inputs/"],
    "aligning": ["ssrt/geometry/"],
    "other": ["ssrt/"],
}
"""The places that mark each stage. Of several, on one stack or on different threads, the first counts."""
WAITING = ("threading.py", "queue.py", "selectors.py", "thread.py")


def _stack(frame: FrameType | None) -> str:
    if frame is None or Path(frame.f_code.co_filename).name in WAITING:
        return ""
    places = []
    while frame:
        places.append(f"{frame.f_code.co_filename}:{frame.f_code.co_name}")
        frame = frame.f_back
    return " ".join(places).replace("\\", "/")


@contextmanager
def sampling() -> Iterator[Counter[str]]:
    """Count the seconds of each stage, until the context ends."""
    seconds = Counter[str]()
    stop = threading.Event()

    def sample() -> None:
        last = time.perf_counter()
        while not stop.wait(INTERVAL):
            stacks = " ".join(map(_stack, sys._current_frames().values()))
            stage = next(
                (name for name, marks in STAGES.items() if any(each in stacks for each in marks)), "other"
            )
            seconds[stage] -= last - (last := time.perf_counter())  # type: ignore[assignment]

    (thread := threading.Thread(target=sample)).start()
    try:
        yield seconds
    finally:
        stop.set()
        thread.join()


if __name__ == "__main__":
    try:
        with sampling() as found:
            from ssrt.cli import main

            report = sys.argv.pop(1)
            main()
    finally:
        Path(report).write_text(json.dumps(found))
