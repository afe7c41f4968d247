"""Enlarge a left and a right view together, each borrowing detail from the other.

    upscale = ssrt.load(scale=4)
    left, right = upscale(left, right)

The names in `__all__` are the public interface; the subpackages are internal.
"""

from importlib import import_module
from typing import TYPE_CHECKING

from ssrt.errors import SSRTError

if TYPE_CHECKING:
    from ssrt.media.access import Stereo, Video, read, write
    from ssrt.model import SSRT, Config
    from ssrt.upscaler import Upscaler, load
    from ssrt.weights import load_weights, save_weights

__all__ = [
    "SSRT",
    "Config",
    "SSRTError",
    "Stereo",
    "Upscaler",
    "Video",
    "load",
    "load_weights",
    "read",
    "save_weights",
    "write",
]

# Importing torch takes seconds, so each name is fetched on first use and `ssrt --help` needs none.
_HOMES = {
    "Stereo": "media.access",
    "Video": "media.access",
    "read": "media.access",
    "write": "media.access",
    "SSRT": "model",
    "Config": "model",
    "Upscaler": "upscaler",
    "load": "upscaler",
    "load_weights": "weights",
    "save_weights": "weights",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'ssrt' has no attribute {name!r}")
    return getattr(import_module(f"ssrt.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
