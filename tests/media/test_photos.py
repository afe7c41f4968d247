"""Recognising, reading and writing stereo photos."""

import io
import json
import re
import sys
from pathlib import Path
from typing import get_args

import imagecodecs
import numpy as np
import pillow_heif
import pytest
import specimens
import tifffile
from helpers import noise, shared, upscaled
from PIL import Image, ImageCms
from specimens import assert_eyes, encoded, exiftool, eyes

import ssrt
from ssrt import choices
from ssrt.media.layouts import LAYOUTS
from ssrt.media.video.encoder import CODECS

LEFT, RIGHT = eyes()
PROFILE = ImageCms.ImageCmsProfile(ImageCms.createProfile("sRGB")).tobytes()

STEREO = {
    "plain.mpo": specimens.mpo([encoded(LEFT), encoded(RIGHT)]),
    "misnamed.jpg": specimens.mpo([encoded(LEFT), encoded(RIGHT)], order=">", padding=b"\xff\xd8\0"),
    "right first.MPO": specimens.mpo([encoded(RIGHT), encoded(LEFT)], viewpoints=(2, 1)),
    "thumbnail between.mpo": specimens.mpo(
        [encoded(LEFT), encoded(LEFT[::2, ::2]), encoded(RIGHT)], (0x020002, 0x010001, 0x020002), (1, 0, 2)
    ),
    "pillow.mpo": encoded(LEFT, "MPO", save_all=True, append_images=[Image.fromarray(RIGHT)]),
    "bare.JPS": encoded(np.hstack([RIGHT, LEFT])),
    "left first.jps": specimens.jps(np.hstack([LEFT, RIGHT]), 4, 2),
    "stacked.jpg": specimens.jps(np.vstack([RIGHT, LEFT]), 0, 3),
    "bare.pns": encoded(np.hstack([RIGHT, LEFT]), "PNG"),
    "chunk.png": specimens.png_with_ster(np.hstack([LEFT, RIGHT]), 1),
    "odd_SBS.png": encoded(np.hstack([LEFT, LEFT[:, :1], RIGHT]), "PNG"),
    "film.Half-OU.webp": encoded(np.vstack([LEFT, RIGHT]), "WEBP"),
    "room.vr.jpg": specimens.cardboard(LEFT, RIGHT),
}
NOT_STEREO = {
    "wide.jpg": encoded(np.hstack([LEFT, RIGHT])),
    "thumbnail.mpo": specimens.mpo([encoded(LEFT), encoded(RIGHT)], (0x030000, 0x010001)),
    "gain.jpg": specimens.mpo([encoded(LEFT), encoded(RIGHT)], (0x030000, 0)),
    "gain.mpo": specimens.mpo([encoded(LEFT), encoded(RIGHT, xmp=b"hdrgm:Version")], (0x030000, 0)),
    "blur.jpg": specimens.cardboard(LEFT, RIGHT, 'GFocus:BlurAtInfinity="0.1"'),
    "stable tabby.png": encoded(LEFT, "PNG"),
}


def saved(name):
    Path(name).write_bytes((STEREO | NOT_STEREO)[name])
    return name


@pytest.mark.parametrize("name", STEREO)
def test_a_stereo_file_comes_back_as_what_it_was(cli, name):
    assert_eyes(ssrt.read(saved(name)))
    (path,) = upscaled(cli, name, "-o", "out")
    assert_eyes(ssrt.read(path), 32, 48)
    before, after = (json.loads(cli("info", each, "--json").out) for each in (name, path))
    assert [after[key] for key in ("stereo", "width", "height", "frames")] == [True, 48, 32, 1]
    assert all(before[key] == after[key] for key in ("format", "container", "layout"))


@pytest.mark.parametrize("name", NOT_STEREO)
def test_an_unclear_file_needs_a_layout(cli, refused, name):
    facts = json.loads(cli("info", saved(name), "--json").out)
    assert not facts["stereo"]
    assert "--layout" in facts["hint"]
    refused(["upscale", name, "-o", "out"], name, facts["hint"])
    with Image.open(*upscaled(cli, name, "-o", "out", "--layout=mono")) as result:
        assert (result.width, getattr(result, "n_frames", 1)) == (2 * facts["width"], 1)


def test_a_padded_png_and_swapped_eyes(cli):
    left, right = eyes(16, 21)
    Path("in.png").write_bytes(specimens.png_with_ster(np.hstack([left, left[:, :3] * 0, right]), 0))
    assert_eyes(ssrt.read(*upscaled(cli, "in.png", "-o", "out", "--swap")), 32, 42)


@pytest.mark.parametrize(
    ("layout", "pixels", "size"),
    [
        ("sbs", np.hstack([LEFT, RIGHT]), (32, 48)),
        ("cross", np.hstack([RIGHT, LEFT]), (32, 48)),
        ("over-under", np.vstack([LEFT, RIGHT]), (32, 48)),
        ("half-sbs", np.hstack([LEFT, RIGHT]), (32, 96)),
        ("half-over-under", np.vstack([LEFT, RIGHT]), (64, 48)),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_given_layout_is_kept_and_half_views_are_stretched_to_leave_it(cli, layout, pixels, size):
    Image.fromarray(pixels).save("in.png")
    assert_eyes(ssrt.read(*upscaled(cli, "in.png", "-o", "same", "--layout", layout), layout=layout), 32, 48)
    assert_eyes(ssrt.read(*upscaled(cli, "in.png", "-o", "apart", "--layout", layout, "--to=pair")), *size)


@pytest.mark.parametrize(
    ("to", "names", "layout"),
    [
        ("pair", ["plain_x2_L.png", "plain_x2_R.png"], "auto"),
        ("sbs", ["plain_x2.jpg"], "sbs"),
        ("cross", ["plain_x2.jpg"], "cross"),
        ("over-under", ["plain_x2.jpg"], "over-under"),
        ("jps", ["plain_x2.jps"], "cross"),
        ("mpo", ["plain_x2.mpo"], "auto"),
    ],
)
def test_each_form_of_output(cli, to, names, layout):
    assert upscaled(cli, saved("plain.mpo"), "-o", ".", "--to", to) == names
    assert_eyes(ssrt.read(*names, layout=layout), 32, 48)


def test_a_changed_layout_changes_the_tag_in_the_name(cli):
    (path,) = upscaled(cli, saved("odd_SBS.png"), "-o", ".", "--to=over-under")
    assert_eyes(ssrt.read(path), 32, 48)


def test_exiftool_reads_our_mpo_with_its_metadata(cli):
    images = [encoded(view, exif=specimens.exif(), icc_profile=PROFILE) for view in (LEFT, RIGHT)]
    Path("in.mpo").write_bytes(specimens.mpo(images))
    tags = exiftool(*upscaled(cli, "in.mpo", "-o", "."), "-ee", "-G3:1")
    for image, viewpoint in (("", 1), ("Doc2:", 2)):
        assert tags[f"MPImage{viewpoint}:MPImageType"] == "Multi-frame Disparity"
        assert tags[f"{image}MPF0:MPIndividualNum"] == viewpoint
        assert [tags[f"{image}ExifIFD:ExifImage{side}"] for side in ("Width", "Height")] == [48, 32]
        assert tags[f"{image}ExifIFD:DateTimeOriginal"] == "2020:01:02 03:04:05"
    assert Path("in_x2.mpo").read_bytes().count(PROFILE) == 2


@pytest.mark.parametrize("orientation", range(1, 9))
def test_an_mpo_keeps_its_orientation(cli, orientation):
    stored = [encoded(view, exif=specimens.exif(orientation)) for view in (LEFT, RIGHT)]
    Path("in.mpo").write_bytes(specimens.mpo(stored))
    with Image.open(*upscaled(cli, "in.mpo", "-o", ".")) as result:
        assert result.getexif()[0x0112] == orientation
        assert_eyes([result.seek(n) or np.array(result) for n in range(2)], 32, 48)


def test_a_cardboard_photo_keeps_its_sound_and_its_panorama_grows(cli):
    (path,) = upscaled(cli, saved("room.vr.jpg"), "-o", ".")
    tags = exiftool(path, "-b")
    assert (path, tags["XMP-GPano:FullPanoWidthPixels"]) == ("room_x2.vr.jpg", 96)
    assert tags["XMP-GAudio:AudioData"] == "sound"
    assert tags["XMP-GImage:ImageData"].startswith("base64:/9j/")


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [None, 3, 4])
@pytest.mark.parametrize("dtype", [np.uint8, np.uint16])
def test_depth_grey_and_alpha_are_kept(cli, suffix, channels, dtype):
    pixels = noise(8, 12, channels, dtype=dtype)
    (imagecodecs.imwrite if suffix == ".png" else tifffile.imwrite)(f"in{suffix}", pixels)
    expected = np.hstack(ssrt.load("bicubic", scale=2)(*np.hsplit(pixels, 2)))
    result = imagecodecs.imread(*upscaled(cli, f"in{suffix}", "-o", "out", "--layout=sbs"))
    np.testing.assert_array_equal(result, expected, strict=True)


@pytest.mark.parametrize("suffix", [".jpg", ".png", ".tif", ".webp", ".heic"])
def test_exif_and_the_profile_reach_every_format(cli, suffix):
    Path("in.jpg").write_bytes(encoded(LEFT, exif=specimens.exif(6), icc_profile=PROFILE))
    tags = exiftool(*upscaled(cli, "in.jpg", "-o", f"out{suffix}", "--layout=mono"))
    assert (tags["IFD0:Make"], tags["IFD0:Orientation"]) == ("Maker", "Horizontal (normal)")
    assert [tags[f"ExifIFD:ExifImage{side}"] for side in ("Width", "Height")] == [32, 48]
    assert tags["ICC-header:ColorSpaceData"] == "RGB "


def test_the_default_quality_keeps_fine_detail(tmp_path):
    views, errors = (noise(32, 32), noise(32, 32, seed=1)), []
    for quality in (None, 75):
        (path,) = ssrt.write(tmp_path / f"{quality}.jps", views, quality=quality)
        errors.append(np.abs(ssrt.read(path).left - views[0].astype(int)).mean())
    assert errors[0] < 4 < errors[1]


def test_two_heic_images_are_stereo_only_in_a_group(cli):
    ssrt.write("spatial.heic", tuple(eyes(64, 96)))
    (path,) = upscaled(cli, "spatial.heic", "-o", "out")
    assert_eyes(ssrt.read(path), 128, 192)
    file = pillow_heif.open_heif(path)
    assert [(each["type"], each["images"]) for each in file.info["entity_groups"]] == [("ster", [0, 1])]
    file.save("burst.heic")
    assert not json.loads(cli("info", "burst.heic", "--json").out)["stereo"]


def test_a_real_spatial_photo_keeps_its_cameras(tmp_path):
    source = shared("samples/vision_pro_plant.heic")
    (path,) = ssrt.write(
        tmp_path / "out.heic", ssrt.read(source).map(lambda *views: [v[::5, ::5] for v in views])
    )
    for old, new in zip(pillow_heif.open_heif(source), pillow_heif.open_heif(path), strict=True):
        before, after = (each.info["heif"]["camera_intrinsic_matrix"] for each in (old, new))
        for name in ("focal_length_x", "principal_point_y"):
            assert after[name] == pytest.approx(before[name] / 5)
        assert new.info["icc_profile"] == old.info["icc_profile"]


@pytest.mark.slow
def test_the_real_samples_are_recognised(cli):
    for row in shared("samples/SOURCES.tsv").read_text(encoding="utf-8").splitlines()[1:]:
        name, _, _, _, container, size, *_ = row.split("\t")
        facts = json.loads(cli("info", shared(f"samples/{name}"), "--json").out)
        assert facts["stereo"] == (not container.startswith("JPEG")), name
        assert "side-by-side" in container or f"{facts['width']}x{facts['height']}" == size


def test_lossy_files_get_a_model_for_cameras(cli):
    for name, model in (("plain.mpo", "natural"), ("bare.pns", "clean")):
        result = cli("upscale", saved(name), "-o", "out", "--to=pair")
        assert f"by the {model} model" in result.err
        expected = ssrt.load(model)(*ssrt.read(name))
        np.testing.assert_array_equal([*ssrt.read(*result.out.splitlines())], expected)


def test_a_huge_picture_is_refused_by_its_header(refused):
    data = bytearray(STEREO["bare.JPS"])
    place = data.index(b"\xff\xc0") + 5
    data[place : place + 4] = b"\xea\x60\xea\x60"
    Path("huge.jps").write_bytes(data)
    refused(["upscale", "huge.jps", "-o", "out"], "huge.jps", "89,000,000 pixels")


def test_a_heic_that_claims_no_height(refused):
    data = ssrt.write("in.heic", (LEFT, RIGHT))[0].read_bytes()
    Path("in.heic").write_bytes(re.sub(rb"(?s)(ispe.{8}).{4}", rb"\1\0\0\0\0", data))
    refused(["upscale", "in.heic", "-o", "out"], "in.heic", "damaged")


def test_a_missing_eye_is_named(refused):
    Path("cut.mpo").write_bytes(STEREO["plain.mpo"][: len(STEREO["plain.mpo"]) // 2 + 20])
    refused(["upscale", "cut.mpo", "-o", "out"], "cut.mpo", "cut off")


def test_a_missing_extra_is_named_with_its_command(refused, monkeypatch):
    Path("clip.mp4").write_bytes(b"\0\0\0\x18ftypisom" + bytes(40))
    monkeypatch.setitem(sys.modules, "av", None)
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    refused(["upscale", "clip.mp4", "-o", "out"], "clip.mp4", "add video inside the brackets")
    refused(["upscale", saved("plain.mpo"), "-o", "out.heic"], "out.heic", "add heic inside the brackets")


def test_python_writes_images_and_overwrites_only_if_asked(tmp_path):
    views = [Image.open(io.BytesIO(encoded(view, "PNG"))) for view in (LEFT, RIGHT)]
    assert_eyes(ssrt.read(*ssrt.write(tmp_path / "out.mpo", tuple(views))))
    with pytest.raises(ssrt.SSRTError, match="overwrite=True"):
        ssrt.write(tmp_path / "out.mpo", (RIGHT, LEFT))
    assert_eyes(ssrt.read(*ssrt.write(tmp_path / "out.mpo", (RIGHT, LEFT), overwrite=True), swap=True))


def test_the_command_offers_all_that_there_is():
    assert get_args(choices.CodecName) == ("same", *CODECS)
    assert set(get_args(choices.LayoutName)) == {"auto", "card", *LAYOUTS}
