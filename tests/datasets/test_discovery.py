"""Data sets, laid out as they are downloaded."""

import json
from pathlib import Path

import pytest
import torch
from helpers import noise, write_pictures
from PIL import Image
from specimens import scene

import ssrt
from ssrt.datasets.discovery import find_pictures
from ssrt.training.data.batches import Batches
from ssrt.training.data.files import find_training_files
from ssrt.training.data.store import decode_scene, fill_store
from ssrt.training.recipe import Data, Recipe

LAYOUTS = {
    "Flickr1024": ("Train/001", "Train/001_L.png", "Train/001_R.png", []),
    "Middlebury 2014": ("Bike", "Bike/im0.png", "Bike/im1.png", ["Bike/im1E.png", "Bike/im1L.png"]),
    "Middlebury 2021": ("data/a", "data/a/im0.png", "data/a/im1.png", ["data/a/ambient/L0/im0e0.png"]),
    "Middlebury 2006": ("Art", "Art/view1.png", "Art/view5.png", ["Art/disp1.png", "Art/view3.png"]),
    "Middlebury 2003": ("cones", "cones/im2.ppm", "cones/im6.ppm", ["cones/im3.ppm"]),
    "KITTI 2015": (
        "training/0_10",
        "training/image_2/0_10.png",
        "training/image_3/0_10.png",
        ["training/disp_occ_0/0_10.png", "training/obj_map/0_10.png"],
    ),
    "KITTI 2012": ("0_10", "colored_0/0_10.png", "colored_1/0_10.png", ["image_0/0_10.png"]),
    "KITTI raw": ("drive/0", "drive/image_02/data/0.png", "drive/image_03/data/0.png", []),
    "benchmark": ("a", "hr/a/hr0.png", "hr/a/hr1.png", ["lr_x2/a/lr0.png", "lr_x2/a/lr1.png"]),
    "zipped on a Mac": ("é 1", "é 1_L.JPG", "é 1_R.JPG", ["._é 1_L.JPG", "__MACOSX/._é 1_R.JPG"]),
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.slow
def test_each_layout_gives_its_pair_and_nothing_else(cli, tmp_path, layout):
    name, left, right, extras = LAYOUTS[layout]
    write_pictures(tmp_path / "set", left, right, *extras)
    contents = find_pictures(tmp_path / "set")
    views = tmp_path / "set" / left, tmp_path / "set" / right
    assert [(scene.name, scene.truth) for scene in contents.scenes] == [(name, views)]
    assert contents.singles == contents.unpaired == []
    assert json.loads(cli("eval", "set", "--model=bicubic", "--json").out)["scenes"][0]["name"] == name
    assert "on 1 pairs and 0" in cli("train", "smoke", "--data=set", "-o", "run", "--steps=1").err


def test_a_view_without_its_partner_is_no_photograph(tmp_path):
    write_pictures(tmp_path, "a_R.png", "b/im0.png", "image_2/c.png", "photo.png")
    contents = find_pictures(tmp_path)
    assert (contents.scenes, contents.singles) == ([], [tmp_path / "photo.png"])
    for line, missing in zip(contents.unpaired, ["a_L.png", "b/im1.png", "image_3/c.png"], strict=True):
        assert f"{tmp_path / missing}, is missing" in line


def test_linked_folders_are_followed_but_not_in_circles(tmp_path):
    write_pictures(tmp_path, "elsewhere/a_L.png", "elsewhere/a_R.png")
    (tmp_path / "set").mkdir()
    (tmp_path / "set/link").symlink_to(tmp_path / "elsewhere")
    (tmp_path / "elsewhere/back").symlink_to(tmp_path / "set")
    assert [scene.name for scene in find_pictures(tmp_path / "set").scenes] == ["link/a"]


def test_stereo_files_are_scenes_and_what_is_left_out_is_named(cli):
    left, right = scene(200)
    ssrt.write("set/a.mpo", (left[3:], right[:-3]))
    ssrt.write("set/b.jps", (left, right))
    write_pictures(Path("set"), "left/c.png", "right/c.png")
    Path("set/cut.mpo").write_bytes(b"nothing")
    Path("set/film.mp4").touch()
    result = cli("eval", "set", "--model=bicubic", "--json")
    assert [each["name"] for each in json.loads(result.out)["scenes"]] == ["a", "b", "c"]
    trained = cli("train", "smoke", "--data=set", "-o", "run", "--steps=1").err
    assert "on 3 pairs" in trained
    assert all(name in err for name in ("cut.mpo", "film.mp4") for err in (result.err, trained))
    assert len(decode_scene(find_pictures(Path("set")).scenes[0], Recipe())[0]) == len(left) - 6


def test_a_run_of_the_first_release_resumes_without_the_pairs_that_it_did_not_see(cli, data):
    command = ["train", "smoke", "--data", data, "-o", "run", "--steps=2"]
    cli(*command, "--stop-after=0")
    torch.save(torch.load("run/checkpoint.pt") | {"version": 1}, "run/checkpoint.pt")
    ssrt.write(data / "unseen.mpo", tuple(scene(200)))
    result = cli(*command)
    assert result.code == 0, result.err
    assert "on 1 pairs" in result.err


@pytest.mark.parametrize("seed", range(4))
def test_a_sets_own_inputs_are_cut_and_turned_with_their_truth(tmp_path, seed):
    for eye in (0, 1):
        small = noise(20, 30, seed=eye)
        for name, picture in (
            (f"hr/a/hr{eye}.png", small.repeat(4, 0).repeat(4, 1)),
            (f"lr_x4/a/lr{eye}.png", 255 - small),
        ):
            (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray(picture).save(tmp_path / name)
    recipe = Recipe(seed=seed, data=Data(batch=4, height=8, width=12, overlap=True, jitter=3))
    store = fill_store(find_training_files([tmp_path], recipe), recipe, tmp_path)
    inputs, truth, _ = next(Batches(store, recipe, torch.device("cpu")).stream(0))
    torch.testing.assert_close(1 - inputs.repeat_interleave(4, -1).repeat_interleave(4, -2), truth)
