"""Growing a trained network."""

import pytest
import torch
from helpers import random_model, random_settings

import ssrt
from ssrt.diagnostics.demo import EXAMPLE
from ssrt.evaluation.methods import Model
from ssrt.evaluation.scoring import evaluate
from ssrt.model.variants import FEED_FORWARDS
from ssrt.training.initialise import initial_model
from ssrt.training.reading import read_recipe
from ssrt.training.recipe import Recipe
from ssrt.training.widening import widen
from ssrt.weights.bundled import locate


@pytest.fixture
def float64():
    """In float32, rounding may tip a tie between two matches."""
    torch.set_default_dtype(torch.float64)
    yield
    torch.set_default_dtype(torch.float32)


@pytest.mark.usefixtures("float64")
@pytest.mark.parametrize("seed", range(8))
def test_a_widened_network_computes_the_same(seed):
    narrow = random_model(seed, **random_settings(seed) | {"cross_attention": "patch", "channels": 32})
    wide = widen(narrow, 64 + 32 * (seed % 2))
    views = torch.rand(2, 1, 3, 12, 20)
    assert wide.config.channels > narrow.config.channels
    torch.testing.assert_close(wide(*views), narrow(*views), atol=1e-9, rtol=0)


def test_the_copies_of_a_channel_get_different_gradients():
    wide = widen(random_model(), 64)
    torch.cat(wide(*torch.rand(2, 1, 3, 8, 8))).square().mean().backward()
    first, second = wide.stem.weight.grad.chunk(2)
    assert (first - second).norm() > 0.1 * first.norm()


def test_what_cannot_be_widened_exactly_is_refused():
    with pytest.raises(ssrt.SSRTError, match="would change"):
        widen(random_model(cross_attention="pixel", initial_gain=1.0), 128)


@pytest.mark.parametrize("scale", [2, 3])
def test_the_papers_upsampler_is_resampled_to_another_scale(scale):
    model = initial_model(Recipe(weights=str(locate("clean", 4)), model=ssrt.Config(scale=scale)))
    ours, bicubic = (
        evaluate(Model(ssrt.load(each, scale=scale)), [EXAMPLE]).pair.psnr for each in (model, "bicubic")
    )
    assert ours > bicubic + 1.5


@pytest.mark.parametrize("scale", [2, 4])
def test_the_small_network_grows_into_the_papers_and_keeps_its_score(scale):
    model = initial_model(read_recipe("clean", {"model": {"scale": scale}}))
    grown, small = (
        evaluate(Model(ssrt.load(each, scale=scale)), [EXAMPLE]).pair.psnr for each in (model, "clean-small")
    )
    assert model.config == ssrt.Config(scale=scale)
    assert grown > small - 0.15
    torch.cat(model(*torch.rand(2, 1, 3, 16, 16))).square().mean().backward()
    assert [name for name, weight in model.named_parameters() if not weight.grad.any()] == []


@pytest.mark.parametrize("weights", ["clean", "photo"])
def test_a_network_that_has_lost_its_feed_forwards_starts_near_bicubic(weights, monkeypatch):
    monkeypatch.setitem(
        FEED_FORWARDS, "linear", lambda config: torch.nn.Linear(config.channels, config.channels)
    )
    model = initial_model(
        Recipe(
            weights=weights,
            model=ssrt.Config(feed_forward_kind="linear"),
            model_changes=("feed_forward_kind",),
        )
    )
    ours, bicubic = (evaluate(Model(ssrt.load(each)), [EXAMPLE]).pair.psnr for each in (model, "bicubic"))
    assert ours > bicubic - 0.3
