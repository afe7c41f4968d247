"""The weights and the example that ship in the package."""

import json
from itertools import product

import numpy as np
import pytest
import torch
from helpers import shared
from oracle import FLOAT32_ENGINES, assert_engine_equals_model
from PIL import Image
from specimens import scene

import ssrt
from ssrt.diagnostics.demo import EXAMPLE
from ssrt.evaluation.methods import Model
from ssrt.evaluation.scoring import evaluate, psnr_and_stereo_gain
from ssrt.training.reading import read_recipe
from ssrt.training.validation import DegradedScene
from ssrt.weights.bundled import bundled_models

ON_THE_EXAMPLE = {
    ("clean", 2): 32.36,
    ("clean", 3): 27.74,
    ("clean", 4): 25.12,
    ("clean-small", 2): 31.47,
    ("clean-small", 3): 27.10,
    ("clean-small", 4): 24.53,
    ("photo", 2): 30.28,
    ("photo", 3): 26.18,
    ("photo", 4): 24.06,
    ("fast", 2): 28.76,
    ("fast", 3): 25.32,
    ("fast", 4): 23.35,
}
"""Pair PSNR, to catch damage. The example is a test scene, so it never decides between weights."""

LANCZOS_ON_THE_CAMERA_SET = 22.16


def test_the_weights_beat_bicubic_on_the_example_in_each_precision():
    bicubic = evaluate(Model(ssrt.load("bicubic")), [EXAMPLE]).pair.psnr
    fp32, *others = (
        evaluate(Model(ssrt.load(precision=each)), [EXAMPLE]).pair.psnr for each in ("fp32", "bf16", "auto")
    )
    assert fp32 > bicubic + 1.5
    assert others == pytest.approx([fp32, fp32], abs=0.02)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("scale", "psnr", "ssim"), [(4, 29.757, 0.8507), (3, 31.849, 0.9019), (2, 35.812, 0.9558)]
)
def test_clean_scores_on_middlebury(cli, scale, psnr, ssim):
    scores = json.loads(cli("eval", shared("data/test/Middlebury"), "--scale", scale, "--json").out)["pair"]
    assert scores == {"psnr": pytest.approx(psnr, abs=0.005), "ssim": pytest.approx(ssim, abs=2e-4)}


@pytest.mark.parametrize("scale", bundled_models()["clean"])
@pytest.mark.parametrize("engine", FLOAT32_ENGINES, indirect=True)
def test_clean_gives_the_plain_models_result_on_every_engine(engine, scale):
    torch.manual_seed(0)
    assert_engine_equals_model(ssrt.load_weights("clean", scale=scale), engine, 20, 40, 0)


@pytest.mark.parametrize(("name", "scale"), ON_THE_EXAMPLE)
def test_the_weights_are_undamaged_and_use_the_second_view(name, scale):
    upscale = ssrt.load(name, scale=scale, precision="fp32")
    assert evaluate(Model(upscale), [EXAMPLE]).pair.psnr == pytest.approx(
        ON_THE_EXAMPLE[name, scale], abs=0.02
    )
    family = name.removesuffix("-small")
    recipe = read_recipe(name, {"model": {"scale": scale}})
    suited = DegradedScene(EXAMPLE.name, EXAMPLE.truth, recipe=recipe)
    assert psnr_and_stereo_gain(upscale, [suited])[1] > {"clean": 0.2, "photo": 0.1, "fast": 0.05}[family]


@pytest.mark.slow
def test_photo_scores_on_camera_files_and_fast_has_two_thirds_of_its_gain(cli):
    scores = json.loads(cli("eval", shared("data/camera"), "--model=fast", "--model=photo", "--json").out)
    fast, photo = (each["pair"]["psnr"] - LANCZOS_ON_THE_CAMERA_SET for each in scores["results"])
    assert fast > 2 / 3 * photo
    assert photo + LANCZOS_ON_THE_CAMERA_SET >= 23.6


@pytest.mark.slow
def test_the_large_models_score_on_camera_files(cli):
    models = "--model=photo-large", "--model=natural"
    scores = json.loads(cli("eval", shared("data/camera"), *models, "--metrics=agreement", "--json").out)
    faithful, natural = scores["results"]
    assert faithful["pair"]["psnr"] >= 23.9
    assert natural["pair"]["psnr"] >= 23.1
    assert natural["pair"]["agreement"] >= 0.85


@pytest.mark.parametrize("other", [np.zeros_like, np.flipud], ids=["blank", "unrelated"])
def test_a_useless_view_does_photo_large_no_harm(other):
    (inputs, truth), upscale = EXAMPLE.load(4), ssrt.load("photo-large")
    left, right = (np.ascontiguousarray(each.permute(1, 2, 0).numpy()) for each in inputs)
    alone, beside = (upscale(left, view, 0)[0] for view in (left, other(right)))
    wanted = truth[0].permute(1, 2, 0).numpy()
    assert ssrt.metrics.psnr(beside, wanted) > ssrt.metrics.psnr(alone, wanted) - 0.1


@pytest.mark.parametrize("level", [20, 128, 230])
def test_natural_draws_no_grid_on_a_plain_surface(level):
    plain = np.full((48, 48, 3), level, np.uint8)
    assert np.abs(ssrt.load("natural")(plain, plain)[0][16:-16, 16:-16] - float(level)).max() <= 2


@pytest.mark.parametrize("gains", [(1.2, 1, 0.8), (0.8, 1, 1.2)])
@pytest.mark.parametrize(
    ("name", "scale"),
    [*product(["photo", "fast"], [2, 3, 4]), ("fast-hd", 2), ("photo-large", 4), ("natural", 4)],
)
def test_a_view_keeps_its_colour_beside_another_white_balance(name, scale, gains):
    (left, right), upscale = scene(160), ssrt.load(name, scale=scale)
    tinted = (right * gains).clip(0, 255).round().astype(np.uint8)
    shift = np.subtract(upscale(left, tinted)[0], upscale(left, right)[0], dtype=float)
    assert np.abs(shift.mean(axis=(0, 1))).max() <= 1


@pytest.mark.parametrize(("name", "scale"), list(product(["photo", "fast"], [2, 3, 4])))
def test_sunlit_leaves_are_not_joined_into_strokes(name, scale):
    leaves = np.add(np.random.default_rng(0).normal(0, 40, (64, 64, 1)), (130, 130, 100)).clip(0, 255)
    leaves = leaves.astype(np.uint8)

    def power_finer_than_the_input(model):
        grey = ssrt.load(model, scale=scale)(leaves, leaves)[0].mean(axis=2)
        is_fine = np.abs(np.fft.fftfreq(len(grey))) > 0.5 / scale
        return (np.abs(np.fft.fft2(grey)[is_fine[:, None] | is_fine]) ** 2).sum()

    # A network that draws strokes here has two to three times bicubic's power.
    assert power_finer_than_the_input(name) < 2 * power_finer_than_the_input("bicubic")


@pytest.mark.parametrize(("name", "scale"), [("fast", 2), ("fast", 3), ("fast", 4), ("fast-hd", 2)])
def test_fast_flickers_no_more_than_lanczos(name, scale):
    still, upscale = np.array(scene(160)), ssrt.load(name, scale=scale)
    frames = (still + np.random.default_rng(0).normal(0, 3, (2, *still.shape))).clip(0, 255).round()
    frames, size = frames.astype(np.uint8), (scale * still.shape[2], scale * still.shape[1])
    ours = [upscale(*pair)[0] for pair in frames]
    lanczos = [Image.fromarray(pair[0]).resize(size, Image.Resampling.LANCZOS) for pair in frames]
    assert np.diff(np.array(ours, float), axis=0).std() < np.diff(np.array(lanczos, float), axis=0).std()


def test_demo_takes_a_free_name_unless_given_one(cli, refused):
    assert [cli("demo").out for _ in range(2)] == ["ssrt-demo.png\n", "ssrt-demo-2.png\n"]
    refused(["demo", "-o", "ssrt-demo.png"], "ssrt-demo.png", "--overwrite")
    assert cli("demo", "-o", "folder", "--model=bicubic").code == 0
    with Image.open("ssrt-demo.png") as ours, Image.open("folder/demo_x4.png") as bicubic:
        before, after = (10, 40, 490, 400), (500, 40, 980, 400)
        assert bicubic.crop(after).tobytes() == ours.crop(before).tobytes() != ours.crop(after).tobytes()
