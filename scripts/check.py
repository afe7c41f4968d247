#!/usr/bin/env python3
"""Test ssrt with other versions, compilers and processors. Further arguments go to pytest.

Run it through `scripts/run.py`, as in `python3 scripts/run.py check arm`. Each check works in build/.
"""

import argparse
import hashlib
import json
import os
import shutil
import subprocess
import sys
import tempfile
import tomllib
from collections.abc import Mapping
from pathlib import Path
from urllib import request

import wine
from run import TORCH

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build"
CHECKED = ROOT / ".ci/checked"
UV = [sys.executable, "-m", "uv"]

EXTRAS = ("heic", "lpips", "onnx", "ray", "train", "ui", "video")
ORACLE_TESTS = [
    "tests/engines/test_engine.py",
    "tests/model/test_parity.py",
    "tests/training/test_trainable.py",
]
KERNEL_TESTS = [*ORACLE_TESTS, "tests/engines/test_native.py"]
APP_TESTS = "tests/project/test_app.py"
PACKAGER = "pyinstaller>=6.22,<7"
WITHOUT_TOOLCHAINS = ["-m", "not toolchain"]
"""Leaves out the tests that compile C++ or GPU kernels, which do not depend on what these checks vary."""
WITHOUT_BROWSER = "--ignore=tests/web/test_page.py"
"""The page's scripts do not depend on Python's packages, and the rest of tests/web covers its routes."""


def run(*command: object, folder: Path = ROOT, variables: Mapping[str, str] | None = None) -> None:
    """Run a command, and end this check if it fails."""
    if code := subprocess.call([*map(str, command)], cwd=folder, env=os.environ | dict(variables or {})):
        sys.exit(code)


def _output(*command: str) -> str:
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()


def _test_versions(
    name: str, python: str, resolution: str, extras: tuple[str, ...], arguments: list[str]
) -> None:
    environment = BUILD / name
    run(*UV, "venv", "--quiet", "--clear", "--python", python, environment)
    # Only ssrt's own bounds are being tested, so the tests' tools are then added at their newest.
    install = [*UV, "pip", "install", "--quiet", "--python", environment, "--only-binary=:all:"]
    project = ["-r", "pyproject.toml", *(f"--extra={name}" for name in extras)]
    run(*install, f"--resolution={resolution}", *project)
    (held := environment / "held.txt").write_text(_output(*UV, "pip", "freeze", "--python", str(environment)))
    run(*install[:-1], "--constraint", held, "--editable", ".[dev]", variables={"SSRT_REQUIRE_NATIVE": "1"})
    pytest = ["-m", "pytest", "--quick", WITHOUT_BROWSER, *arguments]
    run(*UV, "run", "--no-project", "--python", environment, *pytest)


def newest(arguments: list[str]) -> None:
    """Test the newest Python that pyenv or uv finds, with the newest dependencies and spandrel."""
    python = ">=3.12"
    if shutil.which("pyenv"):
        python = _output("pyenv", "prefix", _output("pyenv", "latest", "3"))
    _test_versions("newest", python, "highest", (*EXTRAS, "detail"), arguments)


def lowest(arguments: list[str]) -> None:
    """Test Python 3.11, with the lowest versions that pyproject.toml allows. Triton is not among them."""
    _test_versions(
        "lowest", "3.11", "lowest-direct", EXTRAS, ["--ignore=tests/engines/test_triton.py", *arguments]
    )


def _build_kernels(name: str, **settings: object) -> Path:
    settings |= {
        "CMAKE_BUILD_TYPE": "Release",
        "CMAKE_COMPILE_WARNING_AS_ERROR": "ON",
        "Python_EXECUTABLE": sys.executable,
        "nanobind_DIR": _output(sys.executable, "-m", "nanobind", "--cmake_dir"),
    }
    run("cmake", "-S", ROOT, "-B", BUILD / name, *(f"-D{key}={value}" for key, value in settings.items()))
    run("cmake", "--build", BUILD / name, "--parallel", os.cpu_count())
    return next((BUILD / name).glob("_kernels*.so"))


def clang(arguments: list[str]) -> None:
    """Test the native kernels, built with Clang."""
    module = _build_kernels("clang", CMAKE_CXX_COMPILER="clang++")
    run(sys.executable, "-m", "pytest", *KERNEL_TESTS, *WITHOUT_TOOLCHAINS, f"--kernels={module}", *arguments)


def arm(arguments: list[str]) -> None:
    """Test the native kernels, built for aarch64 and run by qemu. CONTRIBUTING.md lists what to install."""
    compiler = "aarch64-linux-gnu-g++"
    headers = "/usr/include/python3.11"
    module = _build_kernels("arm", CMAKE_CXX_COMPILER=compiler, Python_INCLUDE_DIR=headers)
    (source := module.with_name("python.cpp")).write_text(
        "#include <Python.h>\nint main(int count, char** words) { return Py_BytesMain(count, words); }\n"
    )
    run(compiler, source, f"-I{headers}", "-lpython3.11", "-o", python := source.with_suffix(""))
    emulated = [f"--kernels={module}", f"--arm-python={python}", "-k", "baseline"]
    run(sys.executable, "-m", "pytest", *ORACLE_TESTS, *WITHOUT_TOOLCHAINS, *emulated, *arguments)


_TRY_THE_WHEEL = """
import av, numpy as np, shutil, ssrt
from ssrt.cli import main

assert not any(map(shutil.which, ["cc", "c++", "gcc", "g++", "clang"]))
views = np.random.default_rng(0).integers(256, size=(2, 32, 48, 3), dtype=np.uint8)
ssrt.write("in/photo.mpo", tuple(views))
with av.open("in/clip_SBS.mp4", "w") as file:
    stream = file.add_stream("h264", 25, width=96, height=32)
    for frame in [*(av.VideoFrame.from_ndarray(np.hstack(views)) for _ in range(3)), None]:
        file.mux(stream.encode(frame))
try:
    main(["upscale", "in", "-o", "out", "--engine=native"])
except SystemExit as end:
    assert end.code == 0
assert ssrt.read("out/photo_x4.mpo").left.shape == (128, 192, 3)
assert [left.shape for left, _ in ssrt.read("out/clip_SBS_x4.mp4")] == [(128, 192, 3)] * 3
print(ssrt.__file__, "upscaled a photo and a video:", ssrt.load())
"""


def _try_installed(folder: Path, python: Path) -> None:
    """Use the ssrt that was installed in `folder`, with no other program on the PATH."""
    run(python, "-c", _TRY_THE_WHEEL, folder=folder, variables={"PATH": ""})
    command = [str(folder / "bin/ssrt"), "ui", "--no-browser", "--port=0", "--folder=queue"]
    with subprocess.Popen(command, cwd=folder, env={"PATH": ""}, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip() if server.stdout else ""
            browser = request.build_opener(request.ProxyHandler({}), request.HTTPCookieProcessor())
            if b"<canvas" not in browser.open(address).read():
                sys.exit("the installed ssrt serves no page")
        finally:
            server.terminate()


def _build_wheel() -> Path:
    shutil.rmtree(built := BUILD / "wheel", ignore_errors=True)
    run(
        *UV,
        "build",
        "--quiet",
        f"--python={sys.executable}",
        "-o",
        built,
        variables={"SSRT_REQUIRE_NATIVE": "1"},
    )
    return next(built.glob("*.whl"))


def _cpu_torch(*adding: str) -> list[str]:
    """Return uv's options for PyTorch's CPU build: from pip's own folder of wheels, if it has one."""
    links = os.environ.get("PIP_FIND_LINKS")
    return [f"--find-links={links}", *adding, f"{TORCH}+cpu"] if links else ["--torch-backend=cpu"]


def _install_as_a_tool(source: object) -> None:
    with tempfile.TemporaryDirectory() as name:
        places = {"UV_TOOL_DIR": name, "UV_TOOL_BIN_DIR": f"{name}/bin"}
        install = [*UV, "tool", "install", "--quiet", f"--python={sys.executable}", *_cpu_torch("--with")]
        run(*install, f"{source}[app]", variables=places)
        _try_installed(Path(name), Path(name, "ssrt/bin/python"))


def wheel(arguments: list[str]) -> None:
    """Build this system's wheel, install it by the manual's line, and use it outside the checkout."""
    _install_as_a_tool(_build_wheel())


def clone(arguments: list[str]) -> None:
    """Install the checkout by the manual's line, and use it outside."""
    _install_as_a_tool(".")


def app(arguments: list[str]) -> None:
    """Pack this system's app from its wheel, and use it as an owner would."""
    shutil.rmtree(folder := BUILD / "app", ignore_errors=True)
    run(*UV, "venv", "--quiet", f"--python={sys.executable}", environment := folder / "environment")
    install = [*UV, "pip", "install", "--quiet", "--python", environment, *_cpu_torch()]
    run(*install, f"{_build_wheel()}[app]", PACKAGER)
    run(environment / "bin/python", "app/build.py", folder)
    run(sys.executable, "-m", "pytest", APP_TESTS, f"--app={next(folder.glob('ssrt-*'))}", "-rP", *arguments)


def windows(arguments: list[str]) -> None:
    """Pack the Windows app under Wine, and use it there."""
    archive = wine.build_app([TORCH, PACKAGER])
    run(
        sys.executable,
        "-m",
        "pytest",
        APP_TESTS,
        f"--app={archive}",
        "-rP",
        *arguments,
        variables=wine.VARIABLES,
    )


def release(arguments: list[str]) -> None:
    """Run each check that a change of the kernels or the dependencies calls for, and note that they pass."""
    for check in (newest, lowest, clang):
        check(arguments)
    arm(["--every", "7", *arguments])
    wheel(arguments)
    if not arguments:
        CHECKED.write_text(_build_digest() + "\n")


def due(arguments: list[str]) -> None:
    """Exit with 0 if the kernels or the dependencies have changed since `release` last passed."""
    sys.exit(CHECKED.read_text().strip() == _build_digest())


def _build_digest() -> str:
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))
    settings = json.dumps([project["build-system"], project["project"], project["tool"]["scikit-build"]])
    sources = [ROOT / "CMakeLists.txt", *sorted((ROOT / "csrc").rglob("*.*"))]
    return hashlib.sha256(settings.encode() + b"".join(map(Path.read_bytes, sources))).hexdigest()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    commands = parser.add_subparsers(required=True)
    for check in (release, due, newest, lowest, clang, arm, wheel, clone, app, windows):
        commands.add_parser(check.__name__, help=check.__doc__).set_defaults(check=check)
    options, arguments = parser.parse_known_args()
    options.check(arguments)


if __name__ == "__main__":
    main()
