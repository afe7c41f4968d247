"""What a GPU does differently, simulated on the CPU."""

from types import SimpleNamespace

import pytest
import torch
import torch.nn.functional as F
from helpers import random_model
from oracle import assert_engine_equals_model, random_guide
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import ssrt
from ssrt.engines import choice, hardware, pipeline, walk
from ssrt.engines.base import PlainEngine
from ssrt.engines.folding import fold_upsampler
from ssrt.engines.native import layers
from ssrt.engines.torch.table import TABLE
from ssrt.progress import ignore
from ssrt.training.network import Trainable
from ssrt.upscaler import memory
from ssrt.upscaler.sizing import Sizing

META = torch.device("meta")


@pytest.mark.parametrize("engine", ["baseline"], indirect=True)
@pytest.mark.parametrize("fault", [lambda self, source, target: target.copy_(source), lambda *_: 1 / 0])
def test_a_wrong_engine_gives_way_to_the_next_or_is_refused(engine, fault, monkeypatch, caplog):
    monkeypatch.setattr(layers.Windows, "__call__", fault)
    assert ssrt.load(random_model(), device="cpu").engine == "torch"
    assert "the native engine cannot be used: on cpu, its ChannelAttention" in caplog.text
    with pytest.raises(ssrt.SSRTError, match="its ChannelAttention"):
        ssrt.load(random_model(), engine=engine)


def test_a_device_on_which_nothing_works_gives_way_to_the_cpu(monkeypatch, caplog):
    """Nothing can be read back from the meta device."""
    choose, autocast = choice.choose_device, torch.autocast
    monkeypatch.setattr(choice, "choose_device", lambda name: META if name == "auto" else choose(name))
    monkeypatch.setattr(torch, "autocast", lambda _, *rest, **named: autocast("cpu", *rest, **named))
    assert ssrt.load(random_model()).device == "cpu"
    assert [line.split()[1] for line in caplog.messages] == ["torch", "plain"]
    with pytest.raises(ssrt.SSRTError, match="on meta"):
        ssrt.load(random_model(), engine="torch")


def test_the_whole_engine_is_compared_with_the_model(monkeypatch):
    model, enlarge = random_model(), PlainEngine.enlarge
    choice.check_on_device(engine := PlainEngine(model, walk.CPU, "bf16"), model)
    monkeypatch.setattr(PlainEngine, "enlarge", lambda *arguments: enlarge(*arguments).flip(1))
    with pytest.raises(ssrt.SSRTError, match="differs from the model"):
        choice.check_on_device(engine, model)


def test_convolutions_may_return_planes(monkeypatch):
    convolve = F.conv2d
    monkeypatch.setattr(F, "conv2d", lambda *given, **named: convolve(*given, **named).contiguous())
    assert_engine_equals_model(random_model(), "torch", 21, 30, 1)
    Trainable(random_model(), "fp32", engine="torch")(torch.rand(2, 3, 8, 8), [1, 1]).sum().backward()


@pytest.mark.parametrize("name", ["torch", "plain"])
def test_float32_is_not_tf32_while_an_engine_runs(name, monkeypatch):
    upscale, seen, convolve = ssrt.load(random_model(), engine=name, device="cpu"), set(), F.conv2d

    def watched(*given, **named):
        seen.add(torch.backends.cudnn.conv.fp32_precision)
        return convolve(*given, **named)

    monkeypatch.setattr(F, "conv2d", watched)
    upscale(*torch.rand(2, 3, 8, 8), 0)
    assert (seen, torch.backends.cudnn.conv.fp32_precision) == ({"ieee"}, "tf32")


class NoHostTraffic(TorchDispatchMode):
    """As in a CUDA graph's capture, no tensor may come from the CPU. The meta device forbids going there."""

    def __torch_dispatch__(self, function, types, arguments=(), named=None):
        result = function(*arguments, **named or {})
        given, made = (filter(torch.is_tensor, tree_leaves(each)) for each in ([arguments, named], result))
        assert not (
            any(each.is_cpu and each.ndim for each in given) and any(each.is_meta for each in made)
        ), function
        return result


@pytest.mark.parametrize("search", [1, random_guide(1)])
def test_a_second_pass_never_waits_for_the_device_or_copies_to_it(search):
    model = random_model().requires_grad_(False)
    checked = walk.Walk(model.config, TABLE, walk.CPU, "fp32")
    parts = [part for stage in model.stages for part, _ in checked.stage(stage)]
    model.to(META)
    steps = [(part, TABLE.entries[type(part.layer)](part.to(META), "fp32")) for part in parts]
    engine, views = (
        pipeline.Pipeline(model, TABLE, steps, META, "fp32"),
        torch.empty(2, 3, 20, 70, device=META),
    )
    engine.enlarge(views, search, ignore)
    with NoHostTraffic():
        assert engine.enlarge(views, search, ignore).shape == (2, 3, 80, 280)
        assert fold_upsampler(model.upsampler, 4)[0].shape == (48, 32, 5, 5)


@pytest.fixture
def card(monkeypatch):
    card = SimpleNamespace(
        name="GeForce", built=["sm_75", "sm_80", "sm_86", "sm_90a", "sm_120", "compute_120"]
    )
    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.cuda, "get_device_properties", lambda _: card)
    monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: card.built)
    hardware._gpus.cache_clear()
    yield card
    hardware._gpus.cache_clear()


@pytest.mark.parametrize(
    ("capability", "runs"), [(61, False), (70, False), (75, True), (89, True), (100, False), (130, True)]
)
def test_a_card_that_this_build_cannot_run_leads_to_the_cpu_in_one_line(card, capability, runs, caplog):
    card.major, card.minor = divmod(capability, 10)
    assert [hardware.choose_device("auto").type for _ in range(2)] == ["cuda" if runs else "cpu"] * 2
    assert len(caplog.messages) == (not runs)
    if not runs:
        assert "using the CPU, since this build of PyTorch has no kernels for the GeForce" in caplog.text
        assert ssrt.load("bicubic").device == "cpu"


@pytest.mark.parametrize(
    ("name", "has"), [("gfx906", False), ("gfx1030", False), ("gfx90a:xnack-", True), ("gfx1100", True)]
)
def test_amds_older_cards_get_no_bf16(card, name, has, monkeypatch):
    monkeypatch.setattr(torch.version, "hip", "7.0")
    card.gcnArchName = name
    assert hardware.has_bf16(torch.device("cuda:0")) == has


def test_a_picture_that_is_too_large_for_the_gpu_goes_to_the_cpu_and_stays_there(monkeypatch, caplog):
    caplog.set_level("INFO")
    free = {"meta": 4e9, "cpu": 30e9}
    monkeypatch.setattr(memory, "free_bytes", lambda device: free[device.type])
    monkeypatch.setattr(
        "ssrt.upscaler.upscaler.create_engine",
        lambda model, _, device, __: PlainEngine(model, walk.CPU if device == "cpu" else META, "fp32"),
    )
    monkeypatch.setattr(PlainEngine, "feature_copies", 3.5)
    upscale, named = ssrt.load("photo", scale=2), ssrt.load("photo", scale=2, device="cuda")
    assert (
        upscale.engine_for(Sizing(2), (640, 480)).device
        == named.engine_for(Sizing(2), (3648, 2736)).device
        == META
    )
    for free["meta"] in (4e9, 40e9):
        assert upscale.engine_for(Sizing(2), (3648, 2736)).device == walk.CPU
    assert caplog.messages == ["using the CPU, since a 3648x2736 pair does not fit in the GPU's memory"]
