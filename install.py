"""For ComfyUI only: install ssrt for the node, and leave the host's torch as it is.

ComfyUI's Manager runs this after cloning the repository. By hand, run it with ComfyUI's own Python.
"""

import subprocess
import sys
import tempfile
import tomllib
from importlib.metadata import distributions
from pathlib import Path

HERE = Path(__file__).resolve().parent
HELD = ("torch", "torchvision", "torchaudio", "triton", "numpy")
"""Packages that keep the host's versions."""
LEAST = {"torch": (2, 11), "numpy": (2, 0)}


def main() -> None:
    held = {each.name.lower(): each.version for each in distributions() if each.name.lower() in HELD}
    if "torch" not in held:
        sys.exit(f"{sys.executable} has no torch, so it is not ComfyUI's Python")
    for name, least in LEAST.items():
        if name in held and tuple(map(int, held[name].split(".")[:2])) < least:
            sys.exit(f"ssrt needs {name} {least[0]}.{least[1]} or later, and ComfyUI has {held[name]}.")
    with tempfile.TemporaryDirectory() as folder:
        (constraints := Path(folder, "held.txt")).write_text(
            "".join(f"{name}=={held[name]}\n" for name in held)
        )
        install: list[str | Path] = [sys.executable, "-m", "pip", "install", "--constraint", constraints]
        # The portable build's Python ignores PYTHONPATH, by which pip would isolate the build's tools.
        tools = tomllib.loads((HERE / "pyproject.toml").read_text("utf-8"))["build-system"]["requires"]
        for packages in ([*tools, "cmake", "ninja"], ["--no-build-isolation", HERE]):
            if subprocess.call([*install, *packages]):
                sys.exit("ssrt was not installed; pip's messages are above.")


if __name__ == "__main__":
    main()
