"""Folders and several files in one `ssrt upscale`."""

import shutil
from pathlib import Path

import pytest
from helpers import QUICK, write_pictures
from specimens import assert_eyes, encoded, eyes, mpo

import ssrt

PHOTO = mpo([encoded(view) for view in eyes()])


def write(*names, content=PHOTO):
    for path in map(Path, names):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content)


def files(folder):
    return sorted(path.relative_to(folder).as_posix() for path in Path(folder).rglob("*") if path.is_file())


def test_a_tree_is_mirrored_past_bad_files_and_a_second_run_skips_it(cli):
    write("in/a.MPO", "in/Été 2020/写真 [1].mpo", "in/z.mpo")
    write("in/bad.mpo", "in/notes.txt", "in/._a.MPO", content=b"nothing")
    write("in/a.JPG", content=encoded(eyes()[0]))
    command = ["upscale", "in", "-o", "out", *QUICK]
    planned = cli(*command, "--dry-run")
    assert (len(planned.out.splitlines()), Path("out").exists()) == (3, False)
    first = cli(*command)
    assert files("out") == ["a_x2.MPO", "z_x2.mpo", "Été 2020/写真 [1]_x2.mpo"]
    assert all(path in planned.out for path in first.out.splitlines())
    assert first.code == 1
    assert "bad.mpo: not a picture" in first.err
    assert first.err.endswith("3 upscaled, 0 skipped as already done, 1 failed\n")
    Path("in/bad.mpo").unlink()
    Path("out/z_x2.mpo").unlink()
    second = cli(*command)
    assert (second.code, second.out.split()) == (0, [str(Path("out/z_x2.mpo"))])
    assert "2 skipped" in second.err


def test_damage_that_shows_only_in_decoding_stops_no_other_file(cli):
    write("in/a.mpo", "in/c.mpo")
    write("in/b.mpo", content=PHOTO[:-40])
    result = cli("upscale", "in", "-o", "out", *QUICK)
    assert (result.code, files("out")) == (1, ["a_x2.mpo", "c_x2.mpo"])
    assert "b.mpo" in result.err


@pytest.mark.parametrize(
    ("left", "right"),
    [
        ("x_L.png", "x_R.png"),
        ("x-left.png", "x-RIGHT.png"),
        ("left/1.png", "right/1.png"),
        ("image_2/1.png", "image_3/1.png"),
        ("scene/im0.png", "scene/im1.png"),
        ("left/1_l.png", "right/1_r.png"),
    ],
)
def test_views_are_paired_by_name(cli, left, right):
    for name, view in zip((left, right), eyes(), strict=True):
        write(f"in/{name}", content=encoded(view, "PNG"))
    (path,) = cli("upscale", "in", "-o", "out", "--to=mpo", *QUICK).out.splitlines()
    assert_eyes(ssrt.read(path), 32, 48)


def test_two_folders_are_paired_by_place(cli):
    write_pictures(Path(), "one/1.png", "one/2.png", "other/1.png", "other/2.png")
    assert cli("upscale", "one", "other", "-o", "out", *QUICK).code == 0
    assert files("out") == ["one/1_x2.png", "one/2_x2.png", "other/1_x2.png", "other/2_x2.png"]


def test_no_two_inputs_share_an_output(cli):
    write("a/x.mpo", "b/x.mpo", "b/X.jpg", "c/b/x.mpo")
    result = cli("upscale", "a/x.mpo", "b/x.mpo", "b/X.jpg", "c/b/x.mpo", "-o", "out", "--to=sbs", *QUICK)
    assert (result.code, len({name.casefold() for name in files("out")})) == (0, 4)


@pytest.mark.parametrize("output", ["in", "in/big"])
def test_outputs_among_the_inputs_are_not_upscaled_again(cli, output):
    write("in/a.mpo")
    assert [cli("upscale", "in", "-o", output, *QUICK).code for _ in range(2)] == [0, 0]
    assert len(files("in")) == 2


def test_with_a_layout_two_files_are_two_photos(cli, refused, pair):
    assert cli("upscale", *pair, "-o", "out", "--layout=sbs", "--to=pair", *QUICK).code == 0
    assert len(files("out")) == 4
    shutil.rmtree("out")
    refused(["upscale", *pair, "-o", "out.png", "--layout=sbs"], "out.png", "name a folder")
