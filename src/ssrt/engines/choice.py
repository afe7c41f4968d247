"""The one place where an engine is chosen."""

import torch

from ssrt.engines.hardware import choose_device, choose_precision
from ssrt.engines.protocol import Engine
from ssrt.engines.torch import TorchEngine
from ssrt.errors import SSRTError
from ssrt.model import SSRT

ENGINES = ("torch",)


def check_engine(engine: str) -> None:
    """Refuse an engine that this installation does not have."""
    if engine not in ("auto", *ENGINES):
        raise SSRTError(f"there is no engine {engine!r} here; choose from auto, {', '.join(ENGINES)}")


def create_engine(model: SSRT, engine: str, device: str | torch.device, precision: str) -> Engine:
    """Prepare a snapshot of `model`. Each choice may be `auto`; one made by name is met or refused."""
    check_engine(engine)
    chosen = choose_device(device)
    return TorchEngine(model, chosen, choose_precision(precision, chosen))
