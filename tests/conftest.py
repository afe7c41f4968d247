import os
import re
import sys
from importlib import import_module
from importlib.util import find_spec
from types import SimpleNamespace

import pytest
import torch
from emulated import NAME, emulated_kernels, load_kernels
from helpers import missing, noise, random_model
from PIL import Image

import ssrt
from ssrt.cli import main
from ssrt.engines.native.library import LIMIT, instruction_sets
from ssrt.evaluation.lpips import find_vgg16

# Before anything imports onnxruntime, Ray or Selenium.
os.environ |= {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "ORT_DISABLE_TELEMETRY": "1",
    "RAY_USAGE_STATS_ENABLED": "0",
    "SE_AVOID_STATS": "true",
    "SE_OFFLINE": "true",
}

# Triton decides on its first import whether to interpret, and PyTorch's optimisers import it too.
if find_spec("triton") and not torch.cuda.is_available():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("TRITON_INTERPRET", "1")
        import_module("triton.language")


def pytest_addoption(parser):
    parser.addoption("--kernels", help="test this build of the native kernels, not the installed one")
    parser.addoption("--arm-python", help="run them in this aarch64 Python, under qemu")
    parser.addoption("--app", help="the archive of the app to test; a Windows one runs under Wine")
    parser.addoption("--quick", action="store_true", help="run one case of each test that is not slow")
    parser.addoption("--every", type=int, default=1, help="run only every Nth of the chosen tests")


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    if config.getoption("--quick"):
        first_cases = {}
        for item in items:
            if not (item.get_closest_marker("slow") or item.get_closest_marker("toolchain")):
                first_cases.setdefault((item.path, item.originalname), item)
        items[:] = first_cases.values()
    items[:] = items[:: config.getoption("--every")]


def pytest_configure(config):
    if path := config.getoption("--kernels"):
        python = config.getoption("--arm-python")
        sys.modules[NAME] = emulated_kernels(python, path) if python else load_kernels(path)


@pytest.fixture
def engine(request, monkeypatch):
    """The engine for a parameter: `torch`, or an instruction set that the native one is then held to."""
    if request.param in ("torch", "plain"):
        return request.param
    try:
        here = instruction_sets()
    except ssrt.SSRTError as error:
        missing(f"the native engine: {error}")
    if request.param not in here:
        pytest.skip(f"needs a CPU with {request.param}")
    monkeypatch.setenv(LIMIT, request.param)
    return "native"


@pytest.fixture(scope="module")
def vgg16():
    try:
        find_vgg16()
    except ssrt.SSRTError as error:
        pytest.skip(str(error))


@pytest.fixture
def cli(capsys, monkeypatch, tmp_path):
    """Run `ssrt` in an empty folder. An exception that would be a traceback fails the test."""
    monkeypatch.chdir(tmp_path)

    def run(*arguments):
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        out, err = capsys.readouterr()
        return SimpleNamespace(code=ended.value.code, out=out, err=err)

    return run


@pytest.fixture
def refused(cli, tmp_path):
    """Check that a command ends with one error line holding all of `words`, and changes no file."""

    def snapshot():
        return {path: path.is_file() and path.read_bytes() for path in tmp_path.rglob("*")}

    def check(arguments, *words):
        before = snapshot()
        result = cli(*arguments)
        assert (result.code, result.out) == (1, ""), result.err
        *notes, error = result.err.splitlines()
        assert error.startswith("ssrt: "), result.err
        assert all(re.search(": read as |: taken as | a view, by ", note) for note in notes), result.err
        for word in words:
            assert word in error
        assert snapshot() == before

    return check


@pytest.fixture
def pair(tmp_path):
    """left.png and right.png, 20x12."""
    for seed, name in enumerate(("left.png", "right.png")):
        Image.fromarray(noise(12, 20, seed=seed)).save(tmp_path / name)
    return "left.png", "right.png"


@pytest.fixture
def short_pieces(monkeypatch):
    monkeypatch.setattr("ssrt.media.video.writing.PIECE_FRAMES", (5, 5))


@pytest.fixture
def weights_x2(tmp_path):
    path = tmp_path / "tiny.safetensors"
    ssrt.save_weights(random_model(scale=2), path)
    return path


@pytest.fixture
def data(tmp_path):
    """A folder with one pair, of a flat scene with a disparity of 8."""
    scene = noise(10, 18).repeat(4, 0).repeat(4, 1) // 2 + noise(40, 72) // 8
    (tmp_path / "data").mkdir()
    Image.fromarray(scene[:, :64]).save(tmp_path / "data/scene_L.png")
    Image.fromarray(scene[:, 8:]).save(tmp_path / "data/scene_R.png")
    return tmp_path / "data"


@pytest.fixture(autouse=True)
def no_faults_of_ours(caplog):
    """A batch survives an unexpected exception, but no test may."""
    caplog.set_level("DEBUG", "ssrt.errors")
    yield
    for record in caplog.get_records("call"):
        if record.name == "ssrt.errors":
            raise record.exc_info[1]
