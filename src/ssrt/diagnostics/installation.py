"""What this installation has."""

from importlib.metadata import version
from typing import Any

import torch

from ssrt.choices import BICUBIC, ENGINES, SCALES
from ssrt.engines.choice import device_for, precision_for, why_unavailable
from ssrt.engines.hardware import device_name, devices
from ssrt.engines.native.library import instruction_sets
from ssrt.weights.bundled import bundled_models


def describe_installation() -> dict[str, Any]:
    """Return the models, engines and devices here."""
    models = [{"name": name, "scales": list(files)} for name, files in bundled_models().items()]
    return {
        "version": version("ssrt"),
        "torch": str(torch.__version__),
        "threads": torch.get_num_threads(),
        "models": [*models, {"name": BICUBIC, "scales": list(SCALES)}],
        "engines": [_describe_engine(name) for name in ENGINES],
        "devices": [
            {
                "name": str(each),
                "hardware": device_name(each),
                "precision": precision_for("auto", "auto", each),
            }
            for each in map(torch.device, devices())
        ],
    }


def _describe_engine(name: str) -> dict[str, Any]:
    if reason := why_unavailable(name, device_for(name, "auto"), "fp32"):
        return {"name": name, "available": False, "reason": reason}
    details = {"instruction_sets": list(instruction_sets())} if name == "native" else {}
    return {"name": name, "available": True, **details}
