"""Stereo video."""

import json
from fractions import Fraction
from pathlib import Path

import av
import numpy as np
import pytest
import torch
from helpers import QUICK, shared, upscaled
from specimens import assert_eyes, bars, decoded_frames, eyes, numbered_frames, packets, write_video

import ssrt
from ssrt.engines.search import Guide
from ssrt.media.video.probe import stereo_tag
from ssrt.upscaler import guide as steady

UNEVEN = [0, 40, 80, 200, 210, 250, 400, 440, 480, 490, 530, 700]


pytestmark = pytest.mark.usefixtures("short_pieces")


def times(path):
    return [round(frame.time * 1000) for frame in decoded_frames(path)]


@pytest.mark.parametrize(
    ("name", "codec"),
    [("in.mp4", "libx264"), ("in.MOV", "libx265"), ("in.mkv", "libx264"), ("in.webm", "libvpx-vp9")],
)
def test_frames_times_and_sound_are_kept_and_the_layout_is_tagged(cli, name, codec):
    write_video(name, numbered_frames(12), codec, times=UNEVEN, sound=True)
    (path,) = upscaled(cli, name, "-o", ".", "--layout=sbs", "--stereo-tag")
    assert (path, times(path), bars(path)) == (name.replace("in", "in_x2"), times(name), list(range(12)))
    assert packets(path, "audio") == packets(name, "audio")
    assert stereo_tag(decoded_frames(path)[0])[:2] == (1, 0)
    assert_eyes(next(iter(ssrt.read(path))), 64, 64)
    with av.open(path) as after, av.open(name) as before:
        assert (after.metadata["title"], after.streams.audio[0].language) == (
            "Été",
            before.streams.audio[0].language,
        )
        assert after.streams.video[0].name == before.streams.video[0].name
    assert sorted(each.name for each in Path().iterdir()) == [name, path]


@pytest.mark.parametrize(
    ("codec", "suffix"),
    [("hevc", ".mkv"), ("vp9", ".mp4"), ("av1", ".webm"), ("prores", ".mov"), ("ffv1", ".mkv")],
)
def test_each_codec(cli, codec, suffix):
    write_video("in.mkv", numbered_frames(7), tag="left_right")
    (path,) = upscaled(cli, "in.mkv", "-o", f"out{suffix}", "--codec", codec)
    facts = json.loads(cli("info", path, "--json").out)
    assert [facts[key] for key in ("format", "layout", "width", "frames")] == [codec, "sbs", 64, 7]
    assert bars(path) == list(range(7))


@pytest.mark.parametrize("tag", ["left_right", "right_left", "top_bottom", "bottom_top"])
def test_each_matroska_layout_with_subtitles(cli, tag):
    views = eyes(32, 32)[:: 1 if tag.startswith(("left", "top")) else -1]
    write_video("in.mkv", [(np.vstack if "top" in tag else np.hstack)(views)] * 20, tag=tag, subtitles=True)
    (path,) = upscaled(cli, "in.mkv", "-o", "out")
    assert_eyes(next(iter(ssrt.read(path))), 64, 64)
    assert packets(path, "subtitles") == packets("in.mkv", "subtitles") != []
    with av.open(path) as file:
        assert file.streams.video[0].metadata["stereo_mode"] == tag


@pytest.mark.parametrize(
    ("form", "colours"),
    [("yuv420p10le", (9, 1, 9, 16)), ("yuv444p", (1, 2, 1, 1)), ("yuv420p", (6, 1, 6, 6))],
)
def test_depth_colours_and_rotation_are_kept(cli, form, colours):
    flat = np.full((3, 32, 64, 3), (50_123, 9_876, 30_303), np.uint16)
    write_video("in_FSBS.mp4", flat, "libx265", form=form, colours=colours, rotation=90)
    before, after = (
        decoded_frames(path)[0] for path in ("in_FSBS.mp4", *upscaled(cli, "in_FSBS.mp4", "-o", "."))
    )
    assert (after.colorspace, after.color_range, after.color_primaries, after.color_trc) == colours
    assert (after.format.name, after.rotation) == (form, 90)
    for old, new in zip(before.planes, after.planes, strict=True):
        first = [int.from_bytes(bytes(plane)[: 1 + ("10" in form)], "little") for plane in (old, new)]
        assert abs(first[0] - first[1]) <= 1


def test_two_files_stay_apart_or_are_packed(cli):
    for name, view in zip(("a.mp4", "b.mp4"), eyes(32, 32), strict=True):
        write_video(name, [view] * 6)
    assert upscaled(cli, "a.mp4", "b.mp4", "-o", ".") == ["a_x2.mp4", "b_x2.mp4"]
    assert_eyes(list(ssrt.read("a_x2.mp4", "b_x2.mp4"))[5], 64, 64)
    assert_eyes(list(ssrt.read(*upscaled(cli, "a.mp4", "b.mp4", "-o", "both.mkv", "--to=cross")))[5], 64, 64)


def test_a_time_range(cli, refused):
    write_video("in.mkv", numbered_frames(30), tag="left_right", sound=True)
    (path,) = upscaled(cli, "in.mkv", "-o", "part.mkv", "--start=0.39", "--end=0:00.75")
    assert bars(path) == list(range(10, 19))
    assert times(path)[0] < 40
    assert packets(path, "audio")[-1][0] == pytest.approx(0.35, abs=0.04)
    refused(["upscale", "in.mkv", "-o", "none.mkv", "--start=9", *QUICK], "in.mkv", "time range")


def test_quality_sets_the_size(cli):
    write_video("in.mkv", np.random.default_rng(0).integers(256, size=(3, 32, 64, 3), dtype=np.uint8))
    low, high = (
        upscaled(cli, "in.mkv", "--layout=sbs", "-o", f"{n}.mkv", "--quality", n)[0] for n in (30, 95)
    )
    assert Path(low).stat().st_size < Path(high).stat().st_size / 2


def test_a_cut_off_video_gives_what_is_there_and_fails(cli):
    write_video("in.mkv", numbered_frames(30), "ffv1", tag="left_right")
    Path("in.mkv").write_bytes(Path("in.mkv").read_bytes()[: Path("in.mkv").stat().st_size * 2 // 3])
    result = cli("upscale", "in.mkv", "-o", "out.mkv", *QUICK)
    assert result.code == 1
    assert "in.mkv: the video is cut off" in result.err
    assert 10 < len(found := bars("out.mkv")) < 30
    assert found == list(range(len(found)))


def test_what_a_container_cannot_hold_is_refused(refused):
    write_video("in.mkv", numbered_frames(2), tag="left_right", sound=True)
    refused(["upscale", "in.mkv", "-o", "out.mp4", "--codec=ffv1"], "out.mp4", "ffv1")
    refused(["upscale", "in.mkv", "-o", "out.png"], "out.png", "a video")


def test_python_maps_a_video_as_it_is_written(tmp_path):
    write_video(tmp_path / "in.mkv", numbered_frames(6), tag="left_right")
    video = ssrt.read(tmp_path / "in.mkv").map(ssrt.load("bicubic", scale=2))
    assert bars(*ssrt.write(tmp_path / "out.mp4", video)) == list(range(6))


def test_the_search_ignores_jitter_but_follows_a_change():
    def guide(rows, disparities=(-20, 20)):
        return Guide(disparities, torch.full((4, 4), float(rows), dtype=torch.float64))

    assert steady.still_serves(guide(3), guide(3.3, (-21, 21)))
    assert not steady.still_serves(guide(3), guide(5))
    assert not steady.still_serves(guide(3), guide(3, (-20, 90)))


@pytest.mark.slow
def test_mv_hevc_gives_its_second_view_as_the_left_eye():
    path = shared("samples/water_mvhevc.mov")
    (left, right), base = next(iter(ssrt.read(path))), decoded_frames(path)[0].to_ndarray(format="rgb48le")
    assert np.abs(right.astype(int) - base).mean() < np.abs(left.astype(int) - base).mean()


def test_a_real_360_degree_video_keeps_its_projection(cli):
    (path,) = upscaled(cli, shared("samples/campus_st3d.mp4"), "-o", ".", "--end=0.05")
    first, second = decoded_frames(path)
    assert {"SPHERICAL", "STEREO3D"} <= {kind.name for kind in first.side_data}
    assert (second.pts - first.pts) * first.time_base == Fraction(1001, 30000)
