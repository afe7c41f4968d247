#!/usr/bin/env python3
"""Run `ssrt`, `pytest`, `ruff` or `mypy` from the checkout's own environment, setting that up first.

python3 scripts/run.py ssrt demo
python3 scripts/run.py pytest
"""

import hashlib
import os
import shutil
import subprocess
import sys
import venv
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
ENVIRONMENT = ROOT / ".venv"
PROGRAMS = ENVIRONMENT / ("Scripts" if os.name == "nt" else "bin")
TOOLS = ("ssrt", "pytest", "ruff", "mypy")

TORCH = "torch==2.13.0"
TORCH_CPU_INDEX = "https://download.pytorch.org/whl/cpu"


def pip_install(*arguments: str, quiet: bool = False) -> bool:
    """Whether pip succeeded. Its output goes to stderr, since stdout is for the tool's results."""
    output = subprocess.DEVNULL if quiet else sys.stderr
    command = [str(PROGRAMS / "python"), "-m", "pip", "install", *arguments]
    return subprocess.run(command, stdout=output, stderr=output, check=False).returncode == 0


def install_cpu_torch() -> bool:
    """PyPI's torch for Linux brings gigabytes of CUDA. Take the CPU build: pip's own if it has one."""
    wheel = ("--no-deps", f"{TORCH}+cpu")
    return pip_install(*wheel, quiet=True) or pip_install(*wheel, "--index-url", TORCH_CPU_INDEX)


def set_up(*, development: bool) -> None:
    """Make the environment, unless it was made from this very `pyproject.toml` and C++ source."""
    sources = [ROOT / "pyproject.toml", ROOT / "CMakeLists.txt", *sorted((ROOT / "csrc").rglob("*.*"))]
    wanted = hashlib.sha256(b"".join(path.read_bytes() for path in sources) + bytes(ROOT)).digest()
    stamp = ENVIRONMENT / ("ssrt-dev.stamp" if development else "ssrt.stamp")
    if stamp.exists() and stamp.read_bytes() == wanted:
        return
    print(f"Setting up {ENVIRONMENT}", file=sys.stderr)
    if not shutil.which("pip", path=PROGRAMS):
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    cpu_only = sys.platform == "linux" and not shutil.which("nvidia-smi")
    project = f"{ROOT}[dev]" if development else f"{ROOT}[heic,onnx,ui,video]"
    if (cpu_only and not install_cpu_torch()) or not pip_install(TORCH, "--editable", project):
        sys.exit("Setting up failed; pip's messages are above.")
    stamp.write_bytes(wanted)


def main() -> None:
    if sys.version_info < (3, 11):  # noqa: UP036
        sys.exit("ssrt needs Python 3.11 or newer.")
    if len(sys.argv) < 2 or sys.argv[1] not in TOOLS:
        print(__doc__, file=sys.stderr)
        sys.exit(2)
    set_up(development=sys.argv[1] != "ssrt")
    command = [str(PROGRAMS / "python"), "-m", *sys.argv[1:]]
    if os.name == "nt":
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
