"""Optional packages, which are imported where they are used."""

from importlib import import_module
from typing import Any

from ssrt.errors import SSRTError


def need(module: str, extra: str) -> Any:
    """Import an optional module, or raise an error that says how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError:
        command = f"pip install '.[{extra}]'"
        raise SSRTError(f"this needs the `{extra}` extra; in ssrt's folder, run: {command}") from None
