"""What an owner does first, with the Windows build under Wine. `check windows` sets that up."""

import os
import subprocess
import time
from pathlib import Path

import numpy as np
import pytest
from browser import Page, Server, open_chromium
from helpers import QUICK
from PIL import Image
from specimens import bars, eyes, numbered_frames, scene, write_video

import ssrt


@pytest.fixture
def python(request, tmp_path, monkeypatch):
    if not (program := request.config.getoption("--windows-python")):
        pytest.skip("needs Wine; run `check windows`")
    monkeypatch.chdir(tmp_path)
    yield "wine", program
    subprocess.run(["wineserver", "--kill"], check=False)


def windows_ssrt(python, *arguments):
    """The lines of a command that must succeed, and its notes."""
    command = [*python, "-m", "ssrt", *arguments]
    done = subprocess.run(
        command, stdin=subprocess.DEVNULL, capture_output=True, encoding="utf-8", check=False
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.replace("\\", "/").splitlines(), done.stderr


def test_the_demo_on_the_native_engine(python):
    (path,), _ = windows_ssrt(python, "demo", "--engine=native")
    assert np.asarray(Image.open(path)).std() > 20


def test_a_batch_with_heic_and_long_foreign_names_is_as_on_linux(python, cli):
    for name in ("写真 é.MPO", "spatial.heic", f"{'写' * 75}.jps"):
        ssrt.write(f"in/{name}", tuple(view[:96, :128] for view in scene(160)))
    paths, _ = windows_ssrt(python, "upscale", "in", "-o", "out", "--model=photo")
    assert sorted(paths) == sorted(
        cli("upscale", "in", "-o", "linux/out", "--model=photo").out.replace("linux/", "").splitlines()
    )
    for path in paths:
        assert ssrt.metrics.psnr(ssrt.read(path).right, ssrt.read(f"linux/{path}").right) > 45
    assert windows_ssrt(python, "upscale", "in", "-o", "out", "--model=photo")[0] == []


def test_a_killed_video_resumes(python):
    write_video("in.mkv", numbered_frames(600), "ffv1", tag="left_right", sound=True)
    command = ["upscale", "in.mkv", "-o", "out.mkv", *QUICK]
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.STDOUT}
    with subprocess.Popen([*python, "-m", "ssrt", *command], **pipes) as process:
        while process.poll() is None and not list(Path().glob(".ssrt-*/*/0.json")):
            time.sleep(0.005)
        process.kill()
    assert "resuming after frame" in windows_ssrt(python, *command)[1]
    assert bars("out.mkv") == [number % 64 for number in range(600)]
    assert not list(Path().glob(".ssrt*"))


def test_the_page_in_a_browser(python, tmp_path):
    ssrt.write("写真.mpo", tuple(eyes()))
    (downloads := tmp_path / "downloads").mkdir()
    server = Server("queue", python=python)
    with open_chromium(downloads) as browser:
        page = Page(browser, server, downloads)
        page.open()
        page.give(tmp_path / "写真.mpo")
        page.settle()
        page.click("#start")
        page.shows("Done")
        saved = page.download("#items a")
    assert Image.open(saved).size == tuple(4 * side for side in eyes()[0].shape[1::-1])


def test_the_start_menu_gets_a_link(python):
    windows_ssrt(python, "ui", "--shortcut", "--overwrite", "--port=8123")
    (link,) = Path(os.environ["WINEPREFIX"]).glob("drive_c/users/*/AppData/Roaming/**/Programs/ssrt.lnk")
    assert "-m ssrt ui --port=8123".encode("utf-16-le") in link.read_bytes()
    assert b"python.exe" in link.read_bytes()
