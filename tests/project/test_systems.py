"""What Windows and macOS do differently, as far as it can be simulated."""

import os
import plistlib
import runpy
import shlex
import subprocess
import sys
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest
from helpers import QUICK, ROOT, upscaled
from specimens import eyes, numbered_frames, write_video

import ssrt
from ssrt import files
from ssrt.jobs import cluster
from ssrt.jobs.request import Request
from ssrt.media.video.pieces import pieces_folder
from ssrt.web import launcher
from ssrt.web.uploads import stored_name

SETUP = runpy.run_path(ROOT / "scripts/run.py")


@pytest.mark.parametrize(
    ("system", "capability", "build"),
    [
        ("win32", 8.6, "cu130"),
        ("win32", 6.1, "cu126"),
        ("linux", 5.2, "cu126"),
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


def test_a_video_is_refused_at_once_where_its_pieces_would_not_fit(cli, refused, monkeypatch):
    write_video("a.mkv", numbered_frames(2), tag="left_right")
    ssrt.write("b.mpo", tuple(eyes()))
    monkeypatch.setattr(files, "has_short_paths", lambda: True)
    folder = "d" * (200 - len(str(Path.cwd())))
    refused(["upscale", "a.mkv", "-o", folder, *QUICK], "Windows takes paths of 259")
    assert upscaled(cli, "b.mpo", "-o", folder)
    pieces = pieces_folder(Path("out.mp4"), "key")
    with files.drafted({pieces / "0.json": b""}) as (draft,):
        assert len(str(draft)) < files.VIDEO_ROOM


@pytest.mark.parametrize(("system", "longest"), [("linux", 85), ("win32", 255), ("darwin", 255)])
def test_each_system_counts_a_name_in_its_own_units(monkeypatch, system, longest):
    monkeypatch.setattr(files, "sys", SimpleNamespace(platform=system))
    monkeypatch.setattr(files, "has_short_paths", lambda: False)
    files._check_lengths(Path("写" * longest), 0)
    with pytest.raises(ssrt.SSRTError, match="a name may have 255"):
        files._check_lengths(Path("写" * (longest + 1)), 0)


def test_a_video_needs_no_performance_counters(cli, monkeypatch):
    def disabled():
        raise RuntimeError("PdhAddEnglishCounterW failed")

    monkeypatch.setattr(psutil, "swap_memory", disabled)
    write_video("a.mkv", numbered_frames(2), tag="left_right")
    assert upscaled(cli, "a.mkv", "-o", "out")


@pytest.mark.parametrize(
    ("command", "extras"),
    [
        ("ssrt upscale a.mpo -o out", "app"),
        ("ssrt upscale a.mpo --detail=x.pth", "app detail"),
        ("ssrt upscale a.mpo --detail x.onnx", "app onnx"),
        ("ssrt train smoke", "app train lpips"),
        ("pytest --quick", "dev"),
    ],
)
def test_setting_up_installs_only_what_a_command_needs(command, extras):
    tool, *arguments = command.split()
    assert SETUP["extras_for"](tool, arguments) == extras.split()


@pytest.mark.parametrize("system", ["linux", "darwin"])
def test_a_launcher_keeps_its_options_as_text(cli, refused, monkeypatch, tmp_path, system):
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path))
    monkeypatch.setattr(launcher, "sys", SimpleNamespace(platform=system, executable=sys.executable))
    folder = tmp_path / """a "b" $(c) 'd' 5%"""
    command = ["ui", "--shortcut", "--folder", folder]
    text = Path(cli(*command).out.strip()).read_text()
    if system == "linux":
        assert rf'''"ui" "--folder={tmp_path}/a \\"b\\" \\$(c) 'd' 5%%"''' in text
    else:
        assert shlex.split(text.splitlines()[-1])[-3:] == ["ssrt", "ui", f"--folder={folder}"]
        facts = plistlib.loads((tmp_path / "Applications/ssrt.app/Contents/Info.plist").read_bytes())
        assert facts["LSArchitecturePriority"] == ["arm64"]
    assert cli(*command).code == 0
    refused(["ui", "--shortcut"], "exists already", "--overwrite")


@pytest.mark.parametrize(
    ("options", "offered", "gpus"),
    [
        ({}, {"GPU": 4}, 1),
        ({}, {}, 0),
        ({"device": "cpu"}, {"GPU": 4}, 0),
        ({"engine": "native"}, {"GPU": 4}, 0),
        ({"device": "cuda"}, {}, 1),
    ],
)
def test_a_ray_worker_reserves_the_gpu_that_it_would_use(options, offered, gpus):
    assert cluster.gpus_per_worker(Request(**options), offered) == gpus


def test_a_gpus_number_limits_a_local_cluster_and_is_refused_for_another(monkeypatch):
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "4,6")
    assert cluster._without_gpu_number(Request(device="cuda:1"), "local").device == "cuda"
    assert os.environ["CUDA_VISIBLE_DEVICES"] == "6"
    with pytest.raises(ssrt.SSRTError, match="Ray chooses"):
        cluster._without_gpu_number(Request(device="cuda:1"), "auto")
