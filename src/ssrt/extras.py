"""Optional packages, which are imported where they are used."""

from importlib import import_module
from typing import Any

from ssrt.errors import SSRTError


def need(module: str, extra: str) -> Any:
    """Import an optional module, or raise an error that says how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError:
        raise SSRTError(f"this needs {advice(module, extra)}") from None


def advice(module: str, extra: str) -> str:
    """Name a missing package, and say how to get it."""
    return (
        f"{module.partition('.')[0]}, which ssrt's `{extra}` extra installs: add {extra} inside the brackets "
        f"of your install line or, in a clone, run pip install '.[{extra}]'"
    )
