"""`ssrt inspect`, and what `ssrt eval` shows besides the paper's scores."""

import json
from pathlib import Path

import pytest
import torch
import torch.nn.functional as F
from helpers import random_model
from PIL import Image

import ssrt
from ssrt.diagnostics.demo import EXAMPLE
from ssrt.engines.parts import branches_of
from ssrt.evaluation.consistency import consistency
from ssrt.evaluation.inspection import attention_distances, inspect
from ssrt.progress import ignore


@pytest.mark.parametrize("search", [2, "auto"])
def test_the_maps_show_a_known_shift(search):
    scene = EXAMPLE.load(2)[0][0]
    found = inspect(
        ssrt.load_weights(), torch.stack([scene[:, 4:, :-6], scene[:, :-4, 6:]]), search, "cpu", ignore
    )
    assert [found.matches[name].median() for name in ("disparity", "rows")] == [6, 4]
    near, far = (found.transfers[f"To the left view, n = {n}"].flatten() for n in (0, 2))
    settled = found.transfers["To the left view, n = 4"].flatten()
    assert (far - settled).abs().median() < 0.1 * (near - settled).abs().median()


def test_a_view_paired_with_itself_changes_nothing():
    views = torch.rand(2, 3, 12, 20)
    alone, together = (
        inspect(random_model(), each, 0, "cpu", ignore).change for each in (views[[0, 0]], views)
    )
    assert alone.max() == 0 < together.mean()


def test_attention_distance_by_its_definition():
    block, features = random_model().stages[0].blocks[1], torch.randn(8, 12, 32)
    window = block.attention.project(block.attention_norm(features[None]))[0, 4:8, 8:12].flatten(0, 1)
    expected = sum(key * F.cosine_similarity(window[:, 3], window[:, 16 + key], dim=0) for key in range(16))
    torch.testing.assert_close(attention_distances(branches_of(block)[0], features)[1, 2, 3], expected)


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({}, "attention transfer matches change"),
        ({"channel_attention": "global", "cross_attention": "pixel"}, "attention transfer change"),
        ({"blocks": "natb+natb", "merges": 0}, "change"),
    ],
)
def test_each_variant_gets_the_figures_that_it_has(cli, refused, pair, settings, names):
    ssrt.save_weights(random_model(**settings), "model.safetensors")
    command = ["inspect", *pair, "-o", "out", "--model=model.safetensors"]
    assert cli(*command).out.split() == [str(Path(f"out/left_{name}.png")) for name in names.split()]
    with Image.open("out/left_change.png") as figure:
        assert len(figure.getcolors(1 << 24)) > 100
    refused(command, "--overwrite")


def test_only_errors_that_one_eye_sees_cost_consistency():
    torch.manual_seed(0)
    scene, flaws, others = 0.25 + 0.5 * torch.rand(3, 3, 80, 200)

    def pair(left, right):
        return torch.stack([left[:, 3:, :-10], right[:, :-3, 10:]])

    truth = pair(scene, scene)
    assert consistency(truth + 0.1 * pair(flaws, flaws), truth) > 100
    assert consistency(truth + 0.1 * pair(flaws, others), truth) == pytest.approx(
        33.8, abs=0.2
    )  # 2 x 0.05² / 12


def test_eval_reports_consistency_and_draws_a_sheet(cli, refused, data):
    report = json.loads(cli("eval", data, "--json", "--sheet=sheet.png", "--model=bicubic").out)
    assert report["consistency"] == report["scenes"][0]["consistency"] > report["pair"]["psnr"]
    with Image.open("sheet.png") as sheet:
        plain, ours, truth = (sheet.crop((10 + 330 * n, 40, 330 + 330 * n, 360)).tobytes() for n in range(3))
    assert plain == ours != truth
    refused(["eval", data, "--sheet=sheet.png"], "sheet.png", "--overwrite")
