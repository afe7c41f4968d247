"""Mismatched views, false colour, shrunk copies and data echoing."""

from collections import Counter
from dataclasses import replace
from itertools import count, islice

import numpy as np
import pytest
import torch
from helpers import write_pictures

from ssrt.datasets.camera.sensor import photograph
from ssrt.datasets.camera.settings import Camera
from ssrt.training.data.batches import Batch
from ssrt.training.data.degradation import make_example
from ssrt.training.data.echoes import echoed
from ssrt.training.data.files import find_training_files
from ssrt.training.data.store import fill_store
from ssrt.training.losses import colour_error
from ssrt.training.optimisers import learning_rate
from ssrt.training.reading import read_recipe
from ssrt.training.recipe import Optimiser


def test_a_mismatched_view_is_its_own_target():
    recipe = read_recipe("smoke", {"data": {"mismatched": 1.0}})
    truth = torch.randint(60, 180, (3, 16, 16)).float().expand(2, 3, 16, 16)
    spoilt = Counter()
    for seed in range(60):
        inputs, targets = make_example(truth, recipe, np.random.default_rng(seed))
        torch.testing.assert_close(inputs.mean(dim=(2, 3)), targets.mean(dim=(2, 3)), atol=0.01, rtol=0)
        spoilt[
            tuple(
                bool((view.mean(dim=(1, 2)) - truth[0].mean(dim=(1, 2)) / 255).abs().max() > 0.02)
                for view in targets
            )
        ] += 1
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
    changes = {"model": {"scale": 2}, "data": {"shrunk_copy": 0.5, "height": 16}, "synthetic": {"share": 0.5}}
    recipe = read_recipe("smoke", changes)
    with fill_store(find_training_files([tmp_path / "in"], recipe), recipe, tmp_path / "store") as store:
        assert [(pair[1].height, pair[1].width) for pair in store.pairs] == [(80, 160), (40, 80)]
        assert [(each.height, each.width) for each in store.singles] == [(80, 160), (80, 40), (40, 70)]


@pytest.mark.parametrize("uses", [2, 3, 4])
def test_echoes_are_distinct_flips_and_resume_exactly(uses):
    def stream(first):
        for number in count(first):
            pictures = 100 * number + torch.arange(24.0).view(2, 1, 3, 2, 2)
            yield Batch(pictures, pictures + 0.5)

    batches = list(islice(echoed(stream, uses, 0, torch.device("cpu")), 200))
    assert all(torch.equal(truth, inputs + 0.5) for inputs, truth in batches)
    assert len({tuple(inputs.flatten().tolist()) for inputs, _ in batches}) == 200
    assert Counter(int(inputs.min()) // 100 for inputs, _ in batches)[25] == uses
    # Views change places exactly when they are mirrored, or the depth would be reversed.
    assert all((x[0].sum() > x[1].sum()) == (x[..., 0].sum() > x[..., 1].sum()) for x, _ in batches)
    resumed = islice(echoed(stream, uses, 37, torch.device("cpu")), 50)
    assert all(torch.equal(new.inputs, old.inputs) for new, old in zip(resumed, batches[37:], strict=False))


def test_a_schedule_can_be_taken_up_by_another_run():
    whole = Optimiser(hold=0.3)
    rest = replace(whole, schedule_from=0.2)
    for done in (0, 0.1, 0.5, 1):
        assert learning_rate(rest, 9, done) == pytest.approx(learning_rate(whole, 9, 0.2 + 0.8 * done))


def test_an_ignored_camera_is_warned_of(cli, data, tmp_path):
    (tmp_path / "r.toml").write_text("base = 'smoke'\ncamera.video = 0.5")
    assert "[camera] is ignored" in cli("train", "r.toml", "--data=data", "-o", "run", "--steps=1").err
