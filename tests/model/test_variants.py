"""The networks that the paper compares, and the studies that train them."""

import json
from pathlib import Path

import pytest
import torch
from helpers import random_model
from torch.utils.flop_counter import FlopCounterMode

import ssrt
from ssrt.model.operations import count_operations
from ssrt.training.reading import STUDIES, bundled_names
from ssrt.training.study import read_study


def parameters(study):
    with torch.device("meta"):
        models = {name: ssrt.SSRT(recipe.model) for name, recipe in read_study(study, {}).items()}
    return {name: sum(weight.numel() for weight in model.parameters()) for name, model in models.items()}


def millions(study):
    return {name: round(count / 1e6, 2) for name, count in parameters(study).items()}


def test_parameters_in_table_4():
    counts = millions("channel-attention")
    assert counts.pop("none") == 1.18
    assert set(counts.values()) == {1.63}


def test_parameters_in_table_5():
    assert millions("blocks") == {"natb-natb": 1.71, "tatb-tatb": 1.70, "natb-tatb": 1.70}


def test_parameters_in_table_6():
    assert parameters("merges") == {f"merges-{n}": 1_628_355 + 6_128 * n for n in (0, 1, 2, 3, 5, 11)}


def test_parameters_in_table_7():
    assert list(millions("stages").values()) == [0.76, 1.00, 1.23, 1.47, 1.70]


def test_parameters_in_table_8():
    assert parameters("cross-attention") == dict.fromkeys(["pixel", "patch"], 1_628_355 + 3 * 6_128)


@pytest.mark.parametrize("study", bundled_names(STUDIES))
def test_the_variants_of_a_study_differ(study):
    networks = [recipe.model for recipe in read_study(study, {}).values()]
    assert len(set(networks)) == len(networks) > 1


@pytest.mark.parametrize(
    ("merges", "after"), [(0, []), (1, [6]), (2, [4, 8]), (3, [3, 6, 9]), (5, [2, 4, 6, 8, 10])]
)
def test_fewer_merges_are_spaced_evenly(merges, after):
    assert [stage + 1 for stage in ssrt.Config(merges=merges).merging_stages] == after


@pytest.mark.parametrize(("kind", "reach"), [("none", 3), ("fixed", 10), ("dual", 18), ("global", 32)])
def test_how_far_channel_attention_reaches(kind, reach):
    """The columns that column 11 depends on, through one attention and a 3x3 convolution on either side."""
    model = random_model(stages=1, blocks="tatb+tatb", channel_attention=kind, window=8)
    block = model.stages[0].blocks[0]
    features = torch.randn(1, 8, 32, 32, requires_grad=True)
    block(features)[0, 4, 11].sum().backward()
    assert features.grad.abs().sum(dim=(0, 1, 3)).count_nonzero() == reach


def test_operations_at_the_papers_size():
    assert count_operations(ssrt.Config(), 256, 256) == pytest.approx(425e9, rel=0.005)


@pytest.mark.parametrize("attention", ["dual", "global", "none"])
def test_operations_equal_torchs_count(attention):
    model = random_model(
        blocks="tatb+tatb", channel_attention=attention, cross_attention="pixel", upsampler="direct"
    )
    with (
        FlopCounterMode(display=False) as counter,
        torch.nn.attention.sdpa_kernel(torch.nn.attention.SDPBackend.MATH),
    ):
        model(*torch.rand(2, 1, 3, 7, 12))
    assert count_operations(model.config, 7, 12) == pytest.approx(counter.get_total_flops(), rel=0.01)


STUDY = """
base = "smoke"
[variants]
without.model.merges = 0
with.model.merges = 1
"""
COMMAND = ["study", "study.toml", "--data=data", "--val=data", "-o", "runs", "--steps=3", "--device=cpu"]


@pytest.mark.slow
def test_a_study_trains_each_variant_and_tabulates_it(cli, data, monkeypatch):
    monkeypatch.setattr("ssrt.training.study.SIDE", 16)
    Path("study.toml").write_text(STUDY)
    without, merging = json.loads(cli(*COMMAND, "--json").out)["variants"]
    assert without["steps"] == merging["steps"] == 3
    assert without["stereo_gain"] == 0 != merging["stereo_gain"]
    assert all(without[cost] < merging[cost] for cost in ("parameters", "gflop"))
    scores = json.loads(
        cli("eval", "data", "--model=runs/with/model.safetensors", "--device=cpu", "--json").out
    )
    assert scores["pair"] == {"psnr": merging["psnr"], "ssim": merging["ssim"]}
    again = cli(*COMMAND)
    assert again.err.count("resuming after step 3") == 2
    assert f"{merging['psnr']:.3f}" in again.out.splitlines()[2]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("base = 'smoke'", "[variants.NAME]"),
        ("[variants.'../up']", "variant's name"),
        ("[variants.a]\nsteps = 5", "share their steps"),
        ("[variants.a]\nmodel.merge = 5", "[variants.a]"),
        ("variants.a = 5", "table of settings"),
    ],
)
def test_a_wrong_study_is_named(refused, data, text, words):
    Path("study.toml").write_text(text)
    refused(COMMAND, "study.toml", words)
