from pathlib import Path

import pytest
import torch

import ssrt
from ssrt.engines.walk import CPU
from ssrt.evaluation.lpips import shared_network
from ssrt.model.network import bicubic
from ssrt.training.critic import Critic
from ssrt.training.data.degradation import Batch
from ssrt.training.losses import (
    disagreement,
    grid_error,
    input_texture,
    local_spectra,
    spectral_error,
    stray_colour,
)
from ssrt.training.objective import Objective
from ssrt.training.reading import read_recipe
from ssrt.training.recipe import Loss
from ssrt.training.step_values import STABILITY_NOISE, step_values


def loss_of(network, inputs, truth, step=0, **settings):
    recipe = read_recipe(
        "smoke", {"loss": settings, "data": dict(zip(("height", "width"), inputs.shape[-2:], strict=True))}
    )
    batch = Batch(inputs, truth, torch.empty(1, inputs.shape[1], 0))
    return Objective(recipe, CPU, "fp32")(network, batch, step_values(recipe, step, 0), 1).item()


def test_the_inputs_texture_is_kept_only_where_the_truth_has_some():
    generator = torch.Generator().manual_seed(0)
    inputs = 0.5 + 0.01 * torch.randn(1, 3, 8, 16, generator=generator)
    results = torch.full((1, 3, 32, 64), 0.5)
    truth = results.clone()
    truth[..., 32:] += 0.1 * torch.randn(32, 32, generator=generator)
    added = input_texture(inputs, results, truth, 0.02)
    assert added[..., :24].abs().max() < 2e-4
    noise = bicubic(inputs, 4).mean(dim=1, keepdim=True) - 0.5
    torch.testing.assert_close(added[..., 36:], noise[..., 36:], atol=3e-3, rtol=0)
    assert input_texture(inputs + 0.3, results, truth, 0.02).max() <= 0.02


@pytest.mark.parametrize("share", [0.3, 0.6, 0.9])
def test_an_outline_that_was_rightly_sharpened_is_not_blurred_again(share):
    truth = torch.full((1, 3, 32, 64), 0.2)
    truth[..., 30:] = 0.8
    inputs = torch.nn.functional.avg_pool2d(truth, 4)
    sharpening = share * (truth - bicubic(inputs, 4))
    assert input_texture(inputs, bicubic(inputs, 4) + sharpening, truth, 0.06).abs().max() < 1e-4
    assert input_texture(inputs, bicubic(inputs, 4) - sharpening, truth, 0.06).abs().max() > 0.03


def test_only_colour_that_the_truth_lacks_is_stray():
    plain = torch.full((1, 3, 32, 32), 0.5)
    blotched = plain.clone()
    blotched[:, 0, 12:20, 12:20] = 0.9
    assert stray_colour(blotched, plain, 4) > 0.01
    assert stray_colour(plain, blotched, 4) == 0
    assert stray_colour(blotched.mean(dim=1, keepdim=True).expand_as(plain), plain, 4) < 1e-6


@pytest.mark.parametrize("passed", [0, 0.5, 1])
def test_stability_costs_the_noise_that_a_network_lets_through(passed):
    views = torch.rand(2, 3, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    loss = loss_of(lambda given: passed * given, views, passed * views, stability=2.0)
    assert loss == pytest.approx(2 * passed * STABILITY_NOISE * (2 / torch.pi) ** 0.5, rel=0.05)


@pytest.mark.parametrize("step", [0, 1])
def test_stability_does_not_charge_for_what_comes_from_the_other_view(step):
    views = torch.rand(2, 3, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    assert (
        loss_of(lambda given: given.roll(len(given) // 2, 0), views, views.flip(0), step, stability=2.0) == 0
    )


def test_the_teacher_has_its_share_of_the_target():
    inputs = torch.rand(2, 3, 3, 8, 16, generator=torch.Generator().manual_seed(0))
    target = 0.75 + 0.25 * torch.cat(ssrt.load("fast", precision="fp32")(*inputs, 0)).clamp(0, 1)
    assert loss_of(lambda _: target, inputs, torch.ones(2, 3, 3, 32, 64), teacher="fast", taught=0.25) < 1e-5


def test_detail_that_both_eyes_invent_alike_costs_no_agreement():
    left = torch.randn(1, 3, 8, 8, generator=torch.Generator().manual_seed(0))
    matches = torch.arange(64).view(8, 8).roll(3, 1).view(1, 1, 64)
    assert disagreement(torch.cat([left, left.roll(3, 3)]), matches) == 0
    assert disagreement(torch.cat([left, left]), matches) > 1
    assert disagreement(torch.cat([left, left]), 0 * matches - 1) == pytest.approx(0.6 * left.abs().mean())


def test_local_spectra_see_a_weave_but_not_where_a_texture_lies():
    waves = [torch.sin(1.5 * torch.arange(40.0) + phase).expand(1, 3, 40, 40) for phase in (0, 2)]
    first, moved, turned = map(local_spectra, (*waves, waves[0].mT))
    assert (first - moved).abs().mean() < 0.05 * (first - turned).abs().mean()


@pytest.mark.usefixtures("vgg16")
@pytest.mark.parametrize("share", [0, 0.4])
def test_the_critics_gradient_is_that_of_lpips_plus_a_share_from_a_discriminator(share):
    results, truth = torch.rand(2, 2, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    critic = Critic(Loss(perceptual=2, pixel_discriminator=share), CPU, "fp32")
    found, expected = (
        critic(results.requires_grad_(), truth, torch.tensor(1.0), 1),
        2 * shared_network().cpu()(results, truth).mean(),
    )
    ours, plain = (torch.autograd.grad(each, results)[0] for each in (found, expected))
    assert found.item() == pytest.approx(expected.item())
    assert ((ours - plain).norm() / plain.norm()).item() == pytest.approx(share, abs=1e-3)
    assert all(each.grad.any() for each in critic.parameters())


@pytest.mark.parametrize(
    "loss",
    [
        "spectral = 3.0",
        "perceptual = 0.3",
        "squared = 1.0",
        "coarse = 1.0",
        "agreement = 1.0",
        "excess_power = 1.0",
        "missing_power = 1.0",
        "grid = 1.0",
        "texture = 6.0",
        "perceptual = 1\npixel_discriminator = 0.3\nfeature_discriminator = 0.3",
        'teacher = "clean"',
    ],
)
@pytest.mark.slow
def test_each_further_loss_changes_what_is_learnt_and_resumes_exactly(cli, data, loss, request):
    if "perceptual" in loss:
        request.getfixturevalue("vgg16")
    Path("mine.toml").write_text(f'base = "smoke"\n[loss]\n{loss}\n')

    def trained(recipe, folder, *more):
        result = cli("train", recipe, "--data", data, "-o", folder, "--steps=3", *more)
        assert result.code == 0, result.err
        return Path(folder, "model.safetensors").read_bytes()

    trained("mine.toml", "broken off", "--stop-after=0")
    assert trained("mine.toml", "broken off") == trained("mine.toml", "whole") != trained("smoke", "plain")


@pytest.mark.parametrize("scale", [2, 3, 4])
def test_only_an_error_that_repeats_with_the_input_pixels_is_a_grid(scale):
    chequers = torch.tensor([[1.0, -1.0], [-1.0, 1.0]])
    cell = torch.nn.functional.pad(chequers, (0, scale - 2, 0, scale - 2))
    assert grid_error(cell.repeat(2, 3, 4, 6) + 5, scale) == pytest.approx(4 / scale**2)
    blocks = torch.kron(torch.randn(2, 3, 4, 6), torch.ones(scale, scale))
    assert grid_error(blocks, scale) < 1e-6


def test_the_spectral_error_minds_a_lost_dot_more_than_a_wrong_level():
    dot, level = torch.zeros(1, 3, 16, 16), torch.full((1, 3, 16, 16), 1 / 256)
    dot[..., 5, 7] = 1
    assert spectral_error(dot) == pytest.approx(1 / 16)
    assert spectral_error(level) == pytest.approx(1 / 16 / (16 * 9))
