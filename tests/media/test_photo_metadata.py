"""What photos say besides their pixels: it is kept, or named. Damage is named too."""

import copy
import pickle
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import specimens
import torch
from helpers import QUICK, random_model, shared, upscaled
from PIL import Image, PngImagePlugin
from specimens import assert_eyes, encoded, exiftool, eyes, info, scene

import ssrt

PACKED = np.hstack(eyes())


@pytest.mark.parametrize("suffix", [".png", ".gif", ".webp", ".avif"])
def test_an_animation_is_refused(refused, suffix):
    Image.fromarray(PACKED).save(
        f"in_SBS{suffix}", save_all=True, append_images=[Image.fromarray(PACKED // 2)]
    )
    refused(["upscale", f"in_SBS{suffix}", "-o", "out"], f"in_SBS{suffix}", "animation")


def test_hdr_keeps_its_depth_and_its_tags_or_says_so(cli):
    imagecodecs.imwrite(
        "in_SBS.avif",
        np.full((16, 48, 3), 601, np.uint16),
        bitspersample=10,
        primaries=9,
        transfer=16,
        matrix=9,
    )
    (path,) = upscaled(cli, "in_SBS.avif", "-o", ".")
    assert np.unique(imagecodecs.imread(path)).tolist() == [round(601 * 65535 / 1023)]
    assert b"cICP\x09\x10\0\1" in Path(path).read_bytes()
    assert b"nclx\0\x09\0\x10" in Path(*upscaled(cli, path, "-o", "again.heic", "--layout=mono")).read_bytes()
    warning = cli("upscale", path, "-o", "flat.jpg", *QUICK).err
    assert warning.count("does not keep its depth of more than 8 bits; its HDR") == 1


@pytest.mark.parametrize("before", [".png", ".jpg", ".tif"])
@pytest.mark.parametrize("after", [".png", ".jpg", ".tif", ".bmp"])
def test_print_resolution_is_kept(cli, before, after):
    Image.fromarray(PACKED).save(f"in_SBS{before}", dpi=(300, 300))
    with Image.open(*upscaled(cli, f"in_SBS{before}", "-o", f"out{after}")) as result:
        assert result.info["dpi"] == pytest.approx((300, 300), abs=0.01)


def test_comments_stay_within_their_format_and_are_named_outside_it(cli):
    (text := PngImagePlugin.PngInfo()).add_text("Title", "Harbour")
    Image.fromarray(PACKED).save("a_SBS.png", pnginfo=text)
    Image.fromarray(PACKED).save("b_SBS.jpg", comment="Harbour")
    assert exiftool(*upscaled(cli, "a_SBS.png", "-o", "."))["PNG:Title"] == "Harbour"
    assert Image.open(*upscaled(cli, "b_SBS.jpg", "-o", ".")).info["comment"] == b"Harbour"
    assert "its comments" in cli("upscale", "b_SBS.jpg", "-o", "b.png", *QUICK).err


def test_a_panorama_keeps_its_tags_in_another_layout(cli):
    Path("room.vr.jpg").write_bytes(specimens.cardboard(*eyes()))
    assert "its sound" in cli("upscale", "room.vr.jpg", "-o", "out.jpg", "--to=over-under", *QUICK).err
    tags = exiftool("out.jpg")
    assert tags["XMP-GPano:FullPanoWidthPixels"] == 96
    assert not [name for name in tags if "GImage" in name or "Extended" in name or "Warning" in name]


def test_an_mpo_from_bare_pictures_has_exif_and_true_sizes(cli, pair):
    (path,) = upscaled(cli, *pair, "-o", "out.mpo")
    tags, data = exiftool(path, "-ee", "-G3:1"), Path(path).read_bytes()
    assert data[6:10] == b"Exif"
    assert [tags[f"{image}ExifIFD:ExifImageWidth"] for image in ("", "Doc2:")] == [40, 40]
    assert tags["MPImage2:MPImageStart"] + tags["MPImage2:MPImageLength"] == len(data)
    assert exiftool(path, "-validate")["ExifTool:Validate"] == "OK"


def test_a_maker_note_is_left_out_of_a_tiff_and_named(cli):
    tags = specimens.exif()
    tags[0x8769] |= {0x927C: b"offsets"}
    Path("in_SBS.jpg").write_bytes(encoded(PACKED, exif=tags))
    assert "its maker note" in cli("upscale", "in_SBS.jpg", "-o", "out.tif", *QUICK).err
    assert b"offsets" not in Path("out.tif").read_bytes()
    assert b"offsets" in Path(*upscaled(cli, "in_SBS.jpg", "-o", "out.jpg")).read_bytes()


@pytest.mark.parametrize(
    ("tag", "layout"), [("left-right", "sbs"), ("top-bottom", "over-under"), ("right_left", "cross")]
)
def test_tags_in_words(cli, tag, layout):
    Image.fromarray(PACKED).save(f"name.{tag}.jpg")
    assert info(cli, f"name.{tag}.jpg")["layout"] == layout


@pytest.mark.parametrize("place", [0.2, 0.4, 0.7, 0.9])
@pytest.mark.parametrize("kind", ["mpo", "jps"])
def test_zeros_inside_a_jpeg_are_noticed(cli, refused, kind, place):
    views = scene(480)
    data = bytearray(specimens.mpo([*map(encoded, views)]) if kind == "mpo" else encoded(np.hstack(views)))
    data[(start := round(place * len(data))) : start + 4096] = bytes(4096)
    Path(f"in.{kind}").write_bytes(data)
    refused(["upscale", f"in.{kind}", "-o", "out", *QUICK], f"in.{kind}", "damaged")


@pytest.mark.parametrize("padding", [b"\1\2\3", bytes(700)], ids=["stray bytes", "zeros"])
def test_a_cameras_padding_is_no_damage(tmp_path, padding):
    (tmp_path / "in_SBS.jpg").write_bytes(encoded(PACKED)[:-2] + padding + b"\xff\xd9")
    assert_eyes(ssrt.read(tmp_path / "in_SBS.jpg"))


def test_a_cut_off_spatial_photo_is_refused(refused):
    Path("cut.heic").write_bytes(shared("samples/vision_pro_plant.heic").read_bytes()[:892_000])
    refused(["upscale", "cut.heic", "-o", "out"], "cut.heic", "cut off")


def test_a_result_that_is_not_finite_is_an_error(refused, pair):
    model = random_model()
    with torch.no_grad():
        for weight in model.parameters():
            weight *= 1e20
    ssrt.save_weights(model, "huge.safetensors")
    refused(["upscale", *pair, "-o", "out", "--model=huge.safetensors"], "left.png", "not finite")


@pytest.mark.parametrize(
    "call",
    [
        lambda: ssrt.write("out.png", (PACKED.astype(float),) * 2),
        lambda: ssrt.write("out.png", (PACKED * np.nan,) * 2),
        lambda: ssrt.write("out.png", (PACKED,)),
        lambda: ssrt.write("out.png", None),
        lambda: ssrt.write(None, (PACKED,) * 2),
        lambda: ssrt.write("out.heic", (PACKED,) * 2, fov=200),
        lambda: ssrt.read(3),
        lambda: ssrt.read("a\0b"),
        lambda: ssrt.upscale("in", "out", scale=9),
        lambda: ssrt.upscale("in", "out", colour=True),
        lambda: ssrt.upscale("in", "out", size="big"),
        lambda: ssrt.load(scale="4"),
        lambda: ssrt.load("bicubic")(PACKED, PACKED, denoise=2),
        lambda: random_model()(torch.rand(1, 3, 8, 8), torch.rand(1, 3, 8, 8), search="auto"),
    ],
)
def test_a_bad_value_is_our_error(cli, call):
    with pytest.raises(ssrt.SSRTError):
        call()
    assert not list(Path().iterdir())


def test_a_video_may_be_mapped_to_floats(tmp_path):
    specimens.write_video(tmp_path / "in.mkv", [np.hstack(eyes())] * 2, tag="left_right")
    video = ssrt.read(tmp_path / "in.mkv").map(lambda left, right: (left / 65535, right / 65535))
    assert_eyes(next(iter(ssrt.read(*ssrt.write(tmp_path / "out.mkv", video)))))
    with pytest.raises(ssrt.SSRTError, match="0 to 1"):
        ssrt.write(tmp_path / "bad.mkv", video.map(lambda left, right: (255 * left, 255 * right)))
    assert sorted(path.name for path in tmp_path.iterdir()) == ["in.mkv", "out.mkv"]


@pytest.mark.parametrize(
    "model", ["photo", "bicubic", random_model(scale=2)], ids=["bundled", "bicubic", "module"]
)
def test_an_upscaler_can_be_pickled_and_copied(model):
    upscale = ssrt.load(model, scale=2)
    for twin in (pickle.loads(pickle.dumps(upscale)), copy.deepcopy(upscale)):
        np.testing.assert_array_equal(twin(*eyes()), upscale(*eyes()))
