import json
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import TINY, noise
from PIL import Image

import ssrt
from ssrt.evaluation.downscale import downscale
from ssrt.training import loop
from ssrt.training.optimisers import build_optimisers, learning_rate
from ssrt.training.patches import Patches, augment
from ssrt.training.recipe import Data, Optimiser, Recipe, read_recipe

RECIPE = f"""
steps = 30
checkpoint_every = 10
[model]
scale = 2
initial_gain = 0.1
{chr(10).join(f"{name} = {value}" for name, value in TINY.items())}
[data]
batch = 2
height = 8
width = 8
[optimiser]
name = "muon"
"""
COMMAND = ["train", "recipe.toml", "--data=data", "--device=cpu", "--precision=fp32"]


@pytest.fixture
def data(tmp_path):
    """One pair of a flat scene with a disparity of 8, and a recipe for it."""
    scene = noise(10, 18).repeat(4, 0).repeat(4, 1) // 2 + noise(40, 72) // 8
    (tmp_path / "data").mkdir()
    Image.fromarray(scene[:, :64]).save(tmp_path / "data/scene_L.png")
    Image.fromarray(scene[:, 8:]).save(tmp_path / "data/scene_R.png")
    (tmp_path / "recipe.toml").write_text(RECIPE)
    return tmp_path / "data"


def test_training_learns_and_leaves_a_usable_model(cli, data):
    result = cli(*COMMAND, "-o", "run", "--val=data", "--steps=25")
    assert Path(result.out.strip()) == Path("run/model.safetensors")
    metrics = [json.loads(line) for line in Path("run/metrics.jsonl").read_text().splitlines()]
    assert [row["step"] for row in metrics] == [10, 20, 25]
    assert metrics[-1]["loss"] < metrics[0]["loss"]
    report = json.loads(
        cli("eval", "data", "--model=run/model.safetensors", "--precision=fp32", "--json").out
    )
    assert report["pair"]["psnr"] == pytest.approx(metrics[-1]["psnr"])


def test_a_resumed_run_ends_like_an_unbroken_one(data, tmp_path):
    def interrupt(share):
        if share > 0.5:
            raise KeyboardInterrupt

    recipe, shares = read_recipe(str(tmp_path / "recipe.toml")), []
    with pytest.raises(KeyboardInterrupt):
        loop.train(recipe, data, tmp_path / "broken", device="cpu", progress=interrupt)
    resumed = loop.train(recipe, data, tmp_path / "broken", device="cpu", progress=shares.append)
    assert len(shares) == 20
    assert resumed.read_bytes() == loop.train(recipe, data, tmp_path / "whole", device="cpu").read_bytes()


def test_a_folder_that_is_not_this_run_is_left_alone(cli, refused, data):
    cli(*COMMAND, "-o", "run", "--steps=1")
    refused([*COMMAND, "-o", "run", "--steps=2"], "checkpoint.pt", "steps was 1 and is now 2")
    Path("run/checkpoint.pt").write_text("damaged")
    refused([*COMMAND, "-o", "run", "--steps=1"], "checkpoint.pt", "damaged")
    Path("run/checkpoint.pt").unlink()
    refused([*COMMAND, "-o", "run", "--steps=1"], "model.safetensors", "exists")


def test_divergence_never_reaches_the_checkpoint(cli, data):
    Path("recipe.toml").write_text(RECIPE + "rate = 1e30")
    result = cli(*COMMAND, "-o", "run")
    assert result.code == 1
    assert "diverged" in result.err
    assert all(weight.isfinite().all() for weight in torch.load("run/checkpoint.pt")["model"].values())


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("step = 3", "unknown setting 'step'"),
        ("[data]\nbatch = '4'", "batch must be of type int"),
        ("[model]\nwindow = 5", "window must be even"),
        ("model = 3", "expected a table"),
        ("version = 2", "version must be 1"),
        ("", "empty"),
        ("steps = ", "not valid TOML"),
    ],
)
def test_a_wrong_recipe_is_named(refused, data, text, words):
    Path("recipe.toml").write_text(text)
    refused([*COMMAND, "-o", "run"], "recipe.toml", words)


def test_bad_pictures_are_named_and_skipped(cli, data):
    for side in "LR":
        (data / f"text_{side}.png").write_text("no picture")
        Image.new("RGB", (5, 5)).save(data / f"small_{side}.png")
    result = cli(*COMMAND, "-o", "run", "--steps=1")
    assert result.code == 0
    assert "text_L.png: not a picture" in result.err
    assert "small_L.png: smaller than" in result.err


def test_batches_hold_overlapping_patches_and_their_exact_inputs(data):
    patches = Patches(
        data, Recipe(model=ssrt.Config(scale=2), data=Data(batch=40, height=8, width=8, overlap=True))
    )
    inputs, truth = ((255 * each).round().byte().permute(0, 2, 3, 1).numpy() for each in patches.batch(3))
    np.testing.assert_array_equal(inputs, [downscale(patch, 2) for patch in truth])
    # The others begin in the columns that only the left view sees.
    assert (truth[:40] == truth[40:]).all(axis=(1, 2, 3)).mean() > 0.7
    assert not torch.equal(patches.batch(3)[1], patches.batch(4)[1])


def test_augmentation_keeps_the_sign_of_disparity():
    scene = noise(6, 20)
    for seed in range(12):
        left, right = augment([scene[:, :16], scene[:, 4:]], np.random.default_rng(seed))
        np.testing.assert_array_equal(left[:, 4:], right[:, :-4])


@pytest.mark.parametrize("name", ["adamw", "muon"])
def test_every_weight_has_one_optimiser_and_vectors_do_not_decay(name):
    model = ssrt.SSRT(ssrt.Config(**TINY))
    groups = [group for each in build_optimisers(model, Optimiser(name=name)) for group in each.param_groups]
    decays = [(id(weight), group["weight_decay"]) for group in groups for weight in group["params"]]
    assert sorted(decays) == sorted((id(weight), 1e-4 * (weight.ndim > 1)) for weight in model.parameters())


def test_the_rate_warms_up_then_follows_a_cosine():
    settings = Optimiser(rate=1.0, final_rate=0.2, warmup_steps=3)
    assert [learning_rate(settings, step, 100) for step in (0, 50, 100)] == pytest.approx([0.25, 0.6, 0.2])
