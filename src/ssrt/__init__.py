"""Enlarge a left and a right view together, each borrowing detail from the other.

    upscale = ssrt.load(scale=4)
    left, right = upscale(left, right)

The names in `__all__` are the public interface; the subpackages are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ssrt.errors import SSRTError

if TYPE_CHECKING:
    from ssrt import metrics
    from ssrt.api import Stereo, Video, read, upscale, write
    from ssrt.model import SSRT, Config
    from ssrt.model.variants import import_layers
    from ssrt.upscaler.upscaler import Upscaler, load
    from ssrt.weights.storage import load_weights, save_weights

__all__ = [
    "SSRT",
    "Config",
    "SSRTError",
    "Stereo",
    "Upscaler",
    "Video",
    "import_layers",
    "load",
    "load_weights",
    "metrics",
    "read",
    "save_weights",
    "upscale",
    "write",
]

# Importing torch takes seconds, so each name is fetched on first use and `ssrt --help` needs none.
_HOMES = {
    "Stereo": "api",
    "Video": "api",
    "read": "api",
    "write": "api",
    "upscale": "api",
    "SSRT": "model",
    "Config": "model",
    "import_layers": "model.variants",
    "Upscaler": "upscaler.upscaler",
    "load": "upscaler.upscaler",
    "load_weights": "weights.storage",
    "save_weights": "weights.storage",
}


def __getattr__(name: str) -> object:
    if name == "metrics":
        return import_module("ssrt.metrics")
    if name not in _HOMES:
        raise AttributeError(f"module 'ssrt' has no attribute {name!r}")
    return getattr(import_module(f"ssrt.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
