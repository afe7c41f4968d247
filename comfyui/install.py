"""Install ssrt and its node into a ComfyUI, leaving its torch as it is.

Run this with ComfyUI's own Python.
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
from importlib.metadata import distributions
from pathlib import Path

HERE = Path(__file__).resolve().parent
HELD = ("torch", "torchvision", "torchaudio", "triton", "numpy")
"""Packages that keep the host's versions. pip fails, and changes nothing, if ssrt needs later ones."""


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("comfyui", type=Path, help="the folder that holds custom_nodes")
    nodes = parser.parse_args().comfyui / "custom_nodes"
    held = {each.name.lower(): each.version for each in distributions() if each.name.lower() in HELD}
    if not nodes.is_dir():
        sys.exit(f"{nodes}: no such folder")
    if "torch" not in held:
        sys.exit(f"{sys.executable} has no torch, so it is not ComfyUI's Python")
    with tempfile.TemporaryDirectory() as folder:
        (constraints := Path(folder, "held.txt")).write_text(
            "".join(f"{name}=={held[name]}\n" for name in held)
        )
        if subprocess.call(
            [sys.executable, "-m", "pip", "install", "--constraint", constraints, HERE.parent]
        ):
            needs = "It needs NumPy 2 and torch 2.11 or later"
            sys.exit(f"ssrt was not installed. {needs}, and ComfyUI has torch {held['torch']}.")
    (nodes / "ssrt_stereo").mkdir(exist_ok=True)
    print(shutil.copy(HERE / "__init__.py", nodes / "ssrt_stereo"))


if __name__ == "__main__":
    main()
