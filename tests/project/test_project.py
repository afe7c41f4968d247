"""The package as a whole: its layers, its start-up and its wheel."""

import os
import site
import subprocess
import sys
from functools import partial

import pytest
from helpers import ROOT, noise, run

import ssrt


def test_imports_point_down(monkeypatch):
    monkeypatch.chdir(ROOT)
    assert "3 kept, 0 broken" in run(
        sys.executable, "-c", "import importlinter.cli as c; c.lint_imports(no_cache=True)"
    )


@pytest.mark.parametrize("arguments", [["--help"], ["--version"], ["upscale", "--help"]], ids=" ".join)
def test_help_does_not_import_torch(arguments):
    command = [sys.executable, "-X", "importtime", "-m", "ssrt", *arguments]
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    modules = {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}
    assert "typer" in modules
    assert not modules & {"torch", "numpy"}


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ("info photo.mpo", 0),
        ("upscale photo.mpo -o out --dry-run", 0),
        ("upscale photo.mpo -o out --scale 9", 2),
        ("upscale photo.mpo -o out --device gpu", 1),
        ("upscale photo.mpo -o out --model nothing", 1),
        ("upscale photo.mpo -o out.mkv", 1),
        ("upscale missing.mpo -o out", 1),
    ],
)
def test_answers_and_refusals_need_no_torch(arguments, code, tmp_path):
    ssrt.write(tmp_path / "photo.mpo", (noise(32, 48), noise(32, 48)))
    command = [sys.executable, "-X", "importtime", "-m", "ssrt", *arguments.split()]
    result = subprocess.run(command, capture_output=True, text=True, check=False, cwd=tmp_path)
    assert result.returncode == code, result.stderr[-300:]
    assert "torch" not in {line.rpartition("|")[2].strip() for line in result.stderr.splitlines()}


def test_upscaling_does_not_import_torchs_compiler(tmp_path, pair):
    command = [sys.executable, "-X", "importtime", "-m", "ssrt", "upscale", *pair, "-o", "out"]
    imported = subprocess.run(command, capture_output=True, text=True, check=True, cwd=tmp_path).stderr
    assert "ssrt.engines" in imported
    assert "torch._dynamo" not in imported


def test_every_public_name_exists():
    assert [getattr(ssrt, name).__name__.removeprefix("ssrt.") for name in ssrt.__all__] == ssrt.__all__


@pytest.mark.toolchain
def test_without_a_compiler_the_wheel_runs_the_demo_and_says_what_it_lacks(tmp_path):
    def run(*arguments, **variables):
        environment = os.environ | {"SSRT_REQUIRE_NATIVE": "0"} | variables
        command = [sys.executable, *arguments]
        return subprocess.run(
            command, capture_output=True, text=True, check=True, cwd=tmp_path, env=environment
        )

    run("-m", "pip", "wheel", "--no-deps", "--no-build-isolation", "--no-index", ROOT, CXX="no-such-compiler")
    (wheel,) = tmp_path.glob("*.whl")
    run("-m", "zipfile", "--extract", wheel, tmp_path / "site")
    # With -S, nothing redirects imports to the checkout.
    installed = partial(
        run, "-S", PYTHONPATH=os.pathsep.join([str(tmp_path / "site"), *site.getsitepackages()])
    )
    assert installed("-c", "import ssrt; print(ssrt.__file__)").stdout.startswith(str(tmp_path))
    installed("-m", "ssrt", "demo")
    assert (tmp_path / "ssrt-demo.png").stat().st_size > 100_000
    assert (tmp_path / "site/ssrt/training/recipes/clean.toml").exists()
    assert "native, available False, reason it was not built" in installed("-m", "ssrt", "info").stdout
