"""What a file holds, and what this installation has."""

from dataclasses import asdict
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from ssrt.engines.choice import ENGINES, obstacle
from ssrt.engines.hardware import choose_precision, device_name, devices
from ssrt.engines.native.library import instruction_sets
from ssrt.media.pictures import read_picture
from ssrt.model.config import SCALES, Config
from ssrt.upscaler import BICUBIC
from ssrt.weights import bundled_models, load_weights

_WEIGHTS_SUFFIXES = (".safetensors", ".tar", ".pt", ".pth")


def describe_installation() -> dict[str, Any]:
    """The models, engines and devices here."""
    models = [{"name": name, "scales": list(files)} for name, files in bundled_models().items()]
    return {
        "version": version("ssrt"),
        "torch": str(torch.__version__),
        "threads": torch.get_num_threads(),
        "models": [*models, {"name": BICUBIC, "scales": list(SCALES)}],
        "engines": [_describe_engine(name) for name in ENGINES],
        "devices": [
            {"name": str(each), "hardware": device_name(each), "precision": choose_precision("auto", each)}
            for each in map(torch.device, devices())
        ],
    }


def _describe_engine(name: str) -> dict[str, Any]:
    if reason := obstacle(name, Config(), torch.device("cpu"), "fp32"):
        return {"name": name, "available": False, "reason": reason}
    details = {"instruction_sets": list(instruction_sets())} if name == "native" else {}
    return {"name": name, "available": True, **details}


def describe_file(path: Path, window: int | None = None) -> dict[str, Any]:
    """What a picture or a weights file holds."""
    if path.suffix.lower() in _WEIGHTS_SUFFIXES:
        model = load_weights(path, window=window)
        parameters = sum(weight.numel() for weight in model.parameters())
        return {"kind": "weights", "parameters": parameters, "config": asdict(model.config)}
    picture = read_picture(path)
    return {
        "kind": "picture",
        "stereo": False,
        "width": picture.width,
        "height": picture.height,
        "frames": 1,
        "mode": picture.mode,
        "hint": "read as one view; give it to `ssrt upscale` together with the other",
    }
