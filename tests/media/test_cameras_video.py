"""What real cameras and tools write. FFmpeg's and MKVToolNix's own programs make the files and judge ours."""

import struct
from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from helpers import QUICK, program, run, shared, upscaled
from specimens import (
    assert_eyes,
    decoded_frames,
    exiftool,
    eyes,
    ffmpeg,
    ffprobe,
    info,
    numbered_frames,
    packets,
    write_video,
)

import ssrt
from ssrt.media.containers import mp4
from ssrt.media.containers.boxes import Box

pytestmark = pytest.mark.usefixtures("short_pieces")

SOUND = "-f lavfi -i sine=d=0.4:r=16000"


@pytest.fixture
def sbs(cli):
    """plain.mkv: ten lossless frames of 128x64, with no tag."""
    write_video("plain.mkv", [np.hstack(eyes(64, 64))] * 10, "ffv1", form="yuv444p")
    return "-i plain.mkv"


def shown(path):
    """The first frame as a player shows it."""
    ffmpeg(f"-i {path} -frames:v 1 shown.png")
    return ssrt.read("shown.png", layout="mono").left


def shape(path):
    return Fraction(ffprobe(path)["display_aspect_ratio"].replace(":", "/"))


@pytest.mark.parametrize("sound", ["adpcm_ima_wav", "pcm_alaw", "pcm_mulaw", "pcm_s16le"])
@pytest.mark.parametrize("output", ["out", "out.mp4", "out.webm"])
def test_one_stream_for_each_eye_with_its_sound(cli, sbs, sound, output):
    halves = "-filter_complex [0]crop=64:64:0:0[l];[0]crop=64:64:64:0[r] -map [l] -map 1 -map [r]"
    ffmpeg(f"{sbs} {SOUND} {halves} -c:v mjpeg -q:v 2 -pix_fmt yuvj420p -c:a {sound} HNI_0001.AVI")
    assert [info(cli, "HNI_0001.AVI")[key] for key in ("stereo", "width", "frames")] == [True, 64, 10]
    (path,) = upscaled(cli, "HNI_0001.AVI", "-o", output, "--layout=sbs")
    assert_eyes(np.hsplit(shown(path), 2), 128, 128)
    assert len(decoded_frames(path)) == 10
    ffmpeg(f"-i {path} -vn -ar 16000 -ac 1 -f s16le heard.raw")
    heard = np.fromfile("heard.raw", np.int16)
    assert len(heard) == pytest.approx(7300, abs=1200)  # ADPCM fills its last block.
    assert np.abs(np.fft.rfft(heard, 16000)).argmax() == pytest.approx(440, abs=2)


def test_sound_that_cannot_be_decoded_is_named_and_the_rest_kept(cli, sbs):
    ffmpeg(f"{sbs} {SOUND} -map 0 -map 1 -map 1 -pix_fmt yuv420p -c:a:0 aac -c:a:1 pcm_s16le in_SBS.mov")
    Path("in_SBS.mov").write_bytes(Path("in_SBS.mov").read_bytes().replace(b"sowt", b"apac"))
    result = cli("upscale", "in_SBS.mov", "-o", "out.mov", *QUICK)
    assert result.code == 0, result.err
    assert "does not keep its audio track 2" in result.err
    assert packets("out.mov", "audio") == packets("in_SBS.mov", "audio")


@pytest.mark.parametrize(
    ("left", "right"),
    [
        (range(30), [*range(10), *range(12, 30)]),
        ([*range(5), *range(8, 30)], range(30)),
        (range(30), range(4, 30)),
        (range(3, 30), range(31)),
    ],
    ids=["right drops", "left drops", "right starts later", "left starts later"],
)
@pytest.mark.parametrize("output", ["out.mkv", "out"])
def test_two_cameras_are_paired_by_time(cli, left, right, output):
    for name, numbers in (("a_L.mkv", left), ("a_R.mkv", right)):
        write_video(
            name,
            [np.full((16, 16, 3), 8 * n, np.uint8) for n in numbers],
            "ffv1",
            times=[40 * n for n in numbers],
        )
    frames = [
        [round(view.mean() / 257 / 8) for view in pair]
        for pair in ssrt.read(*upscaled(cli, "a_L.mkv", "a_R.mkv", "-o", output))
    ]
    ticks = range(max(left[0], right[0]), 30)
    assert len(frames) == len(ticks)
    for tick, both in zip(ticks, frames, strict=True):
        for found, numbers in zip(both, (left, right), strict=True):
            assert abs(found - tick) == min(abs(n - tick) for n in numbers)


def test_a_much_shorter_eye_is_a_failure(cli):
    for name, count in (("a_L.mkv", 12), ("a_R.mkv", 6)):
        write_video(name, numbered_frames(count), "ffv1")
    result = cli("upscale", "a_L.mkv", "a_R.mkv", "-o", "out.mkv", *QUICK)
    assert result.code == 1
    assert "a_R.mkv ends before a_L.mkv" in result.err


@pytest.mark.parametrize(
    ("name", "size", "mode", "options", "expected"),
    [
        ("full.mkv", "320:90", 1, "-o out.mp4", "32/9"),
        ("full.mkv", "320:90", 1, "-o out.mkv", "32/9"),
        ("film.HSBS.mkv", "160:90", 1, "-o out --to anaglyph --no-align", "16/9"),
        ("film.HSBS.mkv", "160:90", 1, "-o out.mp4", "16/9"),
        ("film.HSBS.mkv", "160:90", 1, "-o out --to sbs", "32/9"),
        ("film.mkv", "160:90", 3, "-o out.mp4 --to over-under", "8/9"),
    ],
)
def test_the_shape_of_what_mkvmerge_tagged(cli, sbs, name, size, mode, options, expected):
    ffmpeg(f"{sbs} -vf scale={size},setsar=1 -pix_fmt yuv420p raw.h264")
    run(program("mkvmerge"), "-o", name, "--stereo-mode", f"0:{mode}", "raw.h264")
    assert shape(*upscaled(cli, name, *options.split())) == Fraction(expected)


@pytest.mark.parametrize("output", ["vp9.webm", "h264.mkv", "av1.mp4", "av1.mkv", "prores.mov", "ffv1.mkv"])
def test_wide_pixels_keep_their_shape(cli, sbs, output):
    ffmpeg(f"{sbs} -vf scale=192:64,setsar=4/3 -pix_fmt yuv420p wide_SBS.webm")
    (path,) = upscaled(cli, "wide_SBS.webm", "-o", output, "--codec", Path(output).stem)
    assert shape(path) == shape("wide_SBS.webm") == 4
    assert shape(*upscaled(cli, path, "-o", "again.mp4", "--codec=h264")) == 4


@pytest.mark.parametrize(("size", "matrix"), [("128:64", "smpte170m"), ("1280:64", "bt709")])
def test_a_missing_matrix_is_the_one_that_the_inputs_size_implies(cli, sbs, size, matrix):
    ffmpeg(f"{sbs} -vf scale={size} -pix_fmt yuv420p in_SBS.mp4")
    (path,) = upscaled(cli, "in_SBS.mp4", "-o", ".")
    assert ffprobe(path)["color_space"] == matrix
    for before, after in zip(*(decoded_frames(each)[0].planes for each in ("in_SBS.mp4", path)), strict=True):
        assert abs(bytes(before)[0] - bytes(after)[0]) <= 1


@pytest.mark.parametrize("turns", [1, 2, 3])
@pytest.mark.parametrize("to", ["same", "pair", "over-under", "cross"])
def test_a_layout_is_that_of_the_frame_as_it_is_shown(cli, turns, to):
    write_video("in_SBS.mp4", [np.rot90(np.hstack(eyes(32, 48)), -turns).copy()] * 2, rotation=90 * turns)
    assert_eyes(np.hsplit(shown("in_SBS.mp4"), 2), 32, 48)
    paths = upscaled(cli, "in_SBS.mp4", "-o", "out", "--to", to)
    seen = [shown(path) for path in paths]
    views = (
        seen if to == "pair" else np.split(seen[0], 2, axis=to != "over-under")[:: -1 if to == "cross" else 1]
    )
    assert_eyes(views, 64, 96)
    assert_eyes(next(iter(ssrt.read(*paths))), 64, 96)


def test_a_camcorders_interlaced_transport_stream(cli, refused):
    moving = "-f lavfi -i color=black:128x72:r=50:d=0.8 -f lavfi -i color=white:16x72:r=50"
    fields = "-filter_complex overlay=x=100*t:shortest=1,tinterlace=interleave_top,setfield=tff"
    Path("in").mkdir()
    avchd = "-flags +ildct+ilme -c:v libx264 -g 5 -c:a ac3 -ar 48000 -mpegts_m2ts_mode 1 -f mpegts"
    ffmpeg(f"{moving} {SOUND} {fields} {avchd} in/00001.MTS")

    def combing(path):
        rows = decoded_frames(path)[8].to_ndarray(format="gray").astype(float)[8:-8]
        return np.abs(rows[2:] - rows[:-2]).mean() + np.abs(rows[1:] - rows[:-1]).mean()

    (path,) = upscaled(cli, "in", "-o", "out", "--layout=half-sbs")
    assert [ffprobe(path)[key] for key in ("width", "height", "field_order")] == [256, 144, "progressive"]
    assert combing(path) < combing("in/00001.MTS") / 10
    delays = [packets(each, "video")[0][0] - packets(each, "audio")[0][0] for each in ("in/00001.MTS", path)]
    assert delays[1] == pytest.approx(delays[0], abs=0.002)
    assert len(decoded_frames(path)) == 20
    assert (
        len(
            decoded_frames(
                *upscaled(cli, "in/00001.MTS", "-o", "part.mp4", "--layout=half-sbs", "--start=0.3")
            )
        )
        == 12
    )
    data = Path("in/00001.MTS").read_bytes()
    Path("mvc.MTS").write_bytes(data + b"\0\0\0\0G\x50\x12\x10\0\0\1\x6f\x80".ljust(192, b"\xff"))
    refused(["upscale", "mvc.MTS", "-o", "out", "--layout=sbs"], "mvc.MTS", "MVC")


@pytest.mark.parametrize("output", ["hevc.mkv", "hevc.mp4", "h264.mp4", "vp9.webm", "av1.mkv"])
def test_hdr10_levels_are_kept(cli, sbs, output):
    display = "G(13250,34500)B(7500,3000)R(34000,16000)WP(15635,16450)L(10000000,50)"
    settings = (
        f"log-level=none:colorprim=9:transfer=16:colormatrix=9:master-display={display}:max-cll=900,300"
    )
    ffmpeg(f"{sbs} -pix_fmt yuv420p10le -c:v libx265 -x265-params {settings} in_SBS.mkv")
    found = ffprobe(*upscaled(cli, "in_SBS.mkv", "-o", output, "--codec", Path(output).stem))
    levels = [
        float(Fraction(found["Mastering display metadata"][key]))
        for key in ("red_x", "green_y", "max_luminance", "min_luminance")
    ]
    assert levels == pytest.approx([0.68, 0.69, 1000, 0.005], rel=0.01)
    assert [found["Content light level metadata"][key] for key in ("max_content", "max_average")] == [
        900,
        300,
    ]
    assert found["color_transfer"] == "smpte2084"


SPHERICAL_XML = mp4.SPHERICAL_XML + (
    b'<rdf:SphericalVideo xmlns:rdf="http://www.w3.org/1999/02/22-rdf-syntax-ns#" '
    b'xmlns:GSpherical="http://ns.google.com/videos/1.0/spherical/">'
    + b"".join(
        f"<GSpherical:{name}>{value}</GSpherical:{name}>".encode()
        for name, value in {
            "Spherical": "true",
            "Stitched": "true",
            "StitchingSoftware": "test",
            "ProjectionType": "equirectangular",
            "StereoMode": "left-right",
            "FullPanoWidthPixels": 128,
            "CroppedAreaLeftPixels": 32,
            "CroppedAreaImageWidthPixels": 64,
        }.items()
    )
    + b"</rdf:SphericalVideo>"
)


def projection(kind, content):
    inner = bytes(Box(b"prhd", struct.pack(">4x3i", 90 << 16, 0, 0))) + bytes(Box(kind, content))
    return Box(b"sv3d", bytes(Box(b"svhd", bytes(5))) + bytes(Box(b"proj", inner)))


@pytest.fixture
def with_boxes(sbs):
    def make(video, sound=()):
        ffmpeg(f"{sbs} {SOUND} -vf setsar=1 -pix_fmt yuv420p in.mp4")
        mp4.add_boxes(Path("in.mp4"), {0: video, 1: sound})
        return "in.mp4"

    return make


def test_spherical_xml_is_scaled_and_never_reverses_the_eyes(cli, with_boxes):
    name = with_boxes([Box(b"uuid", SPHERICAL_XML)])
    tags = exiftool(*upscaled(cli, name, "-o", "same.mp4", "--align"))
    assert [tags[f"XMP-GSpherical:{key}Pixels"] for key in ("FullPanoWidth", "CroppedAreaLeft")] == [256, 64]
    (crossed,) = upscaled(cli, name, "-o", "cross.mp4", "--to=cross")
    assert b"left-right" not in Path(crossed).read_bytes()
    Path("bare.mp4").write_bytes(Path(crossed).read_bytes().replace(b"ssrt-record", b"no record.."))
    assert_eyes(next(iter(ssrt.read("bare.mp4"))), 128, 128)
    for path in (crossed, *upscaled(cli, name, "-o", "out.mkv")):
        found = ffprobe(path)["Spherical Mapping"]
        assert found["projection"] == "tiled equirectangular"
        assert found["bound_left"] == pytest.approx(128, abs=2)


def test_a_projection_passes_through_matroska_and_precedes_the_pixel_shape(cli, with_boxes):
    ambisonic = Box(b"SA3D", struct.pack(">BBIBBII", 0, 0, 0, 0, 0, 1, 0))
    name = with_boxes([Box(b"st3d", b"\0\0\0\0\2"), projection(b"equi", bytes(20))], [ambisonic])
    data = Path(*upscaled(cli, name, "-o", "same.mp4")).read_bytes()
    assert data.rindex(b"avcC") < data.rindex(b"st3d") < data.rindex(b"sv3d") < data.rindex(b"pasp")
    assert data.rindex(b"mp4a") < data.index(bytes(ambisonic))
    assert "ambisonic" in cli("upscale", name, "-o", "out.mkv", *QUICK).err
    assert ffprobe(*upscaled(cli, "out.mkv", "-o", "back.mp4"))["Spherical Mapping"]["yaw"] == 90


def test_a_mesh_is_kept_or_named(cli, with_boxes):
    mesh = projection(b"mshp", bytes(range(200)))
    name = with_boxes([Box(b"st3d", b"\0\0\0\0\3"), mesh])
    assert b"st3d\0\0\0\0\3" + bytes(mesh) in Path(*upscaled(cli, name, "-o", "same.mp4")).read_bytes()
    assert (
        "does not keep its 180 or 360 degree projection" in cli("upscale", name, "-o", "out.mkv", *QUICK).err
    )
    (path,) = upscaled(cli, with_boxes([Box(b"st3d", b"\0\0\0\0\2"), mesh]), "-o", "mesh.mkv")
    described = run(program("mkvinfo"), path)
    assert "Projection type: 3 (mesh)" in described
    assert "length 200" in described


@pytest.mark.parametrize("suffix", [".mp4", ".mkv"])
def test_a_new_stereo_tag_can_be_left_out(cli, sbs, suffix):
    command = ["upscale", "plain.mkv", "--layout=sbs", "--to=sbs", "--codec=h264", *QUICK, "-o"]
    cli(*command, f"tagged{suffix}")
    assert ffprobe(f"tagged{suffix}")["Stereo 3D"]["type"] == "side by side"
    cli(*command, f"bare{suffix}", "--no-stereo-tag")
    assert "Stereo 3D" not in ffprobe(f"bare{suffix}")
    assert info(cli, f"bare{suffix}")["layout"] == "sbs"


def test_matroska_keeps_its_titles_and_is_sound_to_mkvtoolnix(cli, sbs):
    ffmpeg(f"{sbs} {SOUND} -metadata:s:v title=Été -pix_fmt yuv420p in_SBS.mkv")
    (path,) = upscaled(cli, "in_SBS.mkv", "-o", ".")
    assert ffprobe(path)["tags"]["title"] == "Été"
    assert "rror" not in run(program("mkvinfo"), "--all", path)
    assert "arning" not in run(program("mkvmerge"), "-o", "again.mkv", path)


@pytest.mark.parametrize("name", ["h264.mkv", "vp9.webm", "mjpeg.avi", "mpeg4.avi", "h264.mp4", "h264.ts"])
@pytest.mark.parametrize("part", [(0.5, 0.95), (0.45, 0.55)], ids=["second half", "a tenth"])
@pytest.mark.slow
def test_a_zeroed_stretch_gives_what_is_left_and_fails_every_time(cli, name, part):
    Path("in").mkdir()
    path = Path("in", name)
    ffmpeg(
        f"-f lavfi -i testsrc2=128x64:d=2.4 -vf noise=alls=20:allf=t -g 10 -b:v 400k -c:v {path.stem} {path}"
    )
    command = ["upscale", "in", "--layout=sbs", *QUICK, "-o"]
    assert cli(*command, "whole").code == 0
    data = np.fromfile(path, np.uint8)
    data[round(part[0] * len(data)) : round(part[1] * len(data))] = 0
    data.tofile(path)
    for _ in range(2):
        result = cli(*command, "out")
        assert result.code == 1
        assert "damaged" in result.err
    assert len(decoded_frames(*Path("out").iterdir())) > 15


@pytest.mark.parametrize(
    ("size", "codec", "words"),
    [("64x2200", "av1", "a scale of 3.9 would fit"), ("5760x2880", "ffv1", "a scale of 3.9 would fit")],
)
def test_frames_that_cannot_be_encoded_are_refused_at_once(refused, size, codec, words):
    ffmpeg(f"-f lavfi -i color=gray:{size}:d=0.04 -preset ultrafast in_SBS.mkv")
    command = ["upscale", "in_SBS.mkv", "-o", "out", "--codec", codec, "--scale=4", "--dry-run"]
    refused(command, "in_SBS_x4.mkv", words)


@pytest.mark.parametrize("name", ["stereomode_left_right.webm", "campus_st3d.mp4", "water_mvhevc.mov"])
def test_real_videos_show_no_damage(name):
    clip, damage = ssrt.read(shared(f"samples/{name}"))._clip, []
    assert len(list(clip.frames(damage, wanted=lambda number: number < 2))) == 2
    assert damage == []
