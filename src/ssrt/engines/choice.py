"""The one place where an engine is chosen."""

import logging

import torch

from ssrt.engines import native
from ssrt.engines.hardware import choose_device, choose_precision
from ssrt.engines.protocol import Engine
from ssrt.engines.torch import TorchEngine
from ssrt.errors import SSRTError
from ssrt.model import SSRT, Config

log = logging.getLogger(__name__)

ENGINES = ("torch", "native")


def check_engine(engine: str) -> None:
    """Refuse an engine that there is not."""
    if engine not in ("auto", *ENGINES):
        raise SSRTError(f"there is no engine {engine!r} here; choose from auto, {', '.join(ENGINES)}")


def obstacle(engine: str, config: Config, device: torch.device, precision: str) -> str | None:
    """Why one of `ENGINES` cannot run such a network here, or None if it can."""
    return native.obstacle(config, device, precision) if engine == "native" else None


def create_engine(model: SSRT, engine: str, device: str | torch.device, precision: str) -> Engine:
    """Prepare a snapshot of `model`. Each choice may be `auto`; one made by name is met or refused."""
    check_engine(engine)
    chosen = choose_device("cpu" if (engine, device) == ("native", "auto") else device)
    if engine != "torch":
        narrowest = "fp32" if native.obstacle(model.config, chosen, "bf16") else "bf16"
        wanted = narrowest if precision == "auto" else choose_precision(precision, chosen)
        if (reason := native.obstacle(model.config, chosen, wanted)) is None:
            return native.NativeEngine(model, chosen, wanted)
        if engine == "native":
            raise SSRTError(f"the native engine cannot be used: {reason}")
        log.debug("using the torch engine, not the native one: %s", reason)
    return TorchEngine(model, chosen, choose_precision(precision, chosen))


def training_engine(engine: str, config: Config, device: torch.device, precision: str) -> str:
    """Whose kernels a training step uses. One chosen by name is met or refused."""
    check_engine(engine)
    reason = "it trains in fp32 only" if precision != "fp32" else native.obstacle(config, device, precision)
    if engine == "native" and reason:
        raise SSRTError(f"the native engine cannot be used: {reason}")
    return engine if engine != "auto" else "torch" if reason else "native"
