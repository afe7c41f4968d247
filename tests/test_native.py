"""What is particular to the native engine. test_engine.py and test_parity.py check its arithmetic."""

import os
import sys
from pathlib import Path

import pytest
import torch
from helpers import ROOT, program, random_model, random_settings, run

import ssrt
from ssrt.engines.native import library
from ssrt.training.kernels import Trainable

needs_native = pytest.mark.parametrize("engine", ["baseline"], indirect=True)


@pytest.mark.parametrize("engine", ["baseline", "avx2", "avx512", "avx512bf16"], indirect=True)
def test_threads_change_nothing(engine, monkeypatch):
    upscale = ssrt.load(random_model(upsampler="direct", neighbourhood=7, window=6), engine=engine)
    views, results = torch.rand(2, 3, 133, 140), []
    for threads in (1, 2, 7):
        monkeypatch.setattr(torch, "get_num_threads", lambda count=threads: count)
        results.append(upscale(*views, 1))
    torch.testing.assert_close(results[1:], [results[0]] * 2, atol=0, rtol=0)


@needs_native
def test_threads_change_no_gradient(engine, monkeypatch):
    model, views, results = random_model(), torch.rand(6, 3, 8, 12), []
    network = Trainable(model, "fp32", engine=engine)
    for threads in (1, 4):
        monkeypatch.setattr(torch, "get_num_threads", lambda count=threads: count)
        results.append(torch.autograd.grad(network(views, [1, 1]).square().sum(), list(model.parameters())))
    torch.testing.assert_close(*results, atol=0, rtol=0)


@pytest.mark.parametrize("engine", ["avx512bf16"], indirect=True)
@pytest.mark.parametrize("seed", range(12))
def test_bf16_is_close_on_any_network(engine, seed):
    settings = random_settings(seed) | {"channel_attention": ["dual", "fixed"][seed % 2], "merges": 0}
    model, views = random_model(seed, **settings), torch.rand(2, 3, 19 + seed, 75 - seed)
    exact, rounded = (ssrt.load(model, engine=engine, precision=each)(*views)[0] for each in ("fp32", "bf16"))
    detail = exact - ssrt.load("bicubic", scale=model.config.scale)(*views)[0]
    assert 1e-4 < (rounded - exact).norm() / detail.norm() < 0.01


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
    layer = ssrt.load(random_model(), engine=engine)._engine.steps[0].run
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
    environment = os.environ | {"LD_PRELOAD": preload, "ASAN_OPTIONS": "detect_leaks=0"}
    ran = run(sys.executable, Path(__file__).with_name("awkward_sizes.py"), module, env=environment)
    assert ran.split() == list(library.instruction_sets())
