import json

import numpy as np
import pytest
import torch
from helpers import noise, random_model, shared
from PIL import Image
from skimage.metrics import peak_signal_noise_ratio, structural_similarity

import ssrt
from ssrt.datasets.discovery import find_scenes
from ssrt.datasets.downscale import downscale
from ssrt.datasets.scenes import read_views
from ssrt.evaluation.metrics import psnr, ssim
from ssrt.evaluation.scoring import psnr_and_stereo_gain


def write_scene(folder, name, height=26, width=83):
    (folder / "hr" / name).mkdir(parents=True)
    for side in (0, 1):
        Image.fromarray(noise(height, width, seed=side)).save(folder / "hr" / name / f"hr{side}.png")


def test_metrics_equal_scikit_images():
    truth = noise(19, 33) / 255
    picture = (0.7 * truth + 0.3 * noise(19, 33, seed=1) / 255).clip(0, 1)
    tensors = [torch.from_numpy(each).permute(2, 0, 1) for each in (picture, truth)]
    assert psnr(*tensors) == pytest.approx(peak_signal_noise_ratio(truth, picture, data_range=1), abs=1e-9)
    expected = structural_similarity(truth, picture, channel_axis=2, data_range=1)
    assert ssim(*tensors) == pytest.approx(expected, abs=1e-9)


def test_downscale_x2_in_whole_numbers():
    def shrink(rows):
        mirrored = np.concatenate([rows[2::-1], rows, rows[:-4:-1]]).astype(int)
        taps = np.array([-3, -9, 29, 111, 111, 29, -9, -3])
        sums = [np.tensordot(taps, mirrored[top : top + 8], 1) for top in range(0, len(rows), 2)]
        return ((np.array(sums) + 128) // 256).clip(0, 255).swapaxes(0, 1)

    for picture in (noise(40, 50), noise(40, 50) // 128 * 255):
        np.testing.assert_array_equal(downscale(picture, 2), shrink(shrink(picture)))


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_downscale_is_pillows_kernel_away_from_borders(scale):
    picture = 64 + noise(48, 60) // 2  # Pillow clamps in another order, so stay clear of the ends.
    theirs = Image.fromarray(picture).resize((60 // scale, 48 // scale), Image.Resampling.BICUBIC)
    assert np.abs(downscale(picture, scale).astype(int) - theirs)[2:-2, 2:-2].max() <= 1
    assert downscale(picture[:scale, :scale], scale).shape == (1, 1, 3)


@pytest.mark.parametrize("scale", [2, 4])
def test_downscale_gives_the_authors_inputs_bit_for_bit(scale):
    for scene in find_scenes(shared("data/test/Middlebury"), scale):
        for truth, theirs in zip(read_views(scene.truth), read_views(scene.inputs), strict=True):
            np.testing.assert_array_equal(downscale(truth, scale), theirs)


@pytest.mark.parametrize(
    ("name", "scale", "pair_psnr", "pair_ssim", "left_psnr"),
    [
        ("Middlebury", 2, 30.807, 0.9024, 30.671),
        ("ETH3D", 2, 32.161, 0.9100, 32.024),
        ("Middlebury", 4, 26.519, 0.7584, 26.394),
        ("ETH3D", 4, 28.071, 0.7874, 27.963),
    ],
)
def test_bicubic_scores_as_published(cli, name, scale, pair_psnr, pair_ssim, left_psnr):
    report = json.loads(
        cli("eval", shared(f"data/test/{name}"), "--model=bicubic", "--scale", scale, "--json").out
    )
    assert report["pair"]["psnr"] == pytest.approx(pair_psnr, abs=0.001)
    assert report["pair"]["ssim"] == pytest.approx(pair_ssim, abs=0.0001)
    assert report["left"]["psnr"] == pytest.approx(left_psnr, abs=0.001)


def test_missing_inputs_are_made_and_given_ones_are_used(cli, tmp_path):
    def run():
        return json.loads(cli("eval", ".", "--model=bicubic", "--scale=3", "--json").out)

    write_scene(tmp_path, "a")
    made = run()
    assert [scene["name"] for scene in made["scenes"]] == ["a"]
    (tmp_path / "lr_x3/a").mkdir(parents=True)
    for side in (0, 1):
        Image.fromarray(downscale(noise(26, 83, seed=side)[:24, :81], 3)).save(f"lr_x3/a/lr{side}.png")
    assert run() == made
    Image.new("RGB", (27, 8)).save("lr_x3/a/lr1.png")
    assert run()["pair"]["psnr"] < made["pair"]["psnr"]
    assert run()["left"] == made["left"]


def test_narrow_and_perfect_scenes_give_valid_json(cli, tmp_path):
    for name in ("black_L.png", "black_R.png"):
        Image.new("RGB", (40, 40)).save(tmp_path / name)
    report = json.loads(cli("eval", ".", "--model=bicubic", "--json").out)
    assert (report["pair"], report["left"]) == ({"psnr": None, "ssim": 1}, None)
    *_, mean, _method, legend = cli("eval", ".", "--model=bicubic").out.splitlines()
    assert mean.split() == ["mean", "inf", "1.0000", "-", "-", "inf"]
    assert "first 64 columns" in legend


def test_bad_sets(refused, tmp_path):
    refused(["eval", "absent"], "absent", "no such folder")
    refused(["eval", "."], "no scenes")
    write_scene(tmp_path, "a")
    (tmp_path / "lr_x4/a").mkdir(parents=True)
    refused(["eval", "."], "lr0.png", "No such file")
    for side in (0, 1):
        Image.new("RGB", (5, 5)).save(f"lr_x4/a/lr{side}.png")
    refused(["eval", "."], "lr0.png", "should be 20x6")


def test_stereo_gain_is_zero_only_without_merges(tmp_path):
    write_scene(tmp_path, "a")
    scenes = find_scenes(tmp_path, 4)
    assert psnr_and_stereo_gain(ssrt.load(random_model(merges=0)), scenes)[1] == 0
    assert psnr_and_stereo_gain(ssrt.load(random_model(merges=1)), scenes)[1] != 0


def test_a_sweep_gives_what_each_search_gives_alone(cli, tmp_path, weights_x2):
    write_scene(tmp_path, "a")
    command = ["eval", ".", "--model", weights_x2]
    sweep = json.loads(cli(*command, "--search=0,2", "--json").out)["sweep"]
    alone = [json.loads(cli(*command, "--search", search, "--json").out) for search in (0, 2)]
    assert [(each["search"], each["pair"]) for each in sweep] == [
        (each["search"], each["pair"]) for each in alone
    ]
    assert sweep[0]["pair"] != sweep[1]["pair"]
    _header, *rows, _legend = cli(*command, "--search=0,2").out.splitlines()
    assert [row[:5] for row in rows] == ["n = 0", "n = 2"]
    assert cli(*command, "--search=0,x").code == 2


def test_an_unreadable_scene_is_named_and_the_rest_are_scored(cli, tmp_path):
    write_scene(tmp_path, "a")
    write_scene(tmp_path, "b")
    (tmp_path / "hr/b/hr1.png").write_text("no picture")
    result = cli("eval", ".", "--model=bicubic", "--json")
    assert result.code == 1
    assert "hr1.png: not a picture" in result.err
    assert [scene["name"] for scene in json.loads(result.out)["scenes"]] == ["a"]
