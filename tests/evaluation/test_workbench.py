"""Tables of several methods, other methods' pictures, and the further measures."""

import csv
import json
from pathlib import Path

import huggingface_hub
import numpy as np
import pytest
import torch
from helpers import noise, shared, write_pictures
from PIL import Image
from specimens import scene

import ssrt
from ssrt.evaluation import lpips


@pytest.fixture
def sets(cli):
    for name in ("one", "two_&"):
        write_pictures(
            Path(name),
            *(f"hr/{each}/hr{eye}.png" for each in "ab" for eye in (0, 1)),
            size=(24 if name == "one" else 33, 80),
        )
    return "one", "two_&"


def scores(cli, *arguments):
    result = cli("eval", *arguments, "--json")
    assert result.code == 0, result.err
    return json.loads(result.out)


@pytest.mark.slow
def test_each_model_is_a_row_and_each_set_a_group_of_columns(cli, sets):
    command = [*sets, "--model=bicubic", "--model=clean"]
    alone = [[scores(cli, name, "--model", model)["pair"] for name in sets] for model in ("bicubic", "clean")]
    assert [each["pair"] for each in scores(cli, *command)["results"]] == [*alone[0], *alone[1]]
    rows = list(csv.DictReader(cli("eval", *command, "--format=csv").out.splitlines()))
    assert [(row["x4"], row["two_& pair PSNR"]) for row in rows] == [
        ("bicubic", f"{alone[0][1]['psnr']:.3f}"),
        ("clean", f"{alone[1][1]['psnr']:.3f}"),
    ]
    for style, heading in (
        ("text", "two_&"),
        ("markdown", "| two\\_\\& pair PSNR |"),
        ("latex", r"{4}{c}{two\_\&}"),
    ):
        table = cli("eval", *command, "--format", style).out
        assert heading in table
        assert all(
            f"{each['psnr']:.3f}" in line
            for line, row in zip([x for x in table.splitlines() if x.count(".") > 4], alone, strict=True)
            for each in row
        )


def test_saved_results_score_as_the_model_did_but_for_rounding(cli, refused, sets):
    ours = scores(cli, *sets, "--model=bicubic", "--save=saved")["results"]
    theirs = scores(cli, *sets, "--results=saved")["results"]
    assert [each["pair"]["psnr"] for each in theirs] == pytest.approx(
        [each["pair"]["psnr"] for each in ours], abs=0.01
    )
    assert scores(cli, "one", "--results=one/hr", "--metrics=disparity")["pair"] == {
        "psnr": None,
        "ssim": 1,
        "disparity": 0,
    }
    refused(["eval", *sets, "--save=saved"], "hr0.png", "--overwrite")
    refused(["eval", "one", "--save=one/hr", "--overwrite"], "hr0.png", "replace the truth")


@pytest.mark.parametrize(
    ("spoil", "words"),
    [(Path.unlink, "No such file"), (Image.new("RGB", (9, 9)).save, "9x9, and should be 80x24")],
)
def test_a_missing_or_wrongly_sized_result_is_named(cli, sets, spoil, words):
    scores(cli, "one", "--model=bicubic", "--save=saved")
    spoil(Path("saved/b/hr1.png"))
    result = cli("eval", "one", "--results=saved")
    assert result.code == 1
    assert str(Path("saved/b/hr1.png")) in result.err
    assert words in result.err


@pytest.mark.parametrize("shift", [0, 1, 3])
def test_the_error_in_disparity_is_how_far_one_view_has_moved(shift):
    left, right = scene(320)
    assert ssrt.metrics.disparity((left, np.roll(right, shift, 1)), (left, right)) == pytest.approx(
        shift, abs=0.1
    )
    assert ssrt.metrics.disparity([np.roll(view, shift, 1) for view in (left, right)], (left, right)) < 0.25


def test_the_measures_take_any_kind_of_picture_and_refuse_others():
    first, second = noise(20, 30), noise(20, 30, seed=1)
    expected = 10 * np.log10(255**2 / np.square(first - second.astype(float)).mean())
    assert ssrt.metrics.psnr(
        Image.fromarray(first), torch.from_numpy(second).movedim(2, 0) / 255
    ) == pytest.approx(expected)
    assert ssrt.metrics.ssim(first, first / 255) == pytest.approx(1)
    for call in (lambda: ssrt.metrics.psnr(first, second[1:]), lambda: ssrt.metrics.disparity(first, second)):
        with pytest.raises(ssrt.SSRTError):
            call()


@pytest.mark.slow
def test_lpips_is_that_of_its_authors_package(cli, vgg16):
    """The value is what `lpips` 0.1.4 gives for these two pictures, on the same VGG16."""
    first, second = (noise(12, 16, seed=seed).repeat(4, 0).repeat(4, 1) for seed in (0, 1))
    assert ssrt.metrics.lpips(first, second) == pytest.approx(0.46978, abs=1e-4)
    for folder, pictures in (("set/hr/a", [first, first]), ("other/a", [second, first])):
        Path(folder).mkdir(parents=True)
        for eye, picture in enumerate(pictures):
            Image.fromarray(picture).save(f"{folder}/hr{eye}.png")
    found = scores(cli, "set", "--results=other", "--metrics=lpips")["pair"]["lpips"]
    assert found == pytest.approx(ssrt.metrics.lpips(first, second) / 2)


def test_without_a_network_lpips_says_which_file_to_put_where(refused, sets, monkeypatch, tmp_path):
    def offline(*_):
        raise ConnectionError

    monkeypatch.setenv("TORCH_HOME", str(tmp_path / "torch"))
    monkeypatch.setattr(huggingface_hub, "try_to_load_from_cache", lambda *_: None)
    monkeypatch.setattr(huggingface_hub, "hf_hub_download", offline)
    lpips.shared_network.cache_clear()
    refused(
        ["eval", "one", "--metrics=lpips"],
        "timm/vgg16.tv_in1k/resolve/main/model.safetensors",
        str(tmp_path / "torch"),
    )


@pytest.mark.slow
def test_results_beside_a_benchmarks_truth_are_no_scenes(cli):
    assert len(scores(cli, shared("data/camera"), "--model=bicubic")["scenes"]) == 10
