"""`ssrt upscale`: names, formats and bad input."""

import errno
import os
import shutil
import tempfile
from pathlib import Path

import numpy as np
import pytest
from helpers import noise
from PIL import Image, ImageCms

import ssrt
from ssrt.media import pictures
from ssrt.media.encoding import FORMATS
from ssrt.upscaler.step import Step


def read(path):
    with Image.open(path) as image:
        return image.copy()


def test_a_folder_gets_both_views_and_a_picture_gets_them_side_by_side(cli, pair):
    expected = ssrt.load()(*map(read, pair))
    result = cli("upscale", *pair, "-o", "new/folder")
    assert result.err.startswith("left.png: 20x12 to 80x48 a view, by the clean model")
    assert list(map(Path, result.out.split())) == [
        Path("new/folder/left_x4.png"),
        Path("new/folder/right_x4.png"),
    ]
    np.testing.assert_array_equal([read(path) for path in result.out.split()], expected)
    assert cli("upscale", *pair, "-o", "both.PNG").code == 0
    np.testing.assert_array_equal(read("both.PNG"), np.hstack(expected))


def test_a_weights_file_brings_its_scale_and_search_reaches_it(cli, pair, weights_x2):
    for search in (0, 2):
        cli("upscale", *pair, "-o", search, "--model", weights_x2, "--search", search)
    assert read("0/left_x2.png").size == (40, 24)
    assert read("0/left_x2.png").tobytes() != read("2/left_x2.png").tobytes()


def test_views_of_one_name_do_not_collide(cli, pair):
    for view, path in zip(pair, ("a/[b] Été.png", "b/[b] été.PNG"), strict=True):
        Path(path).parent.mkdir()
        shutil.copy(view, path)
    cli("upscale", "a/[b] Été.png", "b/[b] été.PNG", "-o", "out")
    assert {path.name for path in Path("out").iterdir()} == {"[b] Été_x4_L.png", "[b] été_x4_R.PNG"}


@pytest.mark.parametrize("suffix", [*FORMATS, ".ppm"])
def test_formats_are_kept_or_become_png(cli, pair, suffix):
    for view in pair:
        read(view).save(f"in_{view[0]}{suffix}")
    assert cli("upscale", f"in_l{suffix}", f"in_r{suffix}", "-o", "out").code == 0
    written = suffix.replace(".ppm", ".png")
    with Image.open(f"out/in_r_x4{written}") as image:
        assert (image.format, image.size) == (FORMATS[written].name, (80, 48))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
def test_orientation_is_applied_and_the_profile_kept(cli, pair, suffix):
    profile = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()
    exif = Image.Exif()
    exif[0x0112] = 6
    read("left.png").rotate(90, expand=True).save(f"turned{suffix}", exif=exif, icc_profile=profile)
    cli("upscale", *pair, "-o", "out")
    cli("upscale", f"turned{suffix}", "right.png", "-o", "out2")
    result = read(f"out2/turned_x4{suffix}")
    np.testing.assert_array_equal(result, read("out/left_x4.png"))
    assert result.info["icc_profile"] == profile
    assert result.getexif().get(0x0112, 1) == 1


def test_deep_grey_keeps_its_depth(cli):
    Image.fromarray(np.full((6, 6), 30_001, np.uint16)).save("deep.png")
    cli("upscale", "deep.png", "deep.png", "-o", "out.png", "--model=bicubic")
    assert np.unique(read("out.png")).tolist() == [30_001]


def test_palette_transparency_survives(cli, pair):
    read("left.png").convert("P").save("left.png", transparency=0)
    cli("upscale", *pair, "-o", "out.png")
    assert read("out.png").mode == "RGBA"


def test_nothing_is_overwritten_unasked(cli, refused, pair):
    Path("out").mkdir()
    Path("out/right_x4.png").write_text("mine")
    refused(["upscale", *pair, "-o", "out/right_x4.png"], "right_x4.png", "--overwrite")
    longer = cli("upscale", *pair, "-o", "out").out.split()
    assert [read(name).size for name in longer] == [(80, 48)] * 2
    assert Path("out/right_x4.png").read_text() == "mine"
    for name in longer:
        Path(name).unlink()
    assert cli("upscale", *pair, "-o", "out", "--overwrite").code == 0
    assert read("out/right_x4.png").size == (80, 48)
    refused(["upscale", *pair, "-o", "left.png", "--overwrite"], "left.png", "replace an input")


@pytest.mark.parametrize("suffix", [".png", ".jpg", ".webp", ".bmp", ".tif"])
def test_a_cut_off_picture(refused, pair, suffix):
    path = Path(f"cut{suffix}")
    Image.fromarray(noise(64, 64)).save(path)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    refused(["upscale", path, path, "-o", "out"], path.name, "cut off")


def test_bad_pictures(refused, pair, monkeypatch):
    Path("text.png").write_text("not a picture")
    Path("empty.png").touch()
    Image.new("RGB", (20, 11)).save("short.png")
    Image.new("F", (20, 12)).save("float.tif")
    with pytest.raises(FileNotFoundError) as absent:
        Path("absent.png").stat()
    for name, cause in [
        ("absent.png", absent.value.strerror),
        ("text.png", "not a picture"),
        ("empty.png", "not a picture"),
        ("short.png", "left.png is 20x12 but short.png is 20x11"),
        ("float.tif", "32-bit"),
    ]:
        refused(["upscale", "left.png", name, "-o", "out"], name, cause)
    refused(["upscale", "left.png", "two\nlines[red].png", "-o", "out"], r"two\nlines[red].png")
    monkeypatch.setattr(pictures, "MAX_PIXELS", 239)
    refused(["upscale", *pair, "-o", "out"], "left.png", "more than 239 pixels")


def test_bad_models(refused, pair, weights_x2):
    command = ["upscale", *pair, "-o", "out"]
    refused([*command, "--model", "left.png"], "left.png", "not a weights file")
    refused([*command, "--model", "absent.tar"], "absent.tar", "no such file", "clean")
    refused([*command, "--model", weights_x2, "--scale", 4], "tiny.safetensors", "for x2, not x4")


def test_bad_outputs(refused, pair):
    refused(["upscale", *pair, "-o", "left.png/out"], "left.png", "not a folder")
    refused(["upscale", *pair, "-o", "out.avif"], "out.avif", "cannot write")
    Image.fromarray(noise(12, 20, 4)).save("clear.png")
    refused(["upscale", "clear.png", "right.png", "-o", "out.jpg"], "out.jpg", "transparency")
    Image.new("RGB", (2100, 1)).save("wide.png")
    refused(["upscale", "wide.png", "wide.png", "-o", "out.webp", "--scale=4"], "out.webp", "16383")


def test_a_folder_without_permission_is_refused_before_the_work(refused, pair, monkeypatch):
    def deny(**_):  # Permissions themselves would not stop a test that runs as root.
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))

    monkeypatch.setattr(tempfile, "TemporaryFile", deny)
    monkeypatch.setattr(Step, "upscale", lambda *_, **__: pytest.fail("the network ran"))
    refused(["upscale", *pair, "-o", "out"], "left_x4.png", "Permission denied")


def test_a_disk_that_fills_up_leaves_neither_view(refused, pair, monkeypatch):
    written = []

    def fill_up(descriptor):
        written.append(descriptor)
        if len(written) == 2:
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    monkeypatch.setattr(os, "fsync", fill_up)
    refused(["upscale", *pair, "-o", "."], "right_x4.png", "No space left")


@pytest.mark.parametrize(
    "extra",
    [
        ["--scale=5"],
        ["--search=wide"],
        ["--search=-1"],
        ["--precision=fp8"],
        ["--start=soon"],
        ["--start=2", "--end=1"],
    ],
)
def test_wrong_usage_exits_with_2(cli, pair, extra):
    assert cli("upscale", *pair, "-o", "out", *extra).code == 2
