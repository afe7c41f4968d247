"""Windows' own Python, PyTorch and ssrt's wheel under Wine. All that makes up for Wine's gaps is here."""

import os
import subprocess
import sys
from pathlib import Path

import cross

WINDOWS = cross.TARGETS["windows"]
TEST_TOOLS = ("httpx", "pytest", "scikit-image", "selenium", "tifffile")

# Wheels that are written in Rust take their random numbers from a library that Wine 8 lacks.
_RANDOM_NUMBERS = """
#include <windows.h>
extern "C" BOOLEAN NTAPI SystemFunction036(void*, ULONG);
extern "C" __declspec(dllexport) BOOL WINAPI ProcessPrng(BYTE* data, SIZE_T size) {
  return SystemFunction036(data, size);
}
"""


def set_up(torch: str) -> tuple[Path, dict[str, str]]:
    """Install the Windows wheel, and return `python.exe` with the variables that Wine needs for it."""
    wheel = cross.build_wheel(WINDOWS)
    folder = cross.fetch_python(WINDOWS)
    install = [sys.executable, "-m", "uv", "pip", "install", "--quiet", "--reinstall-package=ssrt"]
    target = [f"--target={folder}/Lib/site-packages", "--python-platform=windows", "--only-binary=:all:"]
    packages = [f"{wheel}[app]", torch, *TEST_TOOLS]
    subprocess.run([*install, "--python", sys.executable, *target, *packages], check=True)

    (folder / "DLLs/_wmi.pyd").unlink(missing_ok=True)  # The module calls a function that Wine lacks.
    if not (library := folder / "bcryptprimitives.dll").exists():
        (source := folder.with_name("random.cpp")).write_text(_RANDOM_NUMBERS)
        compiler = cross.zig_tool(WINDOWS, "c++")
        subprocess.run([compiler, "-shared", source, "-ladvapi32", "-o", library], check=True)

    own_runtime = "ucrtbase,msvcp140,vcruntime140,vcruntime140_1=n,b"
    variables = {
        "WINEPREFIX": str(folder.with_name("wine")),
        "WINEPATH": f"Z:{folder};Z:{folder / 'Library/bin'}",
        "WINEDLLOVERRIDES": f"mscoree=;mshtml=;winedbg.exe=;winemenubuilder.exe=;{own_runtime}",
        "WINEDEBUG": "-all",
        "KMP_AFFINITY": "disabled",
        "LC_ALL": "C.UTF-8",
    }
    subprocess.run(["wine", "winecfg", "-v", "win10"], env=os.environ | variables, check=True)
    return folder / "python.exe", variables


def call(command: list[str | Path], variables: dict[str, str]) -> int:
    """Run a Windows program in the checkout. Wine gives Python no handle to a file, so it gets a pipe."""
    with subprocess.Popen(
        ["wine", *command],
        cwd=cross.ROOT,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
    ) as process:
        while process.stdout and (output := os.read(process.stdout.fileno(), 4096)):
            os.write(sys.stdout.fileno(), output)
    return process.returncode
