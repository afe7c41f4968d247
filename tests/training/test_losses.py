import pytest
import torch

from ssrt.model.network import bicubic
from ssrt.training.losses import STABILITY_NOISE, Objective, input_texture, stray_colour
from ssrt.training.processes import Processes
from ssrt.training.reading import read_recipe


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
    recipe = read_recipe("smoke", {"loss": {"stability": 2.0}})
    objective = Objective(recipe, Processes(torch.device("cpu")), "fp32")
    views = torch.rand(2, 3, 3, 32, 32, generator=torch.Generator().manual_seed(0))
    loss = objective.of_network(lambda given: passed * given, views, passed * views, 1, 0)
    assert loss.item() == pytest.approx(2 * passed * STABILITY_NOISE * (2 / torch.pi) ** 0.5, rel=0.05)
    assert not objective.is_fixed


@pytest.mark.parametrize("step", [0, 1])
def test_stability_does_not_charge_for_what_comes_from_the_other_view(step):
    recipe = read_recipe("smoke", {"loss": {"stability": 2.0}})
    objective = Objective(recipe, Processes(torch.device("cpu")), "fp32")
    views = torch.rand(2, 3, 3, 32, 32, generator=torch.Generator().manual_seed(0))

    def exchange(given):
        return given.unflatten(0, (2, -1)).flip(0).flatten(0, 1)

    assert objective.of_network(exchange, views, views.flip(0), 1, step) == 0
