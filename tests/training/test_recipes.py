import tomllib
from dataclasses import replace
from pathlib import Path

import pytest

import ssrt
from ssrt.training.reading import RECIPES, bundled_names, read_recipe
from ssrt.training.recipe import Loss, Optimiser


@pytest.mark.parametrize("name", bundled_names(RECIPES))
def test_each_bundled_recipe_takes_a_step(cli, data, name, request):
    recipe = read_recipe(name)
    if recipe.loss.perceptual:
        request.getfixturevalue("vgg16")
    Path("small.toml").write_text(f"base = '{name}'\ndata = {{ batch = 2, height = 4, width = 8 }}")
    assert cli("train", "small.toml", "--data=data", "-o", "run", "--steps=1").code == 0
    start = ssrt.load_weights(recipe.weights).config if recipe.weights and not recipe.grow else recipe.model
    assert ssrt.load_weights("run/model.safetensors").config == start


def test_the_bundled_recipes_stand_alone_and_use_every_loss():
    tables = [tomllib.loads(path.read_text()) for path in RECIPES.iterdir()]
    assert not [each for each in tables if "base" in each]
    assert {key for each in tables for key in each.get("loss", ())} | {"taught"} == vars(Loss()).keys()


@pytest.mark.parametrize("scale", [2, 4])
def test_the_papers_recipes(scale):
    recipe = read_recipe("paper-x4", {"model": {"scale": scale}})
    assert recipe.model == ssrt.Config(scale=scale)
    assert (recipe.steps, recipe.stochastic_depth) == (200_000, 0.1)
    assert (recipe.data.batch, recipe.data.height, recipe.data.width, recipe.data.mixup) == (32, 48, 96, 0.7)
    assert recipe.optimiser == Optimiser(rate=2e-3, final_rate=1e-6, beta1=0.9, beta2=0.9, weight_decay=1e-4)


def test_a_recipe_changes_its_base_which_lies_beside_it(tmp_path):
    (tmp_path / "first.toml").write_text("base = 'smoke'\nminutes = 3\ndata.batch = 7")
    (tmp_path / "second.toml").write_text("base = 'first.toml'\nsteps = 5", encoding="utf-8-sig")
    smoke = read_recipe("smoke")
    assert read_recipe(str(tmp_path / "second.toml")) == replace(
        smoke, steps=5, data=replace(smoke.data, batch=7)
    )


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("step = 3", "unknown setting 'step'"),
        ("[data]\nbatch = '4'", "batch must be of type int"),
        ("[model]\nwindow = 5", "window must be even"),
        ("data.mixup = 1.5", "mixup must be from 0 to 1"),
        ("camera.blur = 2", "blur must be a list of two numbers"),
        ("camera.quality = [0, 50]", "quality must be within 1 to 100"),
        ("model.blocks = 'natb+mine'", "names of natb, tatb"),
        ("optimiser.rate = nan", "rate must be"),
        ("optimiser.name = 'sgd'", "muon"),
        ("model = 3", "expected a table"),
        ("version = 3", "version must be 2"),
        ("data.sizes = [2]", "sizes must be"),
        ("loss.pixel_discriminator = 1", "perceptual must be above 0"),
        ("layers = 'mine.py'", "No such file"),
        ("base = 'recipe.toml'", "its own base"),
        ("base = 'paper'", "paper-x4"),
        ("", "empty"),
        ("steps = ", "not valid TOML"),
    ],
)
def test_a_wrong_recipe_is_named(refused, data, text, words):
    Path("recipe.toml").write_text(text)
    refused(["train", "recipe.toml", "--data=data", "-o", "run"], "recipe.toml", words)


def test_an_empty_base_is_named(refused, tmp_path):
    (tmp_path / "mine.toml").write_text('base = ""')
    refused(["train", "mine.toml", "--data=.", "-o", "run"], "mine.toml", "base must be")
