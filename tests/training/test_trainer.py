"""One training step."""

import copy
import math

import numpy as np
import pytest
import torch
import torch.nn.functional as F
from helpers import TINY, random_model
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import ssrt
from ssrt.training.data.degradation import Batch
from ssrt.training.growing import deepen
from ssrt.training.muon import Muon
from ssrt.training.optimisers import Optimisers, learning_rate
from ssrt.training.processes import Processes
from ssrt.training.reading import read_recipe
from ssrt.training.recipe import Data, Optimiser, Recipe
from ssrt.training.step_values import step_values
from ssrt.training.trainer import Trainer


def learner_and_batch(**settings):
    model = random_model(scale=2)
    recipe = Recipe(model=model.config, data=Data(batch=3), **settings)
    batch = Batch(torch.rand(2, 3, 3, 8, 12), torch.rand(2, 3, 3, 16, 24), torch.empty(1, 3, 0))
    return Trainer(model, recipe, Processes(torch.device("cpu")), "fp32"), batch


@pytest.mark.parametrize("checkpointing", [False, True])
@pytest.mark.parametrize("micro_batch", [1, 2, 3])
def test_passes_add_up_to_the_gradient_of_the_papers_loss(micro_batch, checkpointing):
    learner, batch = learner_and_batch(micro_batch=micro_batch, activation_checkpointing=checkpointing)
    plain = copy.deepcopy(learner.model)
    loss = sum(map(F.l1_loss, plain(*batch.inputs), batch.truth))
    loss.backward()
    assert learner.learn(batch, 0, 1e-3).item() == pytest.approx(loss.item(), rel=1e-5)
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
    factors = np.array(
        [step_values(Recipe(stochastic_depth=0.1), step, 0).stage_factors.numpy() for step in range(500)]
    )
    assert np.unique(factors) == pytest.approx([0, 1 / 0.9])
    assert factors.mean() == pytest.approx(1, abs=0.02)


@pytest.mark.parametrize("name", ["adamw", "muon"])
def test_every_weight_has_one_optimiser_and_vectors_do_not_decay(name):
    model = ssrt.SSRT(ssrt.Config(**TINY))
    groups = [group for each in Optimisers(model, Optimiser(name=name)) for group in each.param_groups]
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


def test_each_kind_of_weight_takes_its_share_of_the_rate():
    model = random_model()
    before = copy.deepcopy(model.state_dict())
    shares = {"adamw_share": 0.25, "depthwise_share": 0.5, "attention_share": 2, "upsampler_share": 0}
    for weight in model.parameters():
        weight.grad = torch.ones_like(weight)
    Optimisers(model, Optimiser(weight_decay=0, **shares)).step(torch.tensor(0.1))
    moves = {name: (before[name] - weight).mean().item() for name, weight in model.named_parameters()}
    block = "stages.0.blocks.0.attention"
    names = "stem.weight", f"{block}.project.depthwise.weight", f"{block}.temperature", "upsampler.0.bias"
    assert [moves[name] for name in names] == pytest.approx([0.025, 0.05, 0.2, 0], abs=1e-6)


def test_a_normalised_gradient_has_a_length_of_one():
    learner, batch = learner_and_batch(optimiser=Optimiser(normalised=True))
    learner.learn(batch, 0, 1e-3)
    assert torch.nn.utils.get_total_norm([each.grad for each in learner.model.parameters()]) == pytest.approx(
        1
    )


def test_a_stage_is_skipped_alike_by_a_number_and_by_a_tensor():
    learner, batch = learner_and_batch(stochastic_depth=0.5)
    other = copy.deepcopy(learner.model)
    in_a_graph = Trainer(other, learner.recipe, learner.processes, "fp32")
    for step in range(4):
        values = step_values(learner.recipe, step, 0)
        assert learner.learn(batch, step, 0).item() == pytest.approx(
            in_a_graph.step([*batch, *values]).item()
        )
        torch.testing.assert_close(
            *([weight.grad for weight in each.parameters()] for each in (learner.model, other))
        )


class Launches(TorchDispatchMode):
    """Lists what a CUDA graph would freeze: each operator, with its shapes and its plain arguments."""

    def __init__(self):
        super().__init__()
        self.seen = []

    def __torch_dispatch__(self, operator, types, arguments=(), settings=None):
        leaves = tree_leaves([arguments, settings])
        self.seen.append(f"{operator} {[each.shape if torch.is_tensor(each) else each for each in leaves]}")
        return operator(*arguments, **(settings or {}))


@pytest.mark.parametrize("name", ["paper-x4", "photo", "fast-hd", "natural"])
def test_a_whole_step_can_be_one_cuda_graph(name, request):
    """Every step launches the same work, reads nothing back, and keeps its state at the same addresses."""
    changes = {"model": TINY | {"scale": 4, "unshuffle": 1}, "data": {"batch": 2, "height": 8, "width": 12}}
    recipe = read_recipe(name, changes | {"activation_checkpointing": name == "paper-x4"})
    if recipe.loss.perceptual:
        request.getfixturevalue("vgg16")
    learner = Trainer(ssrt.SSRT(recipe.model), recipe, Processes(torch.device("cpu")), "fp32", "torch")
    records = []
    for step in (0, 1, 300):
        batch = (
            torch.rand(2, 2, 3, 8, 12),
            torch.rand(2, 2, 3, 32, 48),
            torch.randint(-1, 99, (1, 2, 32 * 48)),
        )
        values = step_values(recipe, step, 1e-4 * step)
        with Launches() as launches:
            learner.step([*batch, *values])
        state = [
            each.data_ptr()
            for each in tree_leaves([each.state for each in learner.optimisers])
            if torch.is_tensor(each)
        ]
        records.append(([each for each in launches.seen if "profiler" not in each], state))
    assert records[1] == records[2]
    waits = ("local_scalar", "nonzero", "lift_fresh", "masked_select", "is_nonzero")
    assert [each for each in records[2][0] if any(word in each for word in waits)] == []


def test_the_activations_are_counted_in_proportion_to_the_pairs():
    learner, _ = learner_and_batch()
    one, two, three = (learner.network.kept_bytes(torch.rand(2 * n, 3, 8, 12)) for n in (1, 2, 3))
    assert three - two == two - one > 2 * 8 * 12 * 32 * 4
