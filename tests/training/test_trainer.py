"""One training step."""

import copy
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import TINY, random_model

import ssrt
from ssrt.training.data.batches import Batch
from ssrt.training.initialise import deepen
from ssrt.training.muon import Muon
from ssrt.training.optimisers import build_optimisers, learning_rate, set_rate
from ssrt.training.processes import Processes
from ssrt.training.recipe import Data, Optimiser, Recipe
from ssrt.training.trainer import Trainer, stage_factors


def learner_and_batch(**settings):
    model = random_model(scale=2)
    recipe = Recipe(model=model.config, data=Data(batch=3), **settings)
    batch = Batch(torch.rand(2, 3, 3, 8, 12), torch.rand(2, 3, 3, 16, 24))
    return Trainer(model, recipe, Processes(torch.device("cpu")), "fp32"), batch


@pytest.mark.parametrize("checkpointing", [False, True])
@pytest.mark.parametrize("micro_batch", [1, 2, 3])
def test_passes_add_up_to_the_gradient_of_the_papers_loss(micro_batch, checkpointing):
    learner, batch = learner_and_batch(micro_batch=micro_batch, activation_checkpointing=checkpointing)
    plain = copy.deepcopy(learner.model)
    loss = sum(map(F.l1_loss, plain(*batch.inputs), batch.truth))
    loss.backward()
    assert learner.learn(batch, 0, 1e-3) == pytest.approx(loss.item(), rel=1e-5)
    for ours, theirs in zip(learner.model.parameters(), plain.parameters(), strict=True):
        assert (ours.grad - theirs.grad).abs().max() <= 1e-3 * theirs.grad.abs().max()


def test_the_average_trails_the_weights():
    learner, batch = learner_and_batch(average=0.75)
    before = learner.model.stem.weight.clone()
    learner.learn(batch, 1000, 1e-2)
    torch.testing.assert_close(learner.result.stem.weight, 0.75 * before + 0.25 * learner.model.stem.weight)
    assert not torch.allclose(before, learner.model.stem.weight)


def test_a_loss_that_is_not_finite_changes_no_weight():
    learner, batch = learner_and_batch()
    before = copy.deepcopy(learner.model.state_dict())
    batch.truth[0, 0, 0, 0, 0] = math.inf
    assert math.isnan(learner.learn(batch, 0, 1e-3))
    torch.testing.assert_close(learner.model.state_dict(), before, rtol=0, atol=0)


def test_stochastic_depth_keeps_the_mean_change():
    factors = np.array([stage_factors(Recipe(stochastic_depth=0.1), step) for step in range(500)])
    assert np.unique(factors) == pytest.approx([0, 1 / 0.9])
    assert factors.mean() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("name", ["adamw", "muon"])
def test_every_weight_has_one_optimiser_and_vectors_do_not_decay(name):
    model = ssrt.SSRT(ssrt.Config(**TINY))
    groups = [group for each in build_optimisers(model, Optimiser(name=name)) for group in each.param_groups]
    decays = [(id(weight), group["weight_decay"]) for group in groups for weight in group["params"]]
    assert sorted(decays) == sorted((id(weight), 1e-4 * (weight.ndim > 1)) for weight in model.parameters())


def test_muon_moves_as_pytorchs_does_and_takes_up_its_state():
    torch.manual_seed(0)
    ours = [torch.nn.Parameter(torch.randn(shape)) for shape in [(8, 32), (64, 32), (64, 32), (8, 8)]]
    theirs = copy.deepcopy(ours)
    muon = Muon(ours, 0.1)
    reference = torch.optim.Muon(theirs, weight_decay=0.1, adjust_lr_fn="match_rms_adamw")
    for _ in range(3):
        muon.load_state_dict(copy.deepcopy(reference.state_dict()))
        before = [weight.detach().clone() for weight in theirs]
        for mine, other in zip(ours[:-1], theirs[:-1], strict=True):
            mine.data, mine.grad = other.detach().clone(), torch.randn_like(mine)
            other.grad = mine.grad.clone()
        muon.step()
        reference.step()
        for mine, other, start in zip(ours, theirs, before, strict=True):
            assert (mine - other).norm() <= 0.05 * (other - start).norm()  # PyTorch's rounds to bf16.


def test_the_rate_warms_up_then_follows_a_cosine():
    settings = Optimiser(rate=1.0, final_rate=0.2, warmup_steps=3)
    assert [learning_rate(settings, step, step / 100) for step in (0, 50, 100)] == pytest.approx(
        [0.25, 0.6, 0.2]
    )


def test_the_rate_can_hold_before_it_falls():
    settings = Optimiser(rate=1.0, final_rate=0, hold=0.8)
    assert [learning_rate(settings, 0, share) for share in (0, 0.8, 0.9, 1)] == pytest.approx([1, 1, 0.5, 0])
    assert learning_rate(Optimiser(rate=1.0, hold=1), 0, 1) == 1


def test_deepened_weights_give_the_same_result():
    model, views = random_model(stages=3), torch.rand(2, 1, 3, 8, 12)
    expected, deeper = model(*views), deepen(model, 6)
    assert (len(deeper.stages), deeper.config.merging_stages) == (6, [1, 3])
    torch.testing.assert_close(deeper(*views), expected, atol=0, rtol=0)
    with pytest.raises(ssrt.SSRTError, match="a multiple of"):
        deepen(model, 4)


def test_only_adamw_takes_a_share_of_the_rate():
    settings = Optimiser(name="muon", adamw_share=0.25)
    adamw, muon = build_optimisers(random_model(), settings)
    for each in (adamw, muon):
        set_rate(each, settings, 2.0)
    assert [group["lr"] for group in adamw.param_groups + muon.param_groups] == [0.5, 0.5, 2.0]
