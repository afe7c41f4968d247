"""The weights and the example that ship in the package."""

import json

import pytest
from helpers import shared
from PIL import Image

import ssrt
from ssrt.evaluation.scoring import evaluate
from ssrt.jobs.demo import EXAMPLE
from ssrt.training.reading import read_recipe


def test_the_weights_beat_bicubic_on_the_example_in_both_precisions():
    bicubic = evaluate(ssrt.load("bicubic"), [EXAMPLE]).pair.psnr
    fp32, bf16 = (evaluate(ssrt.load(precision=each), [EXAMPLE]).pair.psnr for each in ("fp32", "bf16"))
    assert fp32 > bicubic + 1.5
    assert bf16 == pytest.approx(fp32, abs=0.02)


def test_the_weights_score_on_middlebury(cli):
    assert json.loads(cli("eval", shared("data/test/Middlebury"), "--json").out)["pair"]["psnr"] >= 28.0


def test_the_bundled_recipe_describes_the_bundled_network():
    assert read_recipe("clean-x4").model == ssrt.load_weights().config


def test_demo_takes_a_free_name_unless_given_one(cli, refused):
    assert [cli("demo").out for _ in range(2)] == ["ssrt-demo.png\n", "ssrt-demo-2.png\n"]
    refused(["demo", "-o", "ssrt-demo.png"], "ssrt-demo.png", "--overwrite")
    assert cli("demo", "-o", "folder", "--model=bicubic").code == 0
    with Image.open("ssrt-demo.png") as ours, Image.open("folder/demo_x4.png") as bicubic:
        before, after = (10, 40, 490, 400), (500, 40, 980, 400)
        assert bicubic.crop(after).tobytes() == ours.crop(before).tobytes() != ours.crop(after).tobytes()
