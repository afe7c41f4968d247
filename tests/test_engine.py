"""The torch engine computes what the plain model defines, whatever the network, picture and bands."""

import random

import pytest
import torch
from helpers import random_model, random_settings

import ssrt
from ssrt.engines import hardware
from ssrt.engines.torch import bands
from ssrt.engines.torch import merge as engine_merge
from ssrt.model import merge as model_merge
from ssrt.model.merge import describe, reflect


def assert_engine_equals_model(model, height, width, search):
    """Rounding may break a tie either way, so the model checks the engine's matches and then takes them."""
    find_matches, picked = engine_merge.find_matches, []

    def record(*arguments):
        scores, winners = find_matches(*arguments)
        picked.append(winners)
        return scores, winners

    def replay(own, other):
        cosines, winners = describe(reflect(own, 1, 1)) @ describe(reflect(other, 1, 1)).mT, picked.pop(0)
        scores = cosines.take_along_dim(winners[..., None], dim=-1)[..., 0]
        torch.testing.assert_close(scores, cosines.amax(-1), atol=2e-6, rtol=0)
        return scores, winners

    left, right = torch.rand(2, 1, 3, height, width)
    with pytest.MonkeyPatch.context() as patch, torch.no_grad():
        patch.setattr(engine_merge, "find_matches", record)
        patch.setattr(model_merge, "best_matches", replay)
        result = ssrt.load(model, device="cpu", precision="fp32")(left, right, search)
        expected = model(left, right, search)
    assert result[0].shape == (1, 3, height * model.config.scale, width * model.config.scale)
    torch.testing.assert_close(result, expected, atol=2e-5, rtol=0)


@pytest.mark.parametrize("seed", range(30))
def test_any_network_in_the_thinnest_bands(seed, monkeypatch):
    monkeypatch.setattr(bands, "CPU_BAND_BYTES", 1)
    draw = random.Random(seed)
    model = random_model(seed, **random_settings(seed))
    assert_engine_equals_model(model, draw.randint(17, 60), draw.randint(17, 40), draw.choice([0, 0, 1, 3]))


@pytest.mark.parametrize(("height", "width"), [(1, 1), (1, 19), (19, 1), (2, 3), (4, 4), (9, 17)])
@pytest.mark.parametrize("window", [4, 16])
@pytest.mark.parametrize("search", [0, 5])
def test_tiny_pictures(height, width, window, search):
    assert_engine_equals_model(random_model(neighbourhood=9, window=window), height, width, search)


def test_the_engine_is_a_snapshot_and_leaves_the_model_alone():
    model = random_model()
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    upscale, views = ssrt.load(model), torch.rand(2, 3, 8, 8)
    first = upscale(*views)
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)
    for weight in model.parameters():
        weight.data.zero_()
    torch.testing.assert_close(upscale(*views), first, atol=0, rtol=0)


@pytest.mark.parametrize(("instructions", "precision"), [(True, "bf16"), (False, "fp32")])
def test_auto_takes_bf16_only_with_instructions_for_it(instructions, precision, monkeypatch):
    monkeypatch.setattr(torch.cpu, "get_capabilities", lambda: {"avx512_bf16": instructions})
    assert hardware.choose_precision("auto", torch.device("cpu")) == precision


@pytest.mark.parametrize(
    "choice", [{"engine": "steam"}, {"device": "cuda:99"}, {"precision": "fp8"}], ids=str
)
def test_a_choice_that_cannot_be_met_is_refused(choice):
    with pytest.raises(ssrt.SSRTError, match=next(iter(choice.values()))):
        ssrt.load(random_model(), **choice)
