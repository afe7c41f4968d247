"""What an owner does with the downloaded app. `check app` and `check windows` give its archive."""

import os
import shutil
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
import tifffile
from browser import Page, open_chromium
from helpers import QUICK
from PIL import Image
from specimens import bars, eyes, numbered_frames, scene, write_video

import ssrt

NOBODY = 65534


class App:
    """The unpacked app. On Linux it runs as an ordinary user, with no program on its PATH."""

    def __init__(self, archive, folder):
        shutil.unpack_archive(archive, folder)
        self.is_windows = archive.endswith(".zip")
        self.command = ["wine", folder / "ssrt/ssrt.exe"] if self.is_windows else [folder / "ssrt/ssrt"]
        self.home = None

    def start(self, *arguments):
        settings = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        if not self.is_windows:
            settings["env"] = {
                "HOME": str(self.home),
                "PATH": "/nowhere",
                "BROWSER": "/bin/echo",
                "LANG": "C.UTF-8",
            }
            settings |= {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
        return subprocess.Popen([*self.command, *arguments], encoding="utf-8", **settings)

    def run(self, *arguments, code=0):
        """The lines of a command, and its notes."""
        printed, notes = (process := self.start(*arguments)).communicate()
        assert process.returncode == code, notes
        return printed.replace("\\", "/").splitlines(), notes

    @contextmanager
    def double_clicked(self):
        """Yield the page's address. Wine would open it in a browser of its choice, so is told not to."""
        start = time.monotonic()
        with self.start(*["ui", "--as-app", "--no-browser", "--folder=queue"] * self.is_windows) as process:
            try:
                address = process.stdout.readline().strip()
                assert address, process.stderr.read()
                assert self.is_windows or process.stdout.readline().startswith(address.partition("=")[0])
                yield SimpleNamespace(address=address, start=start)
            finally:
                process.terminate()
                if self.is_windows:
                    subprocess.run(["wineserver", "--kill"], check=False)


@pytest.fixture(scope="module")
def unpacked(request):
    if not (archive := request.config.getoption("--app")):
        pytest.skip("needs a packed app; run `check app` or `check windows`")
    with tempfile.TemporaryDirectory() as name:
        Path(name).chmod(0o755)
        yield App(archive, Path(name))


@pytest.fixture
def app(unpacked, monkeypatch):
    with tempfile.TemporaryDirectory() as name:
        unpacked.home = Path(name)
        unpacked.home.chmod(0o777)
        monkeypatch.chdir(name)
        before = os.umask(0)
        yield unpacked
        os.umask(before)


def test_a_photo_and_a_video_through_the_page(app):
    ssrt.write("写真.mpo", tuple(eyes()))
    write_video("clip_FSBS.mp4", numbered_frames(5), "h264")
    (downloads := app.home / "downloads").mkdir()
    with open_chromium(downloads) as browser, app.double_clicked() as server:
        page = Page(browser, server, downloads)
        page.open()
        print(f"The page was there after {time.monotonic() - server.start:.1f} s.")
        page.give(app.home / "写真.mpo")
        page.settle()
        page.give(app.home / "clip_FSBS.mp4")
        page.wait(lambda: page["start"].text == "Upscale 2 files")
        page.click("#start")
        for row in (0, 1):
            page.shows("Done", row=row)
        photo = Image.open(page.download("#items > li:nth-child(1) a"))
        assert photo.size == tuple(4 * side for side in eyes()[0].shape[1::-1])
        assert bars(page.download("#items > li:nth-child(2) a"), 4) == list(range(5))
        if not app.is_windows:
            assert app.run()[0] == [server.address.partition("?")[0]], (
                "a second double click opens the same page"
            )


def test_the_demo_on_the_native_engine(app):
    (path,), _ = app.run("demo", "--engine=native")
    assert np.asarray(Image.open(path)).std() > 20


@pytest.mark.parametrize("options", [{}, {"screen": "phone"}, {"screen": "vision-pro"}], ids=str)
def test_a_batch_of_every_codec_is_as_from_the_package(app, options):
    views = tuple(view[:96, :128] for view in scene(160))
    for name in ("写真 é.MPO", "spatial.heic", f"{'写' * 70}.jps", "plain_FSBS.png", "web_FSBS.webp"):
        ssrt.write(f"in/{name}", views)
    tifffile.imwrite("in/deep_FSBS.tif", np.hstack(views).astype(np.uint16) * 257)
    command = ["upscale", "in", "-o", "out", "--model=photo", *(f"--for={each}" for each in options.values())]
    expected = ssrt.upscale("in", "package", model="photo", **options)
    assert sorted(Path(each).name for each in app.run(*command)[0]) == sorted(each.name for each in expected)
    for path in (each for each in expected if not options):
        assert ssrt.metrics.psnr(ssrt.read(path).right, ssrt.read(f"out/{path.name}").right) > 45
    assert app.run(*command)[0] == []


def test_a_killed_video_resumes(app):
    write_video("in.mkv", numbered_frames(600), "ffv1", tag="left_right", sound=True)
    command = ["upscale", "in.mkv", "-o", "out.mkv", *QUICK]
    with app.start(*command) as process:
        while process.poll() is None and not list(Path().glob(".ssrt-*/*/0.json")):
            time.sleep(0.005)
        process.kill()
    assert "resuming after frame" in app.run(*command)[1]
    assert bars("out.mkv") == [number % 64 for number in range(600)]


def test_the_menu_gets_a_launcher(app):
    (path,), _ = app.run("ui", "--shortcut", "--overwrite", "--port=8123")
    if app.is_windows:
        (link,) = Path(os.environ["WINEPREFIX"]).glob("drive_c/users/*/AppData/Roaming/**/Programs/ssrt.lnk")
        assert "ui --port=8123".encode("utf-16-le") in link.read_bytes()
    else:
        assert '/ssrt/ssrt" "ui" "--port=8123"' in Path(path).read_text()


def test_what_the_app_lacks_is_named(app):
    assert "the app lacks ssrt.training" in app.run("train", "smoke", "--data=.", "-o", "run", code=1)[1]
