#!/usr/bin/env python3
"""Run `ssrt`, `pytest`, `ruff`, `mypy`, `check` or `benchmarks` in the checkout's own environment.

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
TOOLS = ("ssrt", "pytest", "ruff", "mypy", "check", "benchmarks")
LOG = ENVIRONMENT / "setup.log"
LINES_ON_FAILURE = 25
USERS_OF_EXTRAS = {
    "train": {"train", "study", "inspect"},
    "lpips": {"train", "study", "eval"},
    "onnx": {"export", "bench", ".onnx"},
    "detail": {"--detail"},
    "ray": {"--ray"},
}
"""The commands and options of ssrt that need more than the `app` extra."""

TORCH, TORCHVISION = "torch==2.13.0", "torchvision==0.28.0"
TORCH_INDEX = "https://download.pytorch.org/whl/"
CUDA, NEWER_CUDA = "cu126", "cu130"
"""PyTorch's CUDA builds. The second, which is PyPI's for Linux, has no kernels for cards before Turing."""
TURING = 7.5
NEWEST_PYTHON = (3, 14)
"""The newest Python that our dependencies have wheels for."""


def pip_install(title: str, *arguments: str) -> bool:
    """Tell whether pip succeeded. Its output goes to the log, and on a terminal one line follows it."""
    command = [str(PROGRAMS / "python"), "-m", "pip", "install", "--no-compile", *arguments]
    width = shutil.get_terminal_size().columns - 1
    with (
        LOG.open("ab") as log,
        subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as pip,
    ):
        for line in pip.stdout or ():
            log.write(line)
            if sys.stderr.isatty():
                status = f"{title}: {line.decode(errors='replace').strip()}"
                print(status[:width].ljust(width), end="\r", file=sys.stderr, flush=True)
    if pip.returncode == 0:
        print(f"{title}: installed".ljust(width * sys.stderr.isatty()), file=sys.stderr)
    return pip.returncode == 0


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
    return CUDA if capability < TURING else NEWER_CUDA if system == "win32" else None


def install_torch(build: str, extras: list[str]) -> bool:
    """Take pip's own copy if it has one, and otherwise PyTorch's, whose torchvision suits its torch."""
    wheels = ["--no-deps", f"{TORCH}+{build}", *[f"{TORCHVISION}+{build}"] * ("detail" in extras)]
    return pip_install("PyTorch", *wheels) or pip_install("PyTorch", *wheels, "-i", TORCH_INDEX + build)


def extras_for(tool: str, arguments: list[str]) -> list[str]:
    """Name the extras that a command needs, so that nobody waits for what only others use."""
    if tool != "ssrt":
        return ["dev"]
    words = {word.partition("=")[0] for word in arguments}
    if any(word.lower().endswith(".onnx") for word in arguments):
        words = words - {"--detail"} | {".onnx"}  # Such a model needs no torchvision.
    return ["app", *(extra for extra, users in USERS_OF_EXTRAS.items() if words & users)]


def set_up(extras: list[str]) -> None:
    """Install the extras, unless that was done from this very `pyproject.toml` and C++ source."""
    sources = [ROOT / "pyproject.toml", ROOT / "CMakeLists.txt", *sorted((ROOT / "csrc").rglob("*.*"))]
    wanted = hashlib.sha256(b"".join(path.read_bytes() for path in sources) + bytes(ROOT)).digest()
    stamps = [ENVIRONMENT / f"ssrt-{extra}.stamp" for extra in extras]
    if all(stamp.exists() and stamp.read_bytes() == wanted for stamp in stamps):
        return
    if reason := why_no_torch(sys.platform, platform.machine(), platform.mac_ver()[0]):
        sys.exit(f"ssrt cannot run here: {reason}.")
    capability = nvidia_capability()
    if shutil.which("pip", path=PROGRAMS):
        print(f"Updating {ENVIRONMENT} for the extras {', '.join(extras)}.", file=sys.stderr)
    else:
        size = "1.1 GB on disk" if capability is None else "several GB on disk, with CUDA"
        print(f"Downloading PyTorch and ssrt's other packages into {ENVIRONMENT}: {size}.", file=sys.stderr)
        venv.create(ENVIRONMENT, with_pip=True, symlinks=os.name != "nt")
    print("That takes a few minutes, once, partly for compiling the fast engine.", file=sys.stderr)
    LOG.unlink(missing_ok=True)
    build = torch_build(sys.platform, capability)
    project = f"{ROOT}[{','.join(extras)}]"
    if (build and not install_torch(build, extras)) or not pip_install("ssrt", TORCH, "--editable", project):
        last_lines = LOG.read_text("utf-8", "replace").splitlines()[-LINES_ON_FAILURE:]
        sys.exit("\n".join([*last_lines, f"Setting up failed. All of pip's messages are in {LOG}."]))
    for stamp in stamps:
        stamp.write_bytes(wanted)


def main() -> None:
    if not (3, 11) <= sys.version_info[:2] <= NEWEST_PYTHON:
        sys.exit(
            "ssrt needs Python 3.11 to 3.14. With uv, put `uv run --no-project --python 3.14` before this."
        )
    if len(sys.argv) < 2 or sys.argv[1] not in TOOLS:
        print(__doc__, file=sys.stderr)
        sys.exit(2)
    set_up(extras_for(sys.argv[1], sys.argv[2:]))
    own = {"check": ROOT / "scripts" / "check.py", "benchmarks": ROOT / "benchmarks"}
    tool = [str(own[sys.argv[1]])] if sys.argv[1] in own else ["-m", sys.argv[1]]
    command = [str(PROGRAMS / "python"), *tool, *sys.argv[2:]]
    if os.name == "nt":
        signal.signal(signal.SIGINT, lambda *_: None)  # Ctrl-C reaches the tool too, which then tidies up.
        sys.exit(subprocess.call(command))
    os.execv(command[0], command)


if __name__ == "__main__":
    main()
