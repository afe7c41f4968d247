"""The model and the engine against the numbers of the authors' network."""

import pytest
import torch
import torch.nn.functional as F
from helpers import PARITY
from oracle import CASES, FLOAT32_ENGINES, load_case
from safetensors.torch import load_file

import ssrt
from ssrt.weights.authors import translate


@pytest.mark.parametrize(("name", "search"), CASES)
def test_the_model(name, search):
    model, case = load_case(name)
    assert_outputs(model, case, search)


@pytest.mark.parametrize(("name", "search"), CASES)
@pytest.mark.parametrize("engine", FLOAT32_ENGINES, indirect=True)
def test_the_engines(name, search, engine):
    model, case = load_case(name)
    assert_outputs(ssrt.load(model, engine=engine, device="cpu", precision="fp32"), case, search)


def assert_outputs(run, case, search):
    left, right = run(case["left"], case["right"], search)
    torch.testing.assert_close(left, case[f"n{search}.left"], atol=1e-5, rtol=0)
    torch.testing.assert_close(right, case[f"n{search}.right"], atol=1e-5, rtol=0)


@pytest.mark.parametrize(("name", "search"), CASES[:4])
@pytest.mark.parametrize("engine", ["torch", "avx512bf16"], indirect=True)
def test_bf16_error_is_a_small_share_of_the_added_detail(name, search, engine):
    model, case = load_case(name)
    left, _ = ssrt.load(model, engine=engine, device="cpu", precision="bf16")(
        case["left"], case["right"], search
    )
    exact = case[f"n{search}.left"]
    detail = exact - F.interpolate(case["left"], size=exact.shape[-2:], mode="bicubic")
    assert 1e-4 < (left - exact).norm() / detail.norm() < 0.02


def test_gradients():
    model, case = load_case("two_stage_x2")
    reference = load_file(PARITY / "two_stage_x2.gradients.safetensors")
    left, right = model(case["left"], case["right"])
    loss = F.l1_loss(left, reference["target.left"]) + F.l1_loss(right, reference["target.right"])
    loss.backward()
    assert loss.item() == pytest.approx(reference["loss"].item(), abs=1e-6)
    expected = translate({key[5:]: value for key, value in reference.items() if key.startswith("grad.")})
    assert expected.keys() == dict(model.named_parameters()).keys()
    for name, weight in model.named_parameters():
        assert (weight.grad - expected[name]).abs().max() <= 1e-4 * expected[name].abs().max(), name
