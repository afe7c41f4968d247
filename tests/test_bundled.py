"""The weights and the example that ship in the package."""

import json

import pytest
from helpers import shared
from PIL import Image

import ssrt
from ssrt.evaluation.methods import Model
from ssrt.evaluation.scoring import evaluate, psnr_and_stereo_gain
from ssrt.jobs.demo import EXAMPLE
from ssrt.training.reading import read_recipe
from ssrt.training.validation import DegradedScene

ON_THE_EXAMPLE = {
    ("clean", 2): 30.73,
    ("clean", 3): 26.46,
    ("clean", 4): 24.25,
    ("photo", 2): 28.84,
    ("photo", 3): 25.22,
    ("photo", 4): 23.31,
}
"""Pair PSNR, to catch damage. The example is a test scene, so it never decides between weights."""


def test_the_weights_beat_bicubic_on_the_example_in_both_precisions():
    bicubic = evaluate(Model(ssrt.load("bicubic")), [EXAMPLE]).pair.psnr
    fp32, bf16 = (
        evaluate(Model(ssrt.load(precision=each)), [EXAMPLE]).pair.psnr for each in ("fp32", "bf16")
    )
    assert fp32 > bicubic + 1.5
    assert bf16 == pytest.approx(fp32, abs=0.02)


def test_the_weights_score_on_middlebury(cli):
    assert json.loads(cli("eval", shared("data/test/Middlebury"), "--json").out)["pair"]["psnr"] >= 28.8


@pytest.mark.parametrize(("name", "scale"), ON_THE_EXAMPLE)
def test_the_weights_are_undamaged_and_use_the_second_view(name, scale):
    upscale = ssrt.load(name, scale=scale, precision="fp32")
    assert evaluate(Model(upscale), [EXAMPLE]).pair.psnr == pytest.approx(
        ON_THE_EXAMPLE[name, scale], abs=0.02
    )
    suited = DegradedScene(EXAMPLE.name, EXAMPLE.truth, recipe=read_recipe(f"{name}-x{scale}"))
    assert psnr_and_stereo_gain(upscale, [suited])[1] > 0.1
    assert read_recipe(f"{name}-x{scale}").model == ssrt.load_weights(name, scale=scale).config


def test_demo_takes_a_free_name_unless_given_one(cli, refused):
    assert [cli("demo").out for _ in range(2)] == ["ssrt-demo.png\n", "ssrt-demo-2.png\n"]
    refused(["demo", "-o", "ssrt-demo.png"], "ssrt-demo.png", "--overwrite")
    assert cli("demo", "-o", "folder", "--model=bicubic").code == 0
    with Image.open("ssrt-demo.png") as ours, Image.open("folder/demo_x4.png") as bicubic:
        before, after = (10, 40, 490, 400), (500, 40, 980, 400)
        assert bicubic.crop(after).tobytes() == ours.crop(before).tobytes() != ours.crop(after).tobytes()
