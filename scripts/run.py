#!/usr/bin/env python3
"""Run `ssrt`, `pytest`, `ruff`, `mypy` or `check` in the checkout's own environment, which it sets up.

python3 scripts/run.py ssrt demo
python3 scripts/run.py pytest
"""

import hashlib
import os
import platform
import re
import shutil
import signal
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
TOOLS = ("ssrt", "pytest", "ruff", "mypy", "check")

TORCH = "torch==2.13.0"
TORCH_INDEX = "https://download.pytorch.org/whl/"
CUDA, NEWER_CUDA = "cu126", "cu130"
"""PyTorch's CUDA builds. The first suits the most cards and drivers; the RTX 50 series needs the second."""


def pip_install(*arguments: str, quiet: bool = False) -> bool:
    """Tell whether pip succeeded. Its output goes to stderr, since stdout is for the tool's results."""
    output = subprocess.DEVNULL if quiet else sys.stderr
    command = [str(PROGRAMS / "python"), "-m", "pip", "install", *arguments]
    return subprocess.run(command, stdout=output, stderr=output, check=False).returncode == 0


def why_no_torch(system: str, machine: str, macos: str) -> str | None:
    """Say why PyTorch has no build for this system, or return None if it has one."""
    machine = machine.lower()
    if system == "darwin" and machine != "arm64":
        return "PyTorch has no build for Intel Macs, nor for an Intel Python on Apple silicon"
    if system == "darwin" and int(macos.partition(".")[0]) < 14:
        return f"PyTorch needs macOS 14 or later, and this is {macos}"
    known = {"darwin": ["arm64"], "win32": ["amd64"], "linux": ["x86_64", "aarch64"]}
    if machine not in known.get(system, []) or sys.maxsize < 2**32:
        return f"PyPI has no PyTorch for this Python on {system} and {machine}"
    return None


def nvidia_capability() -> float | None:
    """Return the highest compute capability of the NVIDIA cards here, or None if there is no driver."""
    if not (program := shutil.which("nvidia-smi")):
        return None
    query = [program, "--query-gpu=compute_cap", "--format=csv,noheader"]
    answer = subprocess.run(query, capture_output=True, text=True, check=False).stdout
    return max(map(float, re.findall(r"^\d+\.\d+", answer, re.MULTILINE)), default=0)


def torch_build(system: str, capability: float | None) -> str | None:
    """Name the build to take in place of PyPI's, which brings CUDA on Linux and lacks it on Windows."""
    if capability is None:
        return "cpu" if system == "linux" else None
    return (NEWER_CUDA if capability >= 10 else CUDA) if system == "win32" else None


def install_torch(build: str) -> bool:
    """Take pip's own copy if it has one, and otherwise PyTorch's."""
    wheel = ("--no-deps", f"{TORCH}+{build}")
    return pip_install(*wheel, quiet=True) or pip_install(*wheel, "--index-url", TORCH_INDEX + build)


def set_up(*, development: bool) -> None:
    """Make the environment, unless it was made from this very `pyproject.toml` and C++ source."""
    sources = [ROOT / "pyproject.toml", ROOT / "CMakeLists.txt", *sorted((ROOT / "csrc").rglob("*.*"))]
    wanted = hashlib.sha256(b"".join(path.read_bytes() for path in sources) + bytes(ROOT)).digest()
    stamp = ENVIRONMENT / ("ssrt-dev.stamp" if development else "ssrt.stamp")
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    if reason := why_no_torch(sys.platform, platform.machine(), platform.mac_ver()[0]):
        sys.exit(f"ssrt cannot run here: {reason}.")
    print(f"Setting up {ENVIRONMENT}", file=sys.stderr)
    if not shutil.which("pip", path=PROGRAMS):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    build = torch_build(sys.platform, nvidia_capability())
    project = f"{ROOT}[dev]" if development else f"{ROOT}[heic,lpips,onnx,ui,video]"
    if (build and not install_torch(build)) or not pip_install(TORCH, "--editable", project):
        sys.exit("Setting up failed; pip's messages are above.")
    stamp.write_bytes(wanted)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("ssrt needs Python 3.11 or newer.")
    if len(sys.argv) < 2 or sys.argv[1] not in TOOLS:
        print(__doc__, file=sys.stderr)
        sys.exit(2)
    set_up(development=sys.argv[1] != "ssrt")
    tool = [str(ROOT / "scripts" / "check.py")] if sys.argv[1] == "check" else ["-m", sys.argv[1]]
    command = [str(PROGRAMS / "python"), *tool, *sys.argv[2:]]
    if os.name == "nt":
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the tool too, which then tidies up.
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
