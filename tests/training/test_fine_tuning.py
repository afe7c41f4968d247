"""Starting from trained weights, and making the bundled ones again."""

import csv
import json
import re
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import pytest
import torch
from helpers import ROOT, noise, run, shared
from PIL import Image
from torch import nn

import ssrt
from ssrt.model.variants import FEED_FORWARDS
from ssrt.training.initialise import initial_model
from ssrt.training.reading import RECIPES, bundled_names, read_recipe
from ssrt.weights.bundled import bundled_models

SMALL = "data = { batch = 1, height = 4, width = 8 }\n"


def test_a_fine_tune_is_scored_before_its_first_step_and_keeps_its_best_weights(cli, data):
    Path("harsh.toml").write_text(
        f"base = 'fine-tune'\n{SMALL}optimiser = {{ rate = 0.1, warmup_steps = 0 }}"
    )
    result = cli(
        "train", "harsh.toml", "--data=data", "--val=data", "--steps=2", "--precision=fp32", "-o", "run"
    )
    first, last = map(json.loads, Path("run/metrics.jsonl").read_text().splitlines())
    before = json.loads(cli("eval", "data", "--model=clean-small", "--precision=fp32", "--json").out)
    before = before["pair"]["psnr"]
    assert (first["step"], first["psnr"], first.keys()) == (0, pytest.approx(before), last.keys())
    assert f"scores {before - last['psnr']:.3f} dB below the weights that it started from" in result.err
    torch.testing.assert_close(
        *(ssrt.load_weights(each).state_dict() for each in ("run/best.safetensors", "clean-small"))
    )
    assert sorted(path.name for path in Path("run/crops").iterdir()) == ["000000.png", "000002.png"]


@pytest.mark.parametrize("name", bundled_names(RECIPES))
def test_a_bundled_recipe_keeps_the_network_of_the_given_weights_unless_it_grows_them(name):
    recipe = read_recipe(name, {"weights": "fast", "model": {"scale": 4}})
    assert initial_model(recipe).config == (recipe.model if recipe.grow else ssrt.load_weights("fast").config)


def test_growing_and_ignored_keys_are_announced(cli, data):
    Path("deep.toml").write_text(f"base = 'smoke'\n{SMALL}deepen_to = 4\nmodel.channels = 96")
    said = cli("train", "deep.toml", "--model=fast", "--data=data", "--steps=1", "-o", "run").err
    assert "the recipe changes: stages from 2 to 4" in said
    assert "channels from 96 to 32" in said


@pytest.mark.parametrize(("line", "option"), [("weights = 'fast'", []), ("", ["--model=fast"])])
def test_a_changed_block_starts_from_the_weights_that_fit(cli, data, monkeypatch, line, option):
    monkeypatch.setitem(FEED_FORWARDS, "linear", lambda config: nn.Sequential(nn.Linear(32, 32)))
    text = f"base = 'smoke'\n{SMALL}{line}\noptimiser = {{ rate = 0, final_rate = 0 }}\n"
    Path("mine.toml").write_text(text + "model.feed_forward_kind = 'linear'")
    command = ["train", "mine.toml", *option, "--data=data", "--steps=2", "--stop-after=0", "-o", "run"]
    said = cli(*command).err
    assert "feed_forward_kind from 'gated' to 'linear'" in said
    assert "4,224 parameters are new: stages.*.blocks.*.feed_forward.*.weight" in said
    old, new = ssrt.load_weights("fast"), ssrt.load_weights("run/model.safetensors")
    assert new.config == replace(old.config, feed_forward_kind="linear")
    torch.testing.assert_close(new.stages[0].merge.state_dict(), old.stages[0].merge.state_dict())
    assert not new.stages[0].blocks[0].gamma.any()
    assert "resuming after step 1" in cli(*command).err
    Path("mine.toml").write_text(text)
    assert "started with another recipe" in cli(*command).err


def test_a_released_run_of_a_trunk_still_resumes(cli, data):
    Path("mine.toml").write_text(f"base = 'trunk'\nweights = 'fast'\n{SMALL}synthetic.share = 0")
    command = ["train", "mine.toml", "--data=data", "--stop-after=0", "-o", "run"]
    cli(*command)
    state = torch.load("run/checkpoint.pt")
    del state["recipe"]["model_changes"], state["recipe"]["model"]["unshuffle"]
    state["recipe"] |= {"deepen_to": 12, "version": 1}
    state["version"] = 2
    torch.save(state, "run/checkpoint.pt")
    Path("mine.toml").write_text(Path("mine.toml").read_text() + "\nmodel.window = 16")
    assert "resuming after step 1" in cli(*command).err


@pytest.mark.parametrize("name", bundled_models())
def test_each_bundled_network_is_that_of_its_recipe_and_its_card(name):
    model = ssrt.load_weights(name)
    assert initial_model(read_recipe(name)).config == model.config
    card = (ROOT / "docs/models.md").read_text("utf-8")
    stages, merges, parameters = re.search(
        rf"\|[^|]*`{name}`[^|]*\| (\d+) \| (\d+) \|.* ([\d,]+) \|", card
    ).groups()
    assert (int(stages), int(merges)) == (model.config.stages, len(model.config.merging_stages))
    assert parameters == f"{sum(each.numel() for each in model.parameters()):,}"


def test_the_manifest_lists_every_training_picture():
    assert "as listed" in run(
        sys.executable, ROOT / "scripts/manifest.py", shared("data/train"), shared("data/val")
    )
    manifest = (ROOT / "docs/training-pictures.tsv").read_text("utf-8")
    with shared("weights/pictures.tsv").open(encoding="utf-8") as file:
        assert [row for row in csv.DictReader(file, delimiter="\t") if row["path"] not in manifest] == []


def test_tiles_are_cut_from_any_photographs_but_not_from_their_sky(tmp_path):
    picture = noise(250, 800).repeat(4, 0).repeat(4, 1)
    picture[:, :1600] = 200
    (tmp_path / "in/deep").mkdir(parents=True)
    Image.fromarray(picture).save(tmp_path / "in/deep/a.bmp")
    (tmp_path / "in/broken.jpg").write_text("no picture")
    run(sys.executable, ROOT / "scripts/tiles.py", tmp_path / "in", "-o", tmp_path / "out")
    assert [Image.open(path).size for path in sorted((tmp_path / "out").iterdir())] == [(512, 281)] * 2 + [
        (512, 500)
    ] * 2


def test_a_state_dict_is_told_how_to_become_weights(tmp_path):
    torch.save(ssrt.load_weights("fast").state_dict(), tmp_path / "mine.pt")
    with pytest.raises(ssrt.SSRTError, match=r"mine\.pt.*ssrt\.save_weights"):
        ssrt.load_weights(tmp_path / "mine.pt")


def test_training_names_missing_charts_and_goes_on(cli, data, refused, pair, monkeypatch):
    for module in ("matplotlib", "tensorboard"):
        monkeypatch.setitem(sys.modules, module, None)
    result = cli("train", "smoke", "--data=data", "--steps=1", "-o", "run")
    assert (result.code, result.err.count("`train` extra")) == (0, 2)
    refused(["train", "fast", "--data=data", "-o", "other"], "matplotlib", "`train` extra")
    refused(["inspect", *pair, "-o", "figures"], "matplotlib", "`train` extra")


@pytest.mark.slow
def test_training_ends_with_its_result_and_no_leak_warnings(data, tmp_path):
    command = [sys.executable, "-m", "ssrt", "train", "smoke", "--data=data", "--steps=1", "-o", "run"]
    output = subprocess.check_output(command, cwd=tmp_path, stderr=subprocess.STDOUT, text=True)
    assert output.splitlines()[-1] == str(Path("run/model.safetensors"))
