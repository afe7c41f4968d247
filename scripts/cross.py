#!/usr/bin/env python3
"""Cross-compile a wheel with the native engine, for Windows or for macOS on Arm.

Zig is the compiler, and conda-forge has the other system's Python, so this needs `micromamba`.
"""

import argparse
import os
import shlex
import subprocess
import sys
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build" / "cross"
ZIG = "ziglang==0.17.1"
PYTHON = "{}.{}".format(*sys.version_info)
"""The wheels are for the version that builds them, since CMake asks that Python about itself."""
ABI = PYTHON.replace(".", "")

# Zig's linker for macOS makes no bundles and reads no list of Python's symbols. A library loads alike.
_WRAPPER = """#!/bin/sh
for word do
  shift
  case $word in
    -bundle) set -- "$@" -shared ;;
    -Wl,@*.sym) set -- "$@" -Wl,-undefined,dynamic_lookup ;;
    *) set -- "$@" "$word" ;;
  esac
done
exec {} "$@"
"""


class Target(NamedTuple):
    """A system's name to each tool, and where its Python keeps what the compiler needs."""

    zig: str
    conda: str
    cmake: str
    wheel: str
    module_suffix: str
    headers: str
    library: str | None = None


TARGETS = {
    "windows": Target(
        "x86_64-windows-gnu",
        "win-64",
        "Windows",
        "win_amd64",
        f".cp{ABI}-win_amd64.pyd",
        "include",
        f"libs/python{ABI}.lib",
    ),
    "macos": Target(
        "aarch64-macos.14.0",
        "osx-arm64",
        "Darwin",
        "macosx_14_0_arm64",
        f".cpython-{ABI}-darwin.so",
        f"include/python{PYTHON}",
    ),
}


def fetch_python(target: Target) -> Path:
    """Return the folder of the target's Python, downloading it the first time."""
    folder = BUILD / target.conda / "python"
    if not (folder / target.headers).exists():
        options = ["--quiet", "--yes", "--platform", target.conda, "--channel", "conda-forge"]
        subprocess.run(
            ["micromamba", "create", f"--prefix={folder}", *options, f"python={PYTHON}"], check=True
        )
    return folder


def zig_tool(target: Target, tool: str) -> Path:
    """Return a program that runs Zig's `cc`, `c++`, `ar` or `ranlib` for the target."""
    if not (zig := BUILD / "zig/ziglang/zig").exists():
        install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", f"--target={zig.parents[1]}"]
        subprocess.run([*install, ZIG], check=True)
    words = [str(zig), tool, *(["-target", target.zig] if tool.startswith("c") else [])]
    program = BUILD / target.conda / tool
    program.parent.mkdir(exist_ok=True)
    program.write_text(_WRAPPER.format(shlex.join(words)))
    program.chmod(0o755)
    return program


def build_wheel(target: Target) -> Path:
    """Build the wheel by the project's own CMake rules, and return it."""
    python = fetch_python(target)
    definitions = {
        "CMAKE_SYSTEM_NAME": target.cmake,
        "CMAKE_CXX_COMPILER": zig_tool(target, "c++"),
        "CMAKE_AR": zig_tool(target, "ar"),
        "CMAKE_RANLIB": zig_tool(target, "ranlib"),
        # The module is installed as it was linked, so these tools have nothing to do.
        **dict.fromkeys(["CMAKE_INSTALL_NAME_TOOL", "CMAKE_STRIP", "CMAKE_RC_COMPILER"], "/bin/true"),
        "Python_INCLUDE_DIR": python / target.headers,
        **({"Python_LIBRARY": python / target.library} if target.library else {}),
    }
    settings = {
        "build-dir": BUILD / target.conda / "cmake",
        "wheel.tags": f"cp{ABI}-cp{ABI}-{target.wheel}",
        **{f"cmake.define.{name}": value for name, value in definitions.items()},
    }
    command = [sys.executable, "-m", "uv", "build", "--wheel", "--no-build-isolation"]
    subprocess.run(
        [*command, "--python", sys.executable, "-o", BUILD, *(f"-C{k}={v}" for k, v in settings.items())],
        cwd=ROOT,
        env=os.environ | {"SSRT_REQUIRE_NATIVE": "1", "SETUPTOOLS_EXT_SUFFIX": target.module_suffix},
        check=True,
    )
    return max(BUILD.glob(f"*-cp{ABI}-{target.wheel}.whl"), key=lambda path: path.stat().st_mtime)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("system", choices=TARGETS)
    print(build_wheel(TARGETS[parser.parse_args().system]))


if __name__ == "__main__":
    main()
