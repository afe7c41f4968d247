"""The one place where an engine is chosen. `auto` never takes `triton`, which no GPU has run yet."""

import logging

import torch

from ssrt.engines import native, triton
from ssrt.engines.hardware import choose_device, choose_precision
from ssrt.engines.protocol import Engine
from ssrt.engines.torch import TorchEngine
from ssrt.errors import SSRTError
from ssrt.model import SSRT, Config

log = logging.getLogger(__name__)

ENGINES = ("torch", "native", "triton")


def check_engine(engine: str) -> None:
    """Refuse an engine that there is not."""
    if engine not in ("auto", *ENGINES):
        raise SSRTError(f"there is no engine {engine!r} here; choose from auto, {', '.join(ENGINES)}")


def device_for(engine: str, device: str | torch.device) -> torch.device:
    """The device that was asked for or, for `auto`, the best that the engine can use."""
    return choose_device("cpu" if (engine, device) == ("native", "auto") else device)


def precision_for(engine: str, precision: str, device: torch.device) -> str:
    """The precision that was asked for or, for `auto`, the fastest that the engine has on the device."""
    if (precision, device.type) == ("auto", "cpu") and engine != "torch":
        if engine == "triton":
            return "fp32"  # The interpreter gains nothing from bf16.
        for each in ("bf16", "fp32"):
            if not native.obstacle(Config(), device, each):
                return each
    return choose_precision(precision, device)


def obstacle(engine: str, config: Config, device: torch.device, precision: str) -> str | None:
    """Why one of `ENGINES` cannot run such a network here, or None if it can."""
    find = {"native": native.obstacle, "triton": triton.obstacle}.get(engine)
    return find(config, device, precision) if find else None


def _refuse(engine: str, reason: str | None) -> None:
    if reason:
        raise SSRTError(f"the {engine} engine cannot be used: {reason}")


def create_engine(model: SSRT, engine: str, device: str | torch.device, precision: str) -> Engine:
    """Prepare a snapshot of `model`. A choice made by name is met or refused, unless its self-check fails."""
    check_engine(engine)
    chosen, config = device_for(engine, device), model.config
    usual = precision_for(engine, precision, chosen)
    if engine == "triton":
        _refuse(engine, obstacle(engine, config, chosen, usual))
        if triton.passes_self_check(config, chosen, usual, gradients=False):
            from ssrt.engines.triton.engine import TritonEngine

            return TritonEngine(model, chosen, usual)
    elif engine != "torch":
        if (reason := native.obstacle(config, chosen, usual)) is None:
            return native.NativeEngine(model, chosen, usual)
        if engine == "native":
            _refuse(engine, reason)
        log.debug("using the torch engine, not the native one: %s", reason)
    return TorchEngine(model, chosen, usual)


def training_engine(engine: str, config: Config, device: torch.device, precision: str) -> str:
    """Whose kernels a training step uses, by the same rules."""
    check_engine(engine)
    if engine == "auto":
        return "torch" if obstacle("native", config, device, precision) else "native"
    _refuse(engine, obstacle(engine, config, device, precision))
    fails = engine == "triton" and not triton.passes_self_check(config, device, precision, gradients=True)
    return "torch" if fails else engine
