"""Data sets, laid out as they are downloaded."""

import json

import pytest
from helpers import write_pictures

from ssrt.datasets.discovery import find_pictures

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
