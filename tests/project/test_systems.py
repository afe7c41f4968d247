"""What Windows and macOS do differently, as far as it can be simulated."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import psutil
import pytest
from helpers import QUICK, ROOT, upscaled
from specimens import eyes, numbered_frames, write_video

import ssrt
from ssrt import files
from ssrt.web.uploads import stored_name

SETUP = runpy.run_path(ROOT / "scripts/run.py")


@pytest.mark.parametrize(
    ("system", "capability", "build"),
    [
        ("win32", 8.6, "cu126"),
        ("win32", 12.0, "cu130"),
        ("win32", None, None),
        ("linux", None, "cpu"),
        ("linux", 9.0, None),
        ("darwin", None, None),
    ],
)
def test_each_system_gets_the_torch_that_uses_its_card(system, capability, build):
    assert SETUP["torch_build"](system, capability) == build


@pytest.mark.parametrize(
    ("system", "words"),
    [
        (("darwin", "x86_64", "14.1"), "Intel Macs"),
        (("darwin", "arm64", "13.6"), "macOS 14"),
        (("win32", "ARM64", ""), "arm64"),
    ],
)
def test_a_system_without_torch_is_told_so(system, words):
    assert words in SETUP["why_no_torch"](*system)
    assert (
        SETUP["why_no_torch"]("darwin", "arm64", "15.0")
        is SETUP["why_no_torch"]("win32", "AMD64", "")
        is None
    )


def test_a_path_that_windows_would_not_take_is_refused_at_once(refused, pair, monkeypatch):
    monkeypatch.setattr(files, "has_short_paths", lambda: True)
    refused(["upscale", *pair, "-o", "/".join(["folder" * 20] * 3)], "Windows takes paths of 259")


@pytest.mark.parametrize("is_broken_off", [False, True])
def test_no_file_is_replaced_or_deleted_while_it_is_open(cli, monkeypatch, short_pieces, is_broken_off):
    def unless_open(action):
        def guarded(*paths, **options):
            opened = {each.path for each in psutil.Process().open_files()}
            # On Windows, the lock's own library deletes it only after closing it.
            assert not opened & {os.path.realpath(path) for path in paths if Path(path).name != "lock"}
            return action(*paths, **options)

        return guarded

    Path("in").mkdir()
    write_video("in/a.mkv", numbered_frames(8), tag="left_right", sound=True)
    ssrt.write("in/b.mpo", tuple(eyes()))
    for name in ("replace", "unlink"):
        monkeypatch.setattr(os, name, unless_open(getattr(os, name)))
    if is_broken_off:
        sizes = iter([8, 8, 4])
        with pytest.raises(ssrt.SSRTError, match="one size"):
            ssrt.write("out.mp4", ssrt.read("in/a.mkv").map(lambda left, _: (left[: next(sizes)],) * 2))
    else:
        assert len(upscaled(cli, "in", "-o", "out") + upscaled(cli, "in", "-o", "out", "--overwrite")) == 4
    assert not list(Path().rglob(".ssrt*"))
    assert not [each.path for each in psutil.Process().open_files() if ".ssrt" in each.path]


def test_an_output_that_another_program_holds_fails_alone(cli, monkeypatch):
    def held(draft, path, replace=os.replace):
        if Path(path).name == "a_x2.mpo":
            raise PermissionError(13, "Access is denied")
        replace(draft, path)

    for name in "ab":
        ssrt.write(f"in/{name}.mpo", tuple(eyes()))
    monkeypatch.setattr(os, "replace", held)
    result = cli("upscale", "in", "-o", "out", "--overwrite", *QUICK)
    assert "a_x2.mpo: cannot be written: Access is denied" in result.err
    assert [path.name for path in Path("out").iterdir()] == ["b_x2.mpo"]


@pytest.mark.parametrize(
    "arguments", [["upscale", "--help"], ["upscale", "写真.mpo", "-o", ".", *QUICK]], ids=["help", "a name"]
)
def test_a_console_of_one_code_page_and_no_default_encoding(tmp_path, arguments):
    ssrt.write(tmp_path / "写真.mpo", tuple(eyes()))
    command = [
        sys.executable,
        "-X",
        "warn_default_encoding",
        "-W",
        "error::EncodingWarning:ssrt",
        "-m",
        "ssrt",
        *arguments,
    ]
    result = subprocess.run(
        command,
        cwd=tmp_path,
        env=os.environ | {"PYTHONIOENCODING": "cp437"},
        capture_output=True,
        check=False,
    )
    assert result.returncode == 0, result.stderr


def test_uploads_get_names_that_windows_takes():
    assert [*map(stored_name, ["CON.jpg", "a:b?.png", "last. "])] == ["_CON.jpg", "a_b_.png", "last"]
