"""Each kind of job, small and large, as users call it: by the command, from Python and on the page."""

import json
import subprocess
import sys
import tempfile
import threading
import time
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import stages
from example_files import write_videos
from fastapi.testclient import TestClient
from PIL import Image

import ssrt
from ssrt.datasets.discovery import find_scenes
from ssrt.datasets.scenes import read_views
from ssrt.jobs.request import Request
from ssrt.web.options import Options
from ssrt.web.server import make_app

Size = tuple[int, int]
PHOTOS = {"small": (640, 480), "large": (1600, 1200)}
VIDEOS = {"small": ((320, 240), 24), "large": ((1280, 720), 48)}
FOLDERS = {"small": 20, "large": 1000}
THUMBNAIL = (160, 120)
POLLING = 0.1


class Work(NamedTuple):
    """The files of an upscaling, and its options."""

    files: list[Path]
    options: dict[str, Any] = {}  # noqa: RUF012


class Inputs:
    """Makes each kind of input in a folder, from a data set's pairs."""

    def __init__(self, dataset: Path, folder: Path, size: str, detail: Path | None) -> None:
        self.scenes = find_scenes(dataset, 4)
        self.folder, self.size, self.detail_model = folder, size, detail

    def views(self, size: Size | None = None, scene: int = 0) -> Any:
        pictures = map(Image.fromarray, read_views(self.scenes[scene % len(self.scenes)].truth))
        return tuple(
            np.array(each.resize(size or PHOTOS[self.size], Image.Resampling.LANCZOS)) for each in pictures
        )

    def _saved(self, **pictures: np.ndarray) -> list[Path]:
        for name, picture in pictures.items():
            Image.fromarray(picture).save(self.folder / f"{name}.jpg", quality=90)
        return [self.folder / f"{name}.jpg" for name in pictures]

    def mpo(self) -> Work:
        return Work([*ssrt.write(self.folder / "photo.mpo", self.views())])

    def heic(self) -> Work:
        return Work([*ssrt.write(self.folder / "photo.heic", self.views(), to="spatial")], {"scale": 2})

    def untagged_pair(self) -> Work:
        return Work(self._saved(picture=np.hstack(self.views())))

    def card(self) -> Work:
        border = PHOTOS[self.size][0] // 16
        prints = np.hstack(
            [
                np.pad(each, ((border,) * 2, (border // 4,) * 2, (0, 0)), constant_values=215)
                for each in self.views()
            ]
        )
        return Work(self._saved(card=np.pad(prints, ((0, 0), (border,) * 2, (0, 0)), constant_values=215)))

    def two_shots(self) -> Work:
        left, right = self.views()
        turned = np.array(Image.fromarray(right).rotate(1.5, Image.Resampling.BICUBIC)) // 10 * 9
        return Work(self._saved(shot_L=left, shot_R=turned), {"align": True, "match_colour": True})

    def _video(self, name: str, to: str) -> Work:
        size, frames = VIDEOS[self.size]
        files = write_videos(self.folder, *size, frames, self.views)
        ssrt.upscale(files, self.folder / name, model="bicubic", scale=1, to=to)
        return Work([self.folder / name], {"model": "fast", "scale": 2})

    def packed_video(self) -> Work:
        return self._video("video_SBS.mp4", "sbs")

    def spatial_video(self) -> Work:
        return self._video("spatial.mov", "spatial")

    def detail(self) -> Work:
        return Work(self.mpo().files, {"detail": self.detail_model, "model": "photo"})

    def wiggle(self) -> Work:
        return Work(self.mpo().files, {"screen": "phone"})

    def folder_of_photos(self) -> Work:
        pairs = [self.views(THUMBNAIL, scene) for scene in range(len(self.scenes))]
        for number in range(FOLDERS[self.size]):
            left, right = (np.roll(each, number, axis=0) for each in pairs[number % len(pairs)])
            ssrt.write(self.folder / f"photos/{number}.mpo", (left, right))
        return Work([self.folder / "photos"], {"model": "fast"})

    def command(self, kind: str) -> list[object]:
        """Return the arguments of `eval` or `export`, which only the command offers."""
        if kind == "export":
            return [
                "export",
                "--model",
                {"small": "fast", "large": "clean"}[self.size],
                "-o",
                self.folder / "out",
            ]
        count = {"small": 1, "large": 10}[self.size]
        for scene in range(count):
            ssrt.write(self.folder / f"set/{scene}.png", self.views((1200, 800), scene), to="pair")
        return ["eval", self.folder / "set"]


KINDS = (
    *("mpo", "heic", "untagged_pair", "card", "two_shots", "packed_video", "spatial_video"),
    *("detail", "wiggle", "folder_of_photos", "eval", "export"),
)


def _by_command(arguments: list[object], folder: Path) -> Counter[str]:
    start = time.perf_counter()
    command = [sys.executable, stages.__file__, report := folder / "stages.json", *arguments]
    if (ran := subprocess.run([*map(str, command)], capture_output=True, text=True, check=False)).returncode:
        sys.exit(ran.stderr)
    seconds = Counter[str](json.loads(report.read_text()))
    return seconds + Counter({"starting": time.perf_counter() - start - seconds.total()})


def _upscale_by_command(work: Work, folder: Path) -> Counter[str]:
    names = {name: "for" if name == "screen" else name.replace("_", "-") for name in work.options}
    flags = [f"--{names[name]}" + f"={value}" * (value is not True) for name, value in work.options.items()]
    return _by_command(["upscale", *work.files, "-o", folder / "out", *flags], folder)


def _in_python(work: Work, folder: Path) -> Counter[str]:
    with stages.sampling() as seconds:
        ssrt.upscale(work.files, folder / "out", **work.options)
    return seconds


@contextmanager
def page(folder: Path, detail: Path | None = None) -> Iterator[TestClient]:
    """Start the page's server, and open it as a browser would."""
    app = make_app(8123, Options(Request(detail=str(detail) if detail else None)), folder / "queue")
    with TestClient(app, "http://127.0.0.1:8123") as client:
        client.get("/", params={"token": app.state.access.secret})
        yield client


def _wait(client: TestClient) -> list[str]:
    """Ask for the queue's changes as the page does, until all is paired and done. Return its items."""
    state = client.get("/api/queue").json()
    states = dict[str, str]()
    while True:
        states |= {item["id"]: item["state"] for item in state["changed"]}
        if not state["work"] and not {states[name] for name in state["order"]} & {"reading", "unclear"}:
            return state["order"]
        threading.Event().wait(POLLING)
        state = client.get("/api/queue", params={"since": state["revision"], "run": state["run"]}).json()


def drop(client: TestClient, paths: list[Path]) -> list[str]:
    """Give files and folders to the page, and return its items."""
    files = [file for path in paths for file in (sorted(path.iterdir()) if path.is_dir() else [path])]
    for file in files:
        client.put("/api/queue/files", params={"name": file.name}, content=file.read_bytes())
    client.post("/api/queue/pair", json={}).raise_for_status()
    return _wait(client)


def _on_the_page(work: Work, folder: Path) -> Counter[str]:
    settings = dict(work.options)
    with page(folder, detail := settings.pop("detail", None)) as client, stages.sampling() as seconds:
        settings |= {"detail": client.get("/api/queue/choices").json()["givenDetail"]} if detail else {}
        chosen = {"items": drop(client, work.files), "settings": settings}
        client.post("/api/queue/start", json=chosen).raise_for_status()
        _wait(client)
        if len(client.get("/api/queue/all.zip", params={"settings": json.dumps(settings)}).content) < 1000:
            sys.exit(f"the page made nothing of {work.files[0]}")
    return seconds


WAYS: dict[str, Callable[[Work, Path], Counter[str]]] = {
    "command": _upscale_by_command,
    "Python": _in_python,
    "page": _on_the_page,
}


def _cell(seconds: Counter[str], *, in_full: bool) -> str:
    total = seconds.total()
    rest = [(name, each) for name, each in seconds.most_common() if name not in stages.UNAVOIDABLE]
    shares = ", ".join(
        f"{name} {each / total:.0%}" for name, each in seconds.most_common() if each > total / 25
    )
    return f"{total:.1f} s, {sum(each for _, each in rest) / total:.0%}" + f" | {shares}" * in_full


def everything(
    dataset: Path,
    detail: Path | None = None,
    kinds: str = ",".join(KINDS),
    sizes: str = "small,large",
    ways: str = ",".join(WAYS),
) -> None:
    """Time every kind of job on inputs made from a data set's pairs, and print a table.

    A cell has the time, and its share outside the network, the codecs and importing torch. The first way's
    stages follow it. The row `detail` needs a single-view model.
    """
    ssrt.load("fast")(*np.zeros((2, 32, 32, 3), np.uint8))  # Python and the page have torch already.
    for kind in (each for each in kinds.split(",") if detail or each != "detail"):
        for size in sizes.split(","):
            with tempfile.TemporaryDirectory() as name:
                inputs = Inputs(dataset, Path(name), size, detail)
                if kind in ("eval", "export"):
                    found = [_by_command(inputs.command(kind), Path(name))]
                else:
                    work = getattr(inputs, kind)()
                    found = [WAYS[way](work, Path(tempfile.mkdtemp(dir=name))) for way in ways.split(",")]
            cells = (_cell(each, in_full=not index) for index, each in enumerate(found))
            print(f"| {kind.replace('_', ' ')}, {size} | {' | '.join(cells)} |", flush=True)


def preview(dataset: Path, rounds: int = 5) -> None:
    """Time a tile of the page's preview after each change of setting, beside the network's time on it."""
    changes: list[dict[str, Any]] = [
        {"model": "natural"},
        {"model": "photo"},
        {"model": "fast"},
        {"model": "natural", "denoise": 0.5},
        {"model": "natural", "screen": "quest"},
        {"model": "photo", "screen": "tv"},
    ]
    with tempfile.TemporaryDirectory() as name, page(Path(name)) as client:
        (item,) = drop(client, Inputs(dataset, Path(name), "small", None).mpo().files)
        for settings in changes:
            with stages.sampling() as seconds:
                for quality in range(90, 90 + rounds):
                    query = {"settings": settings | {"quality": quality}}
                    for action in ("plan", "after?tile=1"):
                        client.post(f"/api/queue/items/{item}/{action}", json=query).raise_for_status()
            ratio, cell = seconds.total() / seconds["network"], _cell(seconds, in_full=True)
            print(f"{settings}: {ratio:.2f} times the network's time; {rounds} in {cell}")
