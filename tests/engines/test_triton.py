"""The Triton kernels: on a GPU if there is one, and otherwise in Triton's interpreter."""

import copy
import os
import sys
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest
import torch
from helpers import missing, random_model, run
from oracle import CASES, assert_engine_equals_model, load_case, random_guide, thin_bands
from torch.nn.utils import parameters_to_vector
from torch.utils._python_dispatch import TorchDispatchMode

import ssrt
from ssrt.engines import create_engine
from ssrt.engines.hardware import exact_float32
from ssrt.engines.parts import Searching, branches_of
from ssrt.engines.search import locate_search
from ssrt.progress import ignore
from ssrt.training.data.degradation import Batch
from ssrt.training.network import Trainable
from ssrt.training.processes import Processes
from ssrt.training.reading import read_recipe
from ssrt.training.trainer import Trainer

GPU = torch.cuda.is_available()
DEVICE = "cuda" if GPU else "cpu"
needs_gpu = pytest.mark.skipif(not GPU, reason="needs an NVIDIA GPU")


@pytest.fixture(autouse=True)
def kernels(monkeypatch):
    if find_spec("triton") is None:
        missing("Triton")
    monkeypatch.setenv("TRITON_INTERPRET", "0" if GPU else "1")
    from triton.runtime import interpreter

    from ssrt.engines.triton import training

    # Checking each sum of indices for overflow would take most of the interpreter's time.
    builder = interpreter.interpreter_builder
    monkeypatch.setattr(builder, "options", replace(builder.options, sanitize_overflow=False))
    with exact_float32():
        yield training


def assert_same(module, source, ours, plain, tolerance=1e-4):
    """The two functions' results, and the gradients of their input and of the module's weights."""
    source, found = source.to(DEVICE).requires_grad_(), []
    for function in (ours, plain):
        result = function(source)
        direction = torch.randn(result.shape, generator=torch.Generator().manual_seed(0)).to(DEVICE)
        gradients = torch.autograd.grad(result, [source, *module.parameters()], direction, allow_unused=True)
        found.append([result, *(each for each in gradients if each is not None)])
    for mine, right in zip(*found, strict=True):
        assert (mine - right).abs().max() <= tolerance * (right.abs().max() + 0.1)


def block_of(index, **settings):
    return random_model(**settings).stages[0].blocks[index].to(DEVICE)


@pytest.mark.parametrize(
    ("side", "channels", "size"),
    [
        (9, 64, (19, 13)),
        (9, 32, (4, 11)),
        (7, 96, (9, 8)),
        (5, 32, (17, 3)),
        (3, 32, (1, 1)),
        (1, 32, (3, 9)),
        (15, 32, (25, 10)),
        (5, 32, (26, 25)),
    ],
)
@pytest.mark.slow
def test_neighbourhood_attention(kernels, side, channels, size):
    block = block_of(0, neighbourhood=side, channels=channels)
    assert_same(
        block,
        torch.randn(2, *size, channels),
        partial(kernels.neighbourhood_attention, branches_of(block)[0], "fp32"),
        block.attend,
    )


@pytest.mark.parametrize(
    ("side", "channels", "heads", "size"),
    [(16, 64, 4, (16, 32)), (6, 96, 4, (18, 6)), (4, 32, 8, (4, 4)), (10, 160, 2, (10, 20))],
)
def test_channel_attention(kernels, side, channels, heads, size):
    block = block_of(1, window=side, channels=channels, channel_heads=heads)
    assert_same(
        block,
        torch.randn(2, *size, channels),
        partial(kernels.channel_attention, branches_of(block)[0], "fp32"),
        block.attend,
    )


@pytest.mark.parametrize(("channels", "size"), [(64, (7, 13)), (96, (1, 5)), (32, (27, 1)), (32, (25, 35))])
def test_the_gated_feed_forward(kernels, channels, size):
    block = block_of(0, channels=channels, feed_forward=2.66)
    assert_same(
        block,
        torch.randn(2, *size, channels),
        partial(kernels.feed_forward, branches_of(block)[1], "fp32"),
        block.feed,
    )


@pytest.mark.parametrize(
    ("search", "channels", "size"), [(0, 32, (6, 70)), (2, 96, (8, 30)), (1, 64, (22, 6))]
)
def test_the_merge(kernels, search, channels, size):
    layer = random_model(channels=channels).stages[0].merge.to(DEVICE)
    assert_same(
        layer,
        torch.randn(2, *size, channels),
        lambda features: kernels.cross_merge(Searching(layer), "fp32", features, search),
        lambda features: layer(features, search),
    )


@pytest.mark.parametrize(("name", "search"), CASES[:4])
@pytest.mark.slow
def test_parity(name, search):
    model, case = load_case(name)
    upscale = ssrt.load(model, engine="triton", device=DEVICE, precision="fp32" if GPU else "auto")
    assert upscale.engine == "triton"
    for view, result in zip(("left", "right"), upscale(case["left"], case["right"], search), strict=True):
        torch.testing.assert_close(result, case[f"n{search}.{view}"], atol=1e-4, rtol=0)


@pytest.mark.slow
def test_the_bundled_weights_give_the_plain_models_result():
    torch.manual_seed(0)
    assert_engine_equals_model(ssrt.load_weights("clean"), "triton", 12, 16, 0, DEVICE)


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.slow
def test_bands_and_guides_are_exact(seed, monkeypatch):
    thin_bands(monkeypatch)
    model = random_model(seed, neighbourhood=[9, 3, 5][seed], window=[4, 6, 4][seed], blocks="natb+tatb")
    size = [(25, 7), (18, 66), (1, 1)][seed]
    assert_engine_equals_model(model, "triton", *size, [1, random_guide(seed), 3][seed], DEVICE)


@pytest.mark.parametrize(("precision", "tolerance"), [("fp32", 1e-3), ("bf16", 0.15)])
@pytest.mark.slow
def test_training_gradients(precision, tolerance):
    model = random_model(stages=2 if precision == "fp32" else 1).to(DEVICE)
    factors, network = [1] * len(model.stages), Trainable(model, precision, engine="triton", recompute=True)
    views = torch.rand(2, 3, 8, 12)
    assert_same(
        model, views, lambda x: network(x, factors), lambda x: torch.cat(model(*x.chunk(2))), tolerance
    )


@pytest.mark.slow
def test_the_trainer_takes_the_engine(cli, data):
    Path("tiny.toml").write_text("base = 'smoke'\ndata = { batch = 1, height = 4, width = 8 }")
    result = cli("train", "tiny.toml", "--data=data", "-o", "run", "--steps=1", "--engine=triton")
    assert result.code == 0, result.err
    assert "triton engine" in result.err


@pytest.mark.slow
@pytest.mark.parametrize(("index", "name"), [(0, "neighbourhood_attention"), (1, "channel_attention")])
def test_a_branch_suits_autocast_and_the_compiler(kernels, index, name):
    block = block_of(index, window=4)
    branch, function = branches_of(block)[0], getattr(kernels, name)
    compiled = torch.compile(
        lambda x: function(branch, "fp32", x), backend="inductor" if GPU else "aot_eager", fullgraph=True
    )
    assert_same(
        block, torch.randn(1, 4, 4, 32), torch.autocast(DEVICE, torch.bfloat16)(compiled), block.attend, 0.1
    )


@pytest.mark.slow
@pytest.mark.parametrize("name", ["natural", "photo", "fast-hd"])
def test_float16_holds_the_bundled_models_values(name):
    model, views = ssrt.load_weights(name), torch.rand(2, 3, 16, 16).round()
    found = create_engine(model, "triton", DEVICE, "fp16")(views.to(DEVICE), 0, ignore).cpu()
    right = create_engine(model, "torch", "cpu", "fp32")(views, 0, ignore)
    assert (found - right).abs().mean() < 1 / 255


def test_a_pair_takes_few_launches_and_never_waits_for_the_device(monkeypatch):
    engine = create_engine(random_model(stages=2), "triton", DEVICE, "fp32")
    features = [torch.randn(16, 16, 32, device=DEVICE) for _ in range(3)]
    scope = locate_search(random_guide(0), 16, 16, engine.device)
    operators = []

    class Recording(TorchDispatchMode):
        def __torch_dispatch__(self, operator, types, arguments=(), settings=None):
            if not (operator.is_view or "empty" in str(operator) or operator.namespace == "ssrt"):
                operators.append(str(operator))
            return operator(*arguments, **(settings or {}))

    for name in ("pointwise", "depthwise", "neighbourhood", "channel", "match", "transfer"):
        monkeypatch.setattr(
            f"ssrt.engines.triton.kernels.{name}.launch", lambda *_, **__: operators.append("")
        )
    for step in engine.steps:
        operators.clear()
        with Recording():
            step.advance(features, scope, lambda: None)
        assert not [each for each in operators if "local_scalar" in each or "nonzero" in each]
        assert not step.for_each_view or 0 < len(operators) <= 2 * 4


@needs_gpu
@pytest.mark.parametrize("name", ["paper-x4", "photo", "fast-hd", "natural"])
@pytest.mark.parametrize("checkpointing", [False, True])
def test_a_recorded_step_learns_as_the_model_does(name, checkpointing, monkeypatch, request):
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    recipe = read_recipe(
        name, {"data": {"batch": 2, "height": 16, "width": 16}, "activation_checkpointing": checkpointing}
    )
    recipe = replace(recipe, model=random_model(scale=4).config)
    if recipe.loss.perceptual:
        request.getfixturevalue("vgg16")
    processes = Processes(torch.device("cuda:0"))
    recorded, plain = (
        Trainer(random_model(scale=4), recipe, processes, "fp32", each) for each in ("triton", "plain")
    )
    for step in range(4):
        batch = Batch(
            torch.rand(2, 2, 3, 16, 16), torch.rand(2, 2, 3, 64, 64), torch.randint(-1, 99, (1, 2, 64 * 64))
        )
        before = parameters_to_vector(plain.model.parameters())
        losses = [each.learn(batch, step, 1e-3 / (1 + step)).item() for each in (recorded, plain)]
        assert losses[0] == pytest.approx(losses[1], rel=1e-3)
        ours, right = (parameters_to_vector(each.model.parameters()) - before for each in (recorded, plain))
        assert (ours - right).norm() < 0.2 * right.norm()
        plain.model.load_state_dict(recorded.model.state_dict())
        locate_search.cache_clear()
    assert len(replays) == 3


@needs_gpu
def test_a_cuda_graph_replays_the_network():
    network = Trainable(random_model().cuda(), "bf16", engine="triton").requires_grad_(False)
    views, graph = torch.rand(2, 3, 16, 24, device="cuda"), torch.cuda.CUDAGraph()
    network(views, [1, 1])
    with torch.cuda.graph(graph):
        replayed = network(views, [1, 1])
    views.copy_(torch.rand_like(views))
    graph.replay()
    torch.testing.assert_close(replayed, network(views, [1, 1]))


@needs_gpu
@pytest.mark.parametrize("name", ["torch", "triton"])
def test_a_cuda_graph_replays_an_engine(name):
    engine = create_engine(random_model(), name, "cuda", "auto")
    views, graph = torch.rand(2, 3, 16, 24, device="cuda"), torch.cuda.CUDAGraph()
    engine(views, 1, ignore)
    with torch.cuda.graph(graph):
        replayed = engine(views, 1, ignore)
    views.copy_(torch.rand_like(views))
    graph.replay()
    torch.testing.assert_close(replayed, engine(views, 1, ignore))


@needs_gpu
def test_frames_of_one_size_are_replayed_until_the_search_changes(monkeypatch):
    replays, replay = [], torch.cuda.CUDAGraph.replay
    monkeypatch.setattr(torch.cuda.CUDAGraph, "replay", lambda graph: replays.append(replay(graph)))
    engine, reference = (create_engine(random_model(), name, "cuda", "fp32") for name in ("triton", "plain"))
    frames = [(torch.rand(2, 3, 16, 24, device="cuda"), search) for search in [0] * 4 + [1] * 4]
    for result, frame in zip([engine(*frame, ignore) for frame in frames], frames, strict=True):
        torch.testing.assert_close(result, reference(*frame, ignore), atol=1e-4, rtol=0)
    assert len(replays) >= 4


@needs_gpu
@pytest.mark.parametrize("dtype", ["uint8", "uint16", "float32"])
def test_a_finished_pair_is_the_same_on_a_gpu(dtype):
    from specimens import scene

    left, right = (view / 255 * {"uint8": 255, "uint16": 65535}.get(dtype, 1) for view in scene(160))
    views = left.astype(dtype), (0.9 * right).astype(dtype)
    ours, right = (
        ssrt.load("fast", device=device, precision="fp32")(
            *views, align=True, match_colour=True, size=(500, 300)
        )
        for device in ("cuda", "cpu")
    )
    assert ours[0].dtype == dtype
    assert np.abs(np.subtract(ours, right, dtype=float)).mean() < 1e-4 * np.max(right)


@needs_gpu
@pytest.mark.parametrize("search", [0, 2, random_guide(1)])
def test_the_torch_engine_on_a_gpu(search):
    assert_engine_equals_model(random_model(), "torch", 37, 70, search, "cuda")


@pytest.mark.slow
def test_ddp_wraps_the_kernels(tmp_path):
    model, views = random_model(stages=1).to(DEVICE), torch.rand(2, 3, 4, 4, device=DEVICE)
    alone = copy.deepcopy(model)
    torch.distributed.init_process_group("gloo", (tmp_path / "meet").as_uri(), rank=0, world_size=1)
    try:
        wrapped = torch.nn.parallel.DistributedDataParallel(Trainable(model, "fp32", engine="triton"))
        wrapped(views, [1]).mean().backward()
    finally:
        torch.distributed.destroy_process_group()
    torch.cat(alone(*views.chunk(2))).mean().backward()
    torch.testing.assert_close(*([weight.grad for weight in each.parameters()] for each in (model, alone)))


@pytest.mark.parametrize("fault", ["wrong", "crash"])
def test_a_wrong_kernel_is_refused(kernels, fault, monkeypatch):
    from ssrt.engines.triton.kernels import channel

    right = channel.mix
    monkeypatch.setattr(channel, "mix", lambda *given: -right(*given) if fault == "wrong" else 1 / 0)
    with pytest.raises(
        ssrt.SSRTError, match={"wrong": "ChannelAttention differs", "crash": "ZeroDivision"}[fault]
    ):
        ssrt.load(random_model(), engine="triton", device=DEVICE)


def test_a_wrong_gradient_is_refused_for_training(monkeypatch):
    from ssrt.engines.triton.kernels import depthwise

    def without_three_taps(*given, right=depthwise.convolve_gradients, **settings):
        d_source, d_taps, d_bias = right(*given, **settings)
        return d_source, d_taps * (torch.arange(10, device=DEVICE) > 2)[:, None], d_bias

    monkeypatch.setattr(depthwise, "convolve_gradients", without_three_taps)
    with pytest.raises(ssrt.SSRTError, match="differs"):
        Trainable(random_model().to(DEVICE), "fp32", engine="triton")


def test_auto_takes_the_kernels_on_a_gpu_and_what_cannot_run_is_refused(monkeypatch, caplog):
    assert (ssrt.load(random_model(), device=DEVICE).engine == "triton") == GPU
    assert (Trainable(random_model().to(DEVICE), "fp32", engine="auto").engine == "triton") == GPU
    ssrt.load(random_model(neighbourhood=17, stages=1, blocks="natb"), engine="triton", device=DEVICE)
    assert "as they are written: NeighbourhoodAttention" in caplog.text
    monkeypatch.delenv("TRITON_INTERPRET")
    with pytest.raises(ssrt.SSRTError, match="NVIDIA GPU"):
        ssrt.load(random_model(), engine="triton", device="cpu")


@pytest.mark.toolchain
@pytest.mark.skipif(GPU, reason="the other tests compile the kernels")
@pytest.mark.parametrize(("capability", "networks"), [(80, ["small", "widest"]), (90, ["paper"])])
def test_every_kernel_compiles_once_for_all_sizes_and_within_shared_memory(capability, networks):
    script = Path(__file__).with_name("triton_targets.py")
    printed = run(
        sys.executable, script, str(capability), *networks, env=os.environ | {"TRITON_INTERPRET": "0"}
    )
    names, shared, heights = zip(*map(str.split, printed.splitlines()), strict=True)
    assert len(set(names)) == 12
    assert set(heights) == {"16"}
    assert max(map(int, shared)) <= {80: 163, 90: 227}[capability] * 1024
