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
    """As `choose_precision`, but `auto` is fp32 in Triton's interpreter, which gains nothing from bf16."""
    interprets = (engine, device.type, precision) == ("triton", "cpu", "auto")
    return "fp32" if interprets else choose_precision(precision, device)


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
        narrowest = "fp32" if native.obstacle(config, chosen, "bf16") else "bf16"
        wanted = narrowest if precision == "auto" else usual
        if (reason := native.obstacle(config, chosen, wanted)) is None:
            return native.NativeEngine(model, chosen, wanted)
        if engine == "native":
            _refuse(engine, reason)
        log.debug("using the torch engine, not the native one: %s", reason)
    return TorchEngine(model, chosen, usual)


def training_precision(engine: str, precision: str, device: torch.device) -> str:
    """As `precision_for`, but `auto` is fp32 for the native engine too."""
    return "fp32" if (engine, precision) == ("native", "auto") else precision_for(engine, precision, device)


def training_obstacle(engine: str, config: Config, device: torch.device, precision: str) -> str | None:
    """Why one of `ENGINES` cannot train such a network here, or None if it can."""
    if engine == "native" and precision != "fp32":
        return "it trains in fp32 only"
    return obstacle(engine, config, device, precision)


def training_engine(engine: str, config: Config, device: torch.device, precision: str) -> str:
    """Whose kernels a training step uses, by the same rules."""
    check_engine(engine)
    if engine == "auto":
        return "torch" if training_obstacle("native", config, device, precision) else "native"
    _refuse(engine, training_obstacle(engine, config, device, precision))
    fails = engine == "triton" and not triton.passes_self_check(config, device, precision, gradients=True)
    return "torch" if fails else engine
