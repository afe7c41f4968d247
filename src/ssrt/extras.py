"""Optional packages, which are imported where they are used."""

import sys
from importlib import import_module
from typing import Any

from ssrt.errors import SSRTError

IS_APP = hasattr(sys, "frozen")
"""Whether this is the self-contained app, to which no package can be added."""


def need(module: str, extra: str) -> Any:
    """Import an optional module, or raise an error that says how to install it."""
    try:
        return import_module(module)
    except ModuleNotFoundError:
        raise SSRTError(f"this needs {advice(module, extra)}") from None


def advice(module: str, extra: str) -> str:
    """Name a missing package, and say how to get it."""
    if IS_APP:
        return f"{module.partition('.')[0]}, which the app lacks: install ssrt with its `{extra}` extra"
    return (
        f"{module.partition('.')[0]}, which ssrt's `{extra}` extra installs: add {extra} inside the brackets "
        "of your install line, and run that again"
    )
