"""Time this checkout against an earlier commit, which is installed beside it in build/.

Each figure is the best of several rounds, in which the two take turns.
"""

import compileall
import json
import os
import site
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

import numpy as np
import typer
from example_files import example, write_videos
from PIL import Image

from ssrt.weights.bundled import locate

ROOT = Path(__file__).resolve().parents[1]
app = typer.Typer(add_completion=False, help=__doc__)

_TIME_A_PAIR = """
import sys, time, numpy, ssrt
upscale, views = ssrt.load(sys.argv[1], scale=4, precision=sys.argv[2]), numpy.load("views.npy")
upscale(*views[:, :64, :64])
start = time.perf_counter()
upscale(*views)
print(time.perf_counter() - start)
"""


class Release:
    """A Python with one commit's ssrt or, without a commit, with the checkout's."""

    def __init__(self, commit: str | None, folder: Path) -> None:
        self.name = commit or "the checkout"
        self._folder = folder
        self._command = [sys.executable]
        self._variables = dict[str, str]()
        if commit:
            self.home = ROOT / "build" / "releases" / commit
            if not self.home.exists():
                pip = [
                    sys.executable,
                    "-m",
                    "pip",
                    "install",
                    "--quiet",
                    "--no-deps",
                    "--target",
                    str(self.home),
                ]
                subprocess.run([*pip, f"git+{ROOT.as_uri()}@{commit}"], check=True)
            # With -S, nothing redirects imports to the checkout.
            self._command.append("-S")
            self._variables["PYTHONPATH"] = os.pathsep.join([str(self.home), *site.getsitepackages()])

    def run(self, *arguments: object) -> str:
        """Return what Python prints."""
        command = [*self._command, *map(str, arguments)]
        variables = os.environ | self._variables
        ran = subprocess.run(
            command, cwd=self._folder, env=variables, capture_output=True, text=True, check=False
        )
        if ran.returncode:
            sys.exit(ran.stderr)
        return ran.stdout

    def seconds(self, *arguments: object) -> float:
        """Time a whole process."""
        start = time.perf_counter()
        self.run(*arguments)
        return time.perf_counter() - start


@contextmanager
def _releases(commit: str) -> Iterator[tuple[Release, Release, Path]]:
    compileall.compile_dir(ROOT / "src", quiet=1)  # pip has done so for the commit.
    with tempfile.TemporaryDirectory() as name:
        yield Release(commit, Path(name)), Release(None, Path(name)), Path(name)


def _report(cases: dict[str, Callable[[], float]], rounds: int) -> None:
    times = [
        min(each) for each in zip(*([case() for case in cases.values()] for _ in range(rounds)), strict=True)
    ]
    for name, seconds in zip(cases, times, strict=True):
        ratio = seconds / times[0]
        print(f"{name}: {seconds:.2f} s, {ratio:.2f} times the time, {1 / ratio:.2f} times the speed")


@app.command()
def start(commit: str = "986596e", rounds: int = 5) -> None:
    """Time the whole command on a tiny JPEG pair, against importing torch."""
    with _releases(commit) as (old, new, folder):
        for eye, view in zip("LR", example(64, 48), strict=True):
            Image.fromarray(view).save(folder / f"{eye}.jpg")
        command = "-m", "ssrt", "upscale", "L.jpg", "R.jpg", "-o", "out", "--overwrite"
        cases = {each.name: partial(each.seconds, *command) for each in (old, new)}
        _report({"import torch": partial(new.seconds, "-c", "import torch"), **cases}, rounds)


@app.command()
def networks(
    commit: str = "986596e", rounds: int = 3, precision: str = "auto", models: str = "clean,photo"
) -> None:
    """Time a 640x480 pair at x4, as arrays, with this checkout's weights."""
    with _releases(commit) as (old, new, folder):
        np.save(folder / "views.npy", example(640, 480))

        def timing(release: Release, weights: Path) -> float:
            return float(release.run("-c", _TIME_A_PAIR, weights, precision))

        for model in models.split(","):
            print(model)
            _report({each.name: partial(timing, each, locate(model, 4)) for each in (old, new)}, rounds)


@app.command()
def screen(photo: Path, name: str = "tv", commit: str = "986596e", rounds: int = 3) -> None:
    """Time the whole command on a photo for a screen, against `--model bicubic`."""
    with _releases(commit) as (old, new, _):
        command = "-m", "ssrt", "upscale", photo.absolute(), "-o", "out", "--overwrite", "--for", name
        cases = {each.name: partial(each.seconds, *command) for each in (new, old)}
        _report({"bicubic": partial(new.seconds, *command, "--model=bicubic"), **cases}, rounds)


@app.command()
def video(commit: str = "986596e", rounds: int = 2, frames: int = 240, model: str = "fast") -> None:
    """Time the whole command on a pair of 720p videos at x2."""
    with _releases(commit) as (old, new, folder):
        files = write_videos(folder, 1280, 720, frames)
        command = "-m", "ssrt", "upscale", *files, "-o", "out", "--overwrite", "--scale=2", "--model", model
        _report({each.name: partial(each.seconds, *command) for each in (old, new)}, rounds)


@app.command()
def training(data: Path, commit: str = "986596e", rounds: int = 2, steps: int = 20) -> None:
    """Steps of one network on one thread, with the making of their batches."""
    with _releases(commit) as (old, new, folder):
        weights = old.home / "ssrt/weights/models/photo-x4.safetensors"

        def train(release: Release) -> float:
            run = tempfile.mkdtemp(dir=folder)
            recipe = ["clean-x4-more", "--model", weights, "--steps", steps]
            release.run("-m", "ssrt", "train", *recipe, "--data", data.absolute(), "--threads=1", "-o", run)
            return json.loads(Path(run, "metrics.jsonl").read_text().splitlines()[-1])["seconds"]

        _report({each.name: partial(train, each) for each in (old, new)}, rounds)
