"""Scoring other people's models and results."""

import json
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from detail_models import write_onnx
from helpers import shared, write_pictures
from PIL import Image
from safetensors.torch import save_file

import ssrt
from ssrt.datasets.discovery import find_scenes
from ssrt.diagnostics.demo import EXAMPLE
from ssrt.evaluation.metrics import psnr


@pytest.mark.parametrize("side", [None, 24])
def test_a_single_view_model_is_scored_on_each_eye(cli, data, side):
    write_onnx(data.parent / "nearest.onnx", scale=2, side=side)
    inputs, truth = find_scenes(data, 2)[0].load(2)
    expected = sum(map(psnr, F.interpolate(inputs, scale_factor=2), truth)) / 2
    found = json.loads(cli("eval", "data", "--model=nearest.onnx", "--json").out)
    assert (found["scale"], found["pair"]["psnr"]) == (2, pytest.approx(expected, abs=1e-4))


def test_upscayls_model_stands_beside_ours(cli, data):
    pytest.importorskip("spandrel")
    result = cli(
        "eval", "data", "--model=fast", "--model", shared("peers/general-x4v3.safetensors"), "--json"
    )
    assert [each["parameters"] for each in json.loads(result.out)["results"]] == [42_780, 1_213_296]


def test_a_baseline_that_cannot_be_scored_is_named(refused, data):
    write_onnx(data.parent / "nearest.onnx", scale=2)
    refused(["eval", "data", "--model=nearest.onnx", "--scale=4"], "nearest.onnx", "for x2, not x4")
    save_file({"weight": torch.zeros(1)}, "other.safetensors")
    refused(["eval", "data", "--model=other.safetensors"], "other.safetensors", "not ssrt's", "as a baseline")


@pytest.mark.parametrize(
    "form",
    [
        "{scene}_{eye}_SwinIR.png",
        "{scene}/lr{number}_out.png",
        "{scene}/lr{number}_x4.png",
        "Set5/{scene}_{eye}_x4_HAT.png",
    ],
)
def test_results_may_have_a_suffix_after_the_views_name(cli, form):
    for seed, scene in enumerate(["piano", "piano_2"]):
        for number, eye in enumerate("LR"):
            truth, result = (
                Path(f"set/{scene}/hr{number}.png"),
                Path("out", form.format(scene=scene, eye=eye, number=number)),
            )
            write_pictures(Path(), str(truth), size=(32 + 4 * seed, 40))
            result.parent.mkdir(parents=True, exist_ok=True)
            Image.open(truth).point(lambda level: level ^ 1).save(result)
    scores = json.loads(cli("eval", "set", "--results=out", "--json").out)
    assert [each["pair"]["psnr"] for each in scores["scenes"]] == pytest.approx([48.13] * 2, abs=0.01)


def test_the_output_of_upscale_is_scored(cli):
    for number, view in enumerate(zip(*EXAMPLE.load(4), strict=True)):
        for folder, picture in zip(("lr_x4/bike/lr", "hr/bike/hr"), view, strict=True):
            Path("set", folder).parent.mkdir(parents=True, exist_ok=True)
            Image.fromarray((255 * picture).round().byte().permute(1, 2, 0).numpy()).save(
                f"set/{folder}{number}.png"
            )
    cli("upscale", "set/lr_x4", "-o", "out", "--model=fast", "--search=0")
    direct, written = json.loads(cli("eval", "set", "--model=fast", "--results=out", "--json").out)["results"]
    assert written["pair"]["psnr"] == pytest.approx(direct["pair"]["psnr"], abs=0.02)


def test_agreement_falls_with_detail_that_each_eye_invents_for_itself():
    truth = EXAMPLE.load(4)[1]
    invented = 0.05 * torch.randn(2, 1, *truth.shape[2:], generator=torch.Generator().manual_seed(0))
    assert (
        ssrt.metrics.agreement(truth, truth) > 0.95 > 0.75 > ssrt.metrics.agreement(truth + invented, truth)
    )
