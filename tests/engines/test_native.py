"""What is particular to the native engine. test_engine.py and test_parity.py check its arithmetic."""

import os
import sys
from pathlib import Path

import pytest
import torch
from helpers import ROOT, program, random_model, random_settings, run

import ssrt
from ssrt.engines.choice import precision_for
from ssrt.engines.hardware import device_name
from ssrt.engines.native import library
from ssrt.engines.sampling import quantise, sample
from ssrt.training.network import Trainable
from ssrt.upscaler.sizing import Sizing

needs_native = pytest.mark.parametrize("engine", ["baseline"], indirect=True)


@pytest.mark.parametrize("engine", ["baseline", "avx2", "avx512", "avx512vnni", "avx512bf16"], indirect=True)
def test_threads_change_nothing(engine, monkeypatch):
    upscale = ssrt.load(random_model(upsampler="direct", neighbourhood=7, window=6), engine=engine)
    views, results = torch.rand(2, 3, 133, 140), []
    for threads in (1, 2, 7):
        monkeypatch.setattr(torch, "get_num_threads", lambda count=threads: count)
        results.append(upscale(*views, 1))
    torch.testing.assert_close(results[1:], [results[0]] * 2, atol=0, rtol=0)


@pytest.mark.parametrize("engine", ["baseline", "avx2", "avx512"], indirect=True)
@pytest.mark.parametrize("size", [(1, 1, 1), (3, 2, 3), (2, 37, 50)])
def test_sampling_is_pytorchs_inside_a_picture_and_beyond(engine, size):
    planes, places = torch.rand(size), torch.rand(2, 70, 600) * 70 - 10
    places[:, 0] = places[:, 0].round()
    exact = sample(planes.double(), places.double())  # The kernel takes only float32.
    before = library.Kernels.seconds["sample"]
    torch.testing.assert_close(sample(planes, places), exact.float(), atol=2e-5, rtol=0)
    assert library.Kernels.seconds["sample"] > before


@pytest.mark.parametrize("engine", ["baseline", "avx2", "avx512"], indirect=True)
@pytest.mark.parametrize("dtype", [torch.uint8, torch.uint16])
def test_quantising_rounds_as_pytorch_does_into_any_layout(engine, dtype):
    values, most = torch.rand(3, 70, 37) * 1.4 - 0.2, torch.iinfo(dtype).max
    values[0, 0] = (torch.arange(37) + 0.5) / most
    for samples in (
        torch.empty(3, 70, 37, dtype=dtype),
        torch.empty(70, 37, 3, dtype=dtype).permute(2, 0, 1),
    ):
        before = library.Kernels.seconds["quantise"]
        quantise(values, samples)
        assert torch.equal(samples.float(), (values.clamp(0, 1) * most).round())
        assert library.Kernels.seconds["quantise"] > before


@needs_native
def test_threads_change_no_gradient(engine, monkeypatch):
    model, views, results = random_model(), torch.rand(6, 3, 8, 12), []
    network = Trainable(model, "fp32", engine=engine)
    for threads in (1, 4):
        monkeypatch.setattr(torch, "get_num_threads", lambda count=threads: count)
        results.append(torch.autograd.grad(network(views, [1, 1]).square().sum(), list(model.parameters())))
    torch.testing.assert_close(*results, atol=0, rtol=0)


@pytest.mark.parametrize(
    ("engine", "narrow"),
    [("avx512bf16", "bf16"), ("avx512bf16", "int8"), ("avx2", "int16"), ("avx512vnni", "int16")],
    indirect=["engine"],
)
@pytest.mark.parametrize("seed", range(12))
def test_narrow_products_are_close_on_any_network(engine, narrow, seed):
    settings = random_settings(seed) | {"channel_attention": ["dual", "fixed"][seed % 2], "merges": 0}
    model, views = random_model(seed, **settings), torch.rand(2, 3, 19 + seed, 75 - seed)
    exact, rounded = (ssrt.load(model, engine=engine, precision=each)(*views)[0] for each in ("fp32", narrow))
    detail = exact - ssrt.load("bicubic", scale=model.config.scale)(*views)[0]
    assert 1e-5 < (rounded - exact).norm() / detail.norm() < (0.02 if narrow == "int8" else 0.01)


@pytest.mark.parametrize("engine", ["avx2", "avx512vnni"], indirect=True)
@pytest.mark.parametrize("size", [1e-6, 1, 1e6])
def test_int16_sums_never_overflow(engine, size):
    """Equal weights and equal inputs make the largest sum that there can be."""
    kernels, taps = library.Kernels("int16"), torch.zeros(12, 9 * 64).add(size)
    picture, weights = torch.empty(3, 16, 16), kernels.matrix(taps, torch.zeros(12))
    arrays = torch.ones(8, 8, 64), torch.zeros(3, 8, 8), picture
    kernels.call("upsample", slice(0, 8), weights, 3, 2, 1, False, *arrays)
    assert picture[0, 8, 8] == pytest.approx(9 * 64 * size, rel=2e-3)
    dense = kernels.matrix(torch.ones(12, 576), torch.zeros(12))
    kernels.call(
        "upsample", slice(0, 8), dense, 1, 2, 1, False, torch.zeros(8, 8, 576).add(size), *arrays[1:]
    )
    assert picture[0, 8, 8] == pytest.approx(576 * size, rel=2e-3)


@pytest.mark.parametrize("engine", ["avx2", "avx512vnni"], indirect=True)
def test_int16_is_the_default_where_it_is_fastest_and_only_for_native_upscaling(engine, refused, data):
    assert ssrt.load(random_model(), device="cpu").precision == "int16"
    with pytest.raises(ssrt.SSRTError, match="native engine"):
        ssrt.load(random_model(), engine="torch", precision="int16")
    refused(["train", "smoke", "--data", data, "-o", "run", "--precision=int16"], "only for upscaling")


@pytest.mark.parametrize("engine", ["avx512bf16"], indirect=True)
def test_int8_is_the_default_on_amd_but_not_on_intel(engine, monkeypatch):
    monkeypatch.delenv(library.LIMIT)
    cpu = torch.device("cpu")
    chosen = [precision_for("auto", "auto", cpu, trains=trains) for trains in (False, True)]
    assert chosen == (["int16", "fp32"] if "Intel" in device_name(cpu) else ["int8", "bf16"])


@needs_native
def test_auto_falls_back_where_a_choice_by_name_is_refused(engine):
    chosen = ssrt.load(random_model(), device="cpu")
    assert (chosen.engine, chosen.precision) == (engine, "fp32")
    assert ssrt.load(random_model(), device="cpu", precision="bf16").engine == "torch"
    with pytest.raises(ssrt.SSRTError, match="AVX-512 bf16"):
        ssrt.load(random_model(), engine=engine, precision="bf16")


@needs_native
def test_unfit_arrays_never_reach_a_kernel(engine, pytestconfig):
    if pytestconfig.getoption("--arm-python"):
        pytest.skip("errors do not come back from the emulator")
    layer = ssrt.load(random_model(), engine=engine).engine_for(Sizing(4)).steps[0].run
    source = torch.zeros(8, 8, 32)
    with pytest.raises(ValueError, match="unfit features"):
        layer(source, torch.zeros(4, 8, 32))
    with pytest.raises(TypeError):
        layer(source, torch.zeros(8, 8, 64)[..., ::2])


@needs_native
def test_python_regains_control_after_a_bounded_number_of_pixels(engine, monkeypatch):
    monkeypatch.setattr(library, "CALL_PIXELS", 400)
    monkeypatch.setattr(torch, "get_num_threads", lambda: 2)
    call, heights = library.Kernels.call, []

    def record(self, kernel, band, *arguments):
        heights.append(band.stop - band.start)
        call(self, kernel, band, *arguments)

    upscale = ssrt.load(random_model(merges=0), engine=engine)
    monkeypatch.setattr(library.Kernels, "call", record)
    upscale(*torch.rand(2, 3, 64, 100))
    assert max(heights) == 8


@pytest.mark.toolchain
@pytest.mark.skipif(sys.platform != "linux", reason="preloads the sanitisers as on Linux")
def test_the_kernels_under_the_sanitisers(tmp_path):
    compiler, cmake = program("g++"), program("cmake")
    settings = {
        "CMAKE_CXX_COMPILER": compiler,
        "CMAKE_BUILD_TYPE": "Sanitised",
        "CMAKE_CXX_FLAGS": "-Og -fsanitize=address,undefined -fno-sanitize-recover=all",
        "Python_EXECUTABLE": sys.executable,
        "nanobind_DIR": run(sys.executable, "-m", "nanobind", "--cmake_dir"),
    }
    run(cmake, "-S", ROOT, "-B", tmp_path, *(f"-D{name}={value}" for name, value in settings.items()))
    run(cmake, "--build", tmp_path, "--parallel", str(min(os.cpu_count(), 4)))
    (module,) = tmp_path.glob("_kernels*.so")
    preload = " ".join(run(compiler, f"-print-file-name={name}") for name in ("libasan.so", "libstdc++.so"))
    environment = os.environ | {
        "LD_PRELOAD": preload,
        "ASAN_OPTIONS": "detect_leaks=0",
        "PYTHONPATH": str(ROOT / "tests/support"),
    }
    ran = run(sys.executable, Path(__file__).with_name("awkward_sizes.py"), module, env=environment)
    assert ran.split() == list(library.instruction_sets())
