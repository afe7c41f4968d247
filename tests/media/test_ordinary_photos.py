"""Photos as people have them: transparent edges, Leia's, frame packing, face regions and private metadata."""

import json
import struct
from pathlib import Path

import imagecodecs
import numpy as np
import pytest
import specimens
from helpers import QUICK, noise, program, run, shared, upscaled
from PIL import Image
from specimens import assert_eyes, encoded, exiftool, eyes, scene

import ssrt

DISC = np.hypot(*(np.indices((40, 40)) - 19.5)) < 13


@pytest.mark.parametrize("kind", ["alpha", "palette", "key", "deep key", "deep grey key"])
def test_the_colour_under_transparent_pixels_never_shows(cli, kind):
    visible = np.hstack([DISC, DISC])
    colours = np.where(visible[..., None], 128, (0, 255, 0)).astype(np.uint8)
    if kind == "alpha":
        Image.fromarray(np.dstack([colours, 255 * visible.astype(np.uint8)])).save("in_SBS.png")
    elif kind == "palette":
        (picture := Image.fromarray(visible.astype(np.uint8))).putpalette([0, 255, 0, 128, 128, 128])
        picture.save("in_SBS.png", transparency=0)
    elif kind == "key":
        Image.fromarray(colours).save("in_SBS.png", transparency=(0, 255, 0))
    else:
        deep, key = (colours, (0, 65535, 0)) if kind == "deep key" else (colours[..., 1], (65535,))
        data = bytes(imagecodecs.png_encode(deep.astype(np.uint16) * 257))
        chunk = ssrt.media.containers.png.chunk(b"tRNS", struct.pack(f">{len(key)}H", *key))
        Path("in_SBS.png").write_bytes(data[:33] + chunk + data[33:])
    left = ssrt.read(cli("upscale", "in_SBS.png", "-o", "out", "--scale=2").out.strip()).left
    assert left[0, 0, -1] == 0
    assert np.abs(left[left[..., -1] > 0][:, :-1] / (257 if left.itemsize == 2 else 1) - 128).max() <= 2


def test_no_option_depends_on_hidden_colours():
    alpha = np.zeros((108, 160, 1), np.uint8)
    alpha[15:, 20:140] = 255
    results = []
    for seed in (0, 1):
        views = [
            np.dstack([np.where(alpha, view[:108], noise(108, 160, seed=seed)), alpha]) for view in scene(160)
        ]
        results.append(ssrt.load("fast", scale=2)(*views, align=True, match_colour=True, denoise=0.5))
    np.testing.assert_array_equal(*results)


def leia(outer, fields, views):
    described = [{"albedoId": kind, "disparityId": depth, "xLocation": x} for kind, depth, x in views]
    fields = {0: bytes(4), **fields, 7: json.dumps({"views": described}).encode()}
    trailer = struct.pack(">I", len(fields))
    trailer += b"".join(struct.pack(">II", kind, len(data)) + data for kind, data in fields.items())
    return outer + trailer + struct.pack(">I", len(trailer) + 6) + b"\x1e\x1a"


@pytest.mark.parametrize("outer_eye", [0, 1])
def test_a_leia_photo_has_two_eyes(cli, refused, outer_eye):
    views = list(map(encoded, eyes()))
    fields = {2000: encoded(eyes()[0, ..., 0]), 1000: views[1 - outer_eye]}
    content = leia(views[outer_eye], fields, [(-1, 2000, outer_eye), (1000, 0, 1 - outer_eye)])
    Path("in.jpg").write_bytes(content)
    result = cli("upscale", "in.jpg", "-o", "out", *QUICK)
    assert_eyes(ssrt.read(result.out.strip()), 32, 48)
    assert "its depth maps" in result.err
    assert (
        "does not keep its second view" in cli("upscale", "in.jpg", "-o", "one", "--layout=mono", *QUICK).err
    )
    Path("bad.jpg").write_bytes(content.replace(b"albedoId", b"albedoXX"))
    refused(["upscale", "bad.jpg", "-o", "out"], "bad.jpg", "Leia", "damaged")


@pytest.mark.parametrize(("height", "width", "gap"), [(720, 1280, 30), (1080, 1920, 45), (735, 1280, 0)])
@pytest.mark.parametrize("options", [[], ["--layout=over-under"]])
def test_frame_packings_blank_rows_belong_to_neither_eye(cli, height, width, gap, options):
    left, right = eyes(height, width)
    Path("in_TAB.jpg").write_bytes(encoded(np.vstack([left, np.zeros_like(left[:gap]), right])))
    result = cli("upscale", "in_TAB.jpg", "-o", "out", "--model=bicubic", "--scale=1", *options)
    views = ssrt.read(result.out.strip())
    assert_eyes(views, height, width)
    assert min(view[[0, -1]].max(axis=2).min() for view in views) > 40


@pytest.mark.parametrize("dtype", [np.float32, np.float16, np.uint32])
def test_a_tiff_of_floats_is_not_called_cut_off(refused, dtype):
    Path("in_SBS.tif").write_bytes(imagecodecs.tiff_encode(np.ones((8, 16, 3), dtype), photometric="rgb"))
    refused(["upscale", "in_SBS.tif", "-o", "out"], f"{8 * dtype().itemsize}-bit samples have no known white")


def marked(name, pixels, orientation=1):
    """A file whose one face region lies on its one white patch, as stored."""
    height, width = pixels.shape[:2]
    pixels = pixels.copy()
    pixels[int(0.6 * height) : int(0.8 * height), int(0.6 * width) : int(0.7 * width)] = 255
    Path(name).write_bytes(encoded(pixels, exif=specimens.exif(orientation)))
    area = "Area={X=0.65,Y=0.7,W=0.1,H=0.2,Unit=normalized}"
    regions = f"{{AppliedToDimensions={{W={width},H={height},Unit=pixel}},RegionList=[{{{area},Name=A}}]}}"
    run(
        program("exiftool"),
        "-overwrite_original",
        f"-XMP-mwg-rs:RegionInfo={regions}",
        "-SubjectArea=9 9",
        name,
    )


@pytest.mark.parametrize("orientation", [6, 1, 2, 3, 4, 5, 7, 8])
@pytest.mark.parametrize("options", ["--to=same", "--to=over-under", "--to=sbs --swap", "--to=pair"])
def test_a_face_region_stays_on_its_face(cli, options, orientation):
    marked("in_FSBS.jpg", np.zeros((80, 120, 3), np.uint8), orientation)
    for path in upscaled(cli, "in_FSBS.jpg", "-o", "out", *options.split()):
        tags = {name.split(":")[-1]: value for name, value in exiftool(path).items()}
        picture = np.array(Image.open(path).convert("L"))
        assert (tags["RegionAppliedToDimensionsH"], tags["RegionAppliedToDimensionsW"]) == picture.shape
        assert ("RegionName" in tags) == (picture.max() > 128)
        assert "SubjectArea" not in tags
        assert tags["DateTimeOriginal"] == "2020:01:02 03:04:05"
        for places, side, centre, length in zip(
            np.nonzero(picture > 128), picture.shape, "YX", "HW", strict=True
        ):
            if len(places):
                assert tags[f"RegionArea{centre}"] == pytest.approx(places.mean() / side, abs=0.02)
                assert tags[f"RegionArea{length}"] == pytest.approx(np.ptp(places) / side, abs=0.02)


def test_regions_of_a_cropped_picture_go_with_a_warning(cli):
    marked("in_FSBS.jpg", np.hstack(scene(240)))
    result = cli("upscale", "in_FSBS.jpg", "-o", "out.jpg", "--align", *QUICK)
    assert "marked regions" in result.err
    assert not [name for name in exiftool("out.jpg") if "Region" in name]


def test_a_caption_that_looks_like_a_property_stays_text(cli):
    Path("in_SBS.jpg").write_bytes(encoded(np.hstack(eyes())))
    caption = 'see tiff:ImageWidth="7" & <GImage:Data>'
    run(program("exiftool"), f"-XMP-dc:Description={caption}", "-XMP-tiff:ImageWidth=48", "in_SBS.jpg")
    tags = exiftool(*upscaled(cli, "in_SBS.jpg", "-o", "out"))
    assert (tags["XMP-dc:Description"], tags["XMP-tiff:ImageWidth"]) == (caption, 96)


@pytest.mark.parametrize(
    "packet", [b"<a><b></a>", b'<!DOCTYPE a [<!ENTITY b "c">]><a>&b;</a>', b"<a>" * 999 + b"</a>" * 999]
)
def test_damaged_xmp_costs_only_itself(cli, packet):
    Path("in_SBS.jpg").write_bytes(encoded(np.hstack(eyes()), xmp=packet))
    result = cli("upscale", "in_SBS.jpg", "-o", "out", *QUICK)
    assert (result.code, "damaged XMP" in result.err) == (0, True)


PRIVATE = "GPS:GPSLatitude=48.8 EXIF:OwnerName=Secret EXIF:SerialNumber=Secret EXIF:ImageDescription=Secret "
PRIVATE += "Comment=Secret IPTC:Caption-Abstract=Secret"


@pytest.mark.parametrize(
    "output", ["out.vr.jpg", "out.jpg", "out.mpo", "out.png", "out.tif", "out.webp", "out.heic"]
)
def test_stripping_keeps_only_what_display_needs(cli, output):
    in_xmp = 'GPano:FullPanoWidthPixels="48" GPano:CaptureSoftware="Secret" exif:GPSLongitude="2,12E"'
    Path("in.vr.jpg").write_bytes(specimens.cardboard(*eyes(), in_xmp))
    tags = [f"-{each}" for each in [*PRIVATE.split(), "EXIF:ColorSpace#=65535", "EXIF:InteropIndex#=R03"]]
    run(program("exiftool"), "-overwrite_original", *tags, "in.vr.jpg")
    assert "GPS:GPSLatitude" in exiftool(*upscaled(cli, "in.vr.jpg", "-o", f"kept_{output}"))
    upscaled(cli, "in.vr.jpg", "-o", output, "--strip-metadata")
    found = exiftool(output, "-ee")
    assert b"Secret" not in Path(output).read_bytes()
    assert [name for name in found if "GPS" in name] == []
    assert (found["XMP-GPano:FullPanoWidthPixels"], found["ExifIFD:ColorSpace"]) == (96, "Uncalibrated")
    assert_eyes(ssrt.read(output), 32, 48)


def test_a_stripped_camera_file_loses_its_maker_note_and_stays_upright(tmp_path):
    (tmp_path / "in.mpo").write_bytes(
        specimens.mpo([encoded(np.rot90(view), exif=specimens.exif(6)) for view in eyes()])
    )
    assert_eyes(
        ssrt.read(*ssrt.write(tmp_path / "a.mpo", ssrt.read(tmp_path / "in.mpo"), strip_metadata=True))
    )
    (path,) = ssrt.write(tmp_path / "b.mpo", ssrt.read(shared("samples/HNI_0008.MPO")), strip_metadata=True)
    assert b"Nintendo" not in path.read_bytes()


@pytest.mark.parametrize(("name", "size"), [("tablet.jpg", (384, 512)), ("packed_TAB.jpg", (1440, 2560))])
def test_the_reported_files(cli, name, size):
    views = ssrt.read(*upscaled(cli, shared(f"faults/inputs/{name}"), "-o", "out", "--to=pair"))
    assert views.left.shape[:2] == size
