"""Each engine computes what the plain model defines, whatever the network, picture, search and bands."""

import random

import pytest
import torch
from helpers import random_model, random_settings
from oracle import FLOAT32_ENGINES, assert_engine_equals_model, random_guide, thin_bands

import ssrt
from ssrt.engines import hardware
from ssrt.engines.torch.convolution import FoldedProjection

each_engine = pytest.mark.parametrize("engine", FLOAT32_ENGINES, indirect=True)


@each_engine
@pytest.mark.parametrize("seed", range(30))
def test_any_network_in_the_thinnest_bands(engine, seed, monkeypatch):
    thin_bands(monkeypatch)
    draw = random.Random(seed)
    model = random_model(seed, **random_settings(seed))
    size = draw.randint(17, 60), draw.randint(17, 80)
    assert_engine_equals_model(model, engine, *size, draw.choice([0, 0, 1, 3]))


@each_engine
@pytest.mark.parametrize("seed", range(6))
def test_a_guided_search(engine, seed, monkeypatch):
    thin_bands(monkeypatch)
    draw = random.Random(seed)
    size = draw.randint(1, 90), draw.randint(1, 260)
    assert_engine_equals_model(random_model(seed), engine, *size, random_guide(seed))


@each_engine
@pytest.mark.parametrize(
    ("scale", "height", "width", "search"),
    [(2, 1, 1, 0), (2, 37, 261, random_guide(1)), (3, 22, 129, 1), (4, 33, 18, random_guide(5))],
)
def test_a_network_at_half_resolution(engine, scale, height, width, search, monkeypatch):
    thin_bands(monkeypatch)
    model = random_model(scale=scale, unshuffle=2, upsampler="direct")
    assert_engine_equals_model(model, engine, height, width, search)


@each_engine
@pytest.mark.parametrize(("height", "width"), [(1, 1), (1, 19), (19, 1), (2, 3), (4, 4), (9, 17)])
@pytest.mark.parametrize("window", [4, 16])
@pytest.mark.parametrize("search", [0, 5])
def test_tiny_pictures(engine, height, width, window, search):
    assert_engine_equals_model(random_model(neighbourhood=9, window=window), engine, height, width, search)


@pytest.mark.parametrize("engine", ["torch", "baseline"], indirect=True)
def test_the_engine_is_a_snapshot_and_leaves_the_model_alone(engine):
    model = random_model()
    before = {name: tensor.clone() for name, tensor in model.state_dict().items()}
    upscale, views = ssrt.load(model, engine=engine), torch.rand(2, 3, 8, 8)
    first = upscale(*views)
    torch.testing.assert_close(model.state_dict(), before, atol=0, rtol=0)
    for weight in model.parameters():
        weight.data.zero_()
    torch.testing.assert_close(upscale(*views), first, atol=0, rtol=0)


@pytest.mark.parametrize(
    "error",
    [
        torch.OutOfMemoryError(),
        MemoryError(),
        RuntimeError("MPS backend out of memory (MPS allocated: 9 GB)"),
    ],
    ids=["cuda", "numpy", "mps"],
)
def test_running_out_of_memory_retries_in_thinner_bands(error, monkeypatch):
    upscale, views = ssrt.load(random_model(merges=0), engine="torch"), torch.rand(2, 3, 100, 100)
    expected, apply, most_rows = upscale(*views), FoldedProjection.apply, 40

    def scarce(self, rows):
        if len(rows) > most_rows:
            raise error
        return apply(self, rows)

    monkeypatch.setattr(FoldedProjection, "apply", scarce)
    torch.testing.assert_close(upscale(*views), expected, atol=1e-5, rtol=0)
    most_rows = 0
    with pytest.raises(ssrt.SSRTError, match="memory ran out"):
        upscale(*views)
    error = RuntimeError("something else")
    with pytest.raises(RuntimeError, match="something else"):
        upscale(*views)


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


@pytest.mark.parametrize("size", [(1, 1), (5, 16), (16, 3), (33, 47), (48, 32)])
@pytest.mark.parametrize("scale", [2, 3, 4])
def test_the_bicubic_model_is_pytorchs(scale, size):
    views = torch.rand(2, 3, *size)
    expected = torch.nn.functional.interpolate(views, scale_factor=scale, mode="bicubic")
    torch.testing.assert_close(
        torch.stack(ssrt.load("bicubic", scale=scale)(*views)), expected, atol=1e-5, rtol=0
    )
