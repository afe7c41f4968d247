"""Windows' own Python under Wine, with a wheel that Zig cross-compiles. Releases are built on Windows itself.

All that makes up for Wine's gaps is here. conda-forge has the Python, so this needs `micromamba`.
"""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
BUILD = ROOT / "build/wine"
HOME = BUILD / "python"
ZIG = "ziglang==0.17.1"
PYTHON = "{}.{}".format(*sys.version_info)
"""The wheel is for the version that builds it, since CMake asks that Python about itself."""
ABI = PYTHON.replace(".", "")
UV = [sys.executable, "-m", "uv"]

VARIABLES = {
    "WINEPREFIX": str(BUILD / "prefix"),
    "WINEDLLOVERRIDES": "mscoree=;mshtml=;winedbg.exe=;winemenubuilder.exe=;ucrtbase,msvcp140,vcruntime140,"
    "vcruntime140_1=n,b",
    "WINEDEBUG": "-all",
    "KMP_AFFINITY": "disabled",
    "LC_ALL": "C.UTF-8",
}

# Wheels that are written in Rust take their random numbers from a library that Wine 8 lacks.
_RANDOM_NUMBERS = """
#include <windows.h>
extern "C" BOOLEAN NTAPI SystemFunction036(void*, ULONG);
extern "C" __declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE* data, SIZE_T size) {
  return SystemFunction036(data, size);
}
"""


def _zig(tool: str) -> Path:
    """Return a program that runs Zig's `c++`, `ar` or `ranlib` for Windows."""
    if not (zig := BUILD / "zig/ziglang/zig").exists():
        subprocess.run([*UV, "pip", "install", "--quiet", f"--target={zig.parents[1]}", ZIG], check=True)
    words = [str(zig), tool, *(["-target", "x86_64-windows-gnu"] if tool == "c++" else [])]
    (program := BUILD / tool).write_text(f'#!/bin/sh\nexec {shlex.join(words)} "$@"\n')
    program.chmod(0o755)
    return program


def _build_wheel() -> Path:
    definitions = {
        "CMAKE_SYSTEM_NAME": "Windows",
        "CMAKE_CXX_COMPILER": _zig("c++"),
        "CMAKE_AR": _zig("ar"),
        "CMAKE_RANLIB": _zig("ranlib"),
        # The module is installed as it was linked, so these tools have nothing to do.
        **dict.fromkeys(["CMAKE_STRIP", "CMAKE_RC_COMPILER"], "/bin/true"),
        "SKBUILD_SOABI": f"cp{ABI}-win_amd64",
        "NB_SUFFIX": f".cp{ABI}-win_amd64.pyd",
        "Python_INCLUDE_DIR": HOME / "include",
        "Python_LIBRARY": HOME / f"libs/python{ABI}.lib",
    }
    settings = {
        "build-dir": BUILD / "cmake",
        "wheel.tags": f"cp{ABI}-cp{ABI}-win_amd64",
        **{f"cmake.define.{name}": value for name, value in definitions.items()},
    }
    command = [
        *UV,
        "build",
        "--quiet",
        "--wheel",
        "--no-build-isolation",
        "--python",
        sys.executable,
        "-o",
        str(BUILD),
    ]
    subprocess.run(
        [*command, *(f"-C{name}={value}" for name, value in settings.items())],
        cwd=ROOT,
        env=os.environ | {"SSRT_REQUIRE_NATIVE": "1"},
        check=True,
    )
    return max(BUILD.glob(f"*-cp{ABI}-win_amd64.whl"), key=lambda path: path.stat().st_mtime)


def build_app(packages: list[str]) -> Path:
    """Install ssrt's wheel and `packages` for Windows, pack the app with them, and return its archive."""
    if not HOME.exists():
        options = ["--quiet", "--yes", "--platform=win-64", "--channel=conda-forge", f"python={PYTHON}"]
        subprocess.run(["micromamba", "create", f"--prefix={HOME}", *options], check=True)
        (HOME / "DLLs/_wmi.pyd").unlink(missing_ok=True)  # The module calls a function that Wine lacks.
    install = [*UV, "pip", "install", "--quiet", "--reinstall-package=ssrt", "--python", sys.executable]
    target = [f"--target={HOME}/Lib/site-packages", "--python-platform=windows", "--only-binary=:all:"]
    subprocess.run([*install, *target, f"{_build_wheel()}[app]", *packages], check=True)

    subprocess.run(["wine", "winecfg", "-v", "win10"], env=os.environ | VARIABLES, check=True)
    (source := BUILD / "random.cpp").write_text(_RANDOM_NUMBERS)
    library = Path(VARIABLES["WINEPREFIX"], "drive_c/windows/system32/bcryptprimitives.dll")
    subprocess.run([_zig("c++"), "-shared", source, "-ladvapi32", "-o", library], check=True)
    shutil.copy(HOME / "ucrtbase.dll", library.parent)  # The app counts on Windows' own, and Wine's has gaps.

    shutil.rmtree(folder := BUILD / "app", ignore_errors=True)
    # Wine gives Python no handle to a file, so it gets a pipe.
    packed = subprocess.run(
        ["wine", HOME / "python.exe", "app/build.py", folder.relative_to(ROOT)],
        cwd=ROOT,
        env=os.environ | VARIABLES | {"WINEPATH": f"Z:{HOME};Z:{HOME / 'Library/bin'}"},
        input=b"",
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        check=False,
    )
    print(packed.stdout.decode(errors="replace"))
    packed.check_returncode()
    return next(folder.glob("ssrt-*.zip"))
