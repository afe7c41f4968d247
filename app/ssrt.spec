# PyInstaller's description of the app. build.py runs it.
import sys
from importlib.metadata import version
from pathlib import Path

from PyInstaller.utils.hooks import collect_data_files, collect_submodules, copy_metadata

FOR_RESEARCHERS = ["ssrt.training", "ssrt.export", "ssrt.engines.triton.kernels", "ssrt.jobs.cluster"]
NEVER_LOADED = [
    *("huggingface_hub", "matplotlib", "onnx", "onnxruntime", "ray", "scipy", "tensorboard", "tkinter", "triton"),
    *("jinja2", "networkx", "setuptools", "sympy", "torch._dynamo", "torch._inductor", "torch.onnx"),
    "torch.testing._internal.common_utils",
]
CODECS = ["_shared", "_shared_cython", "_avif", "_cms", "_png", "_tiff"]
"""The parts of imagecodecs that ssrt calls. The other fifty bring most of its size."""
SPARE = ("torch/bin/protoc", "torch/bin/test", "torch/include", "torch/test", "torch/share")

analysis = Analysis(
    ["main.py"],
    datas=[*collect_data_files("ssrt", excludes=["training"]), *copy_metadata("ssrt")],
    hiddenimports=[
        *collect_submodules("ssrt", lambda name: not name.startswith(tuple(FOR_RESEARCHERS))),
        *collect_submodules("av"),
        *(f"imagecodecs.{name}" for name in CODECS),
        *("ssrt.engines.native._kernels", "fastapi", "pillow_heif", "platformdirs", "uvicorn"),
    ],
    excludes=[*FOR_RESEARCHERS, *NEVER_LOADED],
)
binaries, datas = (
    [entry for entry in entries if not Path(entry[0]).as_posix().startswith(SPARE)]
    for entries in (analysis.binaries, analysis.datas)
)
program = EXE(PYZ(analysis.pure), analysis.scripts, exclude_binaries=True, name="ssrt", console=sys.platform != "darwin")
folder = COLLECT(program, binaries, datas, name="ssrt")
if sys.platform == "darwin":
    # The page is the app's window, so it keeps out of the Dock.
    facts = {"LSUIElement": True, "LSMinimumSystemVersion": "14.0"}
    BUNDLE(folder, name="ssrt.app", version=version("ssrt"), info_plist=facts)
