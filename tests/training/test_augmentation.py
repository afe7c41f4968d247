"""Mismatched views, false colour, and copies at other sizes."""

from collections import Counter
from dataclasses import replace

import numpy as np
import pytest
import torch
from helpers import write_pictures

from ssrt.datasets.camera.sensor import photograph
from ssrt.datasets.camera.settings import Camera
from ssrt.training.data.degradation import mismatch
from ssrt.training.data.files import find_training_files
from ssrt.training.data.store import fill_store
from ssrt.training.losses import colour_error
from ssrt.training.reading import read_recipe


def test_either_view_is_mismatched_and_only_a_tint_keeps_the_scene():
    truth = torch.randint(60, 180, (3, 16, 16)).float().expand(2, 3, 16, 16)
    spoilt = Counter()
    for seed in range(60):
        views, is_one_scene = mismatch(truth, np.random.default_rng(seed))
        assert is_one_scene == bool(torch.corrcoef(views[:, 0].flatten(1))[0, 1] > 0.99)
        spoilt[tuple(not torch.equal(view, truth[0]) for view in views)] += 1
    assert min(spoilt[True, False], spoilt[False, True]) > 15


def test_false_colour_lies_among_edges_only():
    truth = torch.full((1, 3, 64, 256), 120.0)
    truth[..., :96] += 80 * (torch.arange(96) // 8 % 2)
    truth[:, 0] += 1
    quiet = Camera(
        flawless=0, grainy=0, resaved=0, mild=0, noise=(0, 0), blotched=0, resized=0, uncompressed=1
    )

    def added(seed):
        plain, streaked = (
            photograph(
                truth,
                4,
                replace(quiet, false_coloured=each, false_colour=(0.5, 0.5)),
                np.random.default_rng(seed),
            )
            for each in (0, 1)
        )
        return (streaked - plain).abs()

    change = torch.cat([added(seed) for seed in range(5)])
    assert change[..., :20].mean() > 3
    assert change[..., 44:].max() == 0


def test_resharpening_gives_a_resaved_outline_halos():
    truth = torch.full((1, 3, 64, 64), 80.0)
    truth[..., 32:] = 160
    web = Camera(flawless=0, grainy=0, resaved=1, mild=0, video=0, quality=(98, 98))
    plain, sharpened = (
        photograph(truth, 4, replace(web, resharpened=each), np.random.default_rng(0)) for each in (0, 1)
    )
    assert sharpened.min() + 2 < plain.min() < plain.max() < sharpened.max() - 2


def test_the_colour_loss_ignores_brightness():
    error = torch.randn(2, 1, 8, 8).expand(2, 3, 8, 8)
    assert colour_error(error, 4) == pytest.approx(0, abs=1e-6)
    assert colour_error(error + torch.tensor([0.3, 0, -0.3]).view(3, 1, 1), 4) == pytest.approx(0.2)


def test_shrunk_copies_are_added_where_a_patch_fits(tmp_path):
    write_pictures(tmp_path / "in", "a_L.png", "a_R.png", "photo.png", size=(80, 160))
    write_pictures(tmp_path / "in", "small.png", size=(40, 70))
    changes = {"model": {"scale": 2}, "data": {"sizes": [1, 0.5], "height": 16}, "synthetic": {"share": 0.5}}
    recipe = read_recipe("smoke", changes)
    store = fill_store(find_training_files([tmp_path / "in"], recipe), recipe, tmp_path)
    assert [(pair[1].height, pair[1].width) for pair in store.pairs] == [(80, 160), (40, 80)]
    assert [(each.height, each.width) for each in store.singles] == [(80, 160), (80, 40), (40, 70)]


def test_an_ignored_camera_is_warned_of(cli, data, tmp_path):
    (tmp_path / "r.toml").write_text("base = 'smoke'\ncamera.video = 0.5")
    assert "[camera] is ignored" in cli("train", "r.toml", "--data=data", "-o", "run", "--steps=1").err
