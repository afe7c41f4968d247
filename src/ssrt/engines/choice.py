"""The one place where an engine is chosen."""

import copy
import logging
from collections.abc import Callable, Iterator
from importlib import import_module
from typing import Any, TypeVar

import torch
from torch import nn

from ssrt.choices import ENGINES, NEAREST_FLOATS, SOLE_ENGINES
from ssrt.engines import native, triton
from ssrt.engines.base import Engine, PlainEngine
from ssrt.engines.hardware import choose_device, choose_precision, has_bf16
from ssrt.engines.parts import Searching
from ssrt.engines.pipeline import Pipeline, PipelineTable
from ssrt.engines.probes import agree, probe_of, probing
from ssrt.engines.walk import CPU, PIECES, EngineFault, Walk, is_exactly
from ssrt.errors import SSRTError
from ssrt.model import SSRT
from ssrt.model.network import bicubic
from ssrt.progress import ignore

log = logging.getLogger(__name__)

T = TypeVar("T")


def check_engine(engine: str) -> None:
    """Refuse an unknown engine name."""
    if engine not in ("auto", *ENGINES):
        raise SSRTError(f"there is no engine {engine!r} here; choose from auto, {', '.join(ENGINES)}")


def device_for(engine: str, device: str | torch.device) -> torch.device:
    """Return the device that was asked for or, for `auto`, the best that the engine can use."""
    return choose_device("cpu" if (engine, device) == ("native", "auto") else device)


def precision_for(engine: str, precision: str, device: torch.device, *, trains: bool = False) -> str:
    """Return the precision that was asked for or, for `auto`, the engine's fastest on the device."""
    if sole := SOLE_ENGINES.get(precision):
        if trains or engine not in ("auto", sole):
            raise SSRTError(f"{precision} is only for upscaling with the {sole} engine")
        require_available(sole, device, precision)
        return precision
    may_take_fp16 = (
        (precision, device.type) == ("auto", "cuda") and engine in ("auto", "triton") and not trains
    )
    if may_take_fp16 and not has_bf16(device) and not triton.why_unavailable(device, "fp16"):
        return "fp16"
    if (precision, device.type) == ("auto", "cpu") and engine != "torch":
        if engine in ("triton", "plain"):
            return "fp32"  # The interpreter gains nothing from bf16, and the plain model is the reference.
        if not native.why_unavailable(device, "fp32"):
            fastest = native.fastest_precision()
            return NEAREST_FLOATS.get(fastest, fastest) if trains else fastest
    return choose_precision(precision, device)


def why_unavailable(engine: str, device: torch.device, precision: str) -> str | None:
    """Say why an engine cannot run here, or return None if it can."""
    if (sole := SOLE_ENGINES.get(precision)) and engine not in ("auto", sole):
        return f"only the {sole} engine has {precision}"
    find = {"native": native.why_unavailable, "triton": triton.why_unavailable}.get(engine)
    return find(device, precision) if find else None


def require_available(engine: str, device: torch.device, precision: str) -> None:
    """Refuse an engine that cannot run here."""
    check_engine(engine)
    if reason := why_unavailable(engine, device, precision):
        raise SSRTError(f"the {engine} engine cannot be used: {reason}")


def first_working(engine: str, device: torch.device, precision: str, prepare: Callable[[str], T]) -> T:
    """Prepare the engine that was named or, for `auto`, the best one that passes its checks on the device."""
    require_available(engine, device, precision)
    for name in ("triton" if device.type == "cuda" else "native", "torch") if engine == "auto" else ():
        try:
            if name == "torch" or not why_unavailable(name, device, precision):
                return prepare(name)
        except EngineFault as fault:
            log.warning("%s; trying the next best", fault)
    return prepare("plain" if engine == "auto" else engine)


def create_engine(model: SSRT, engine: str, device: str | torch.device, precision: str) -> Engine:
    """Prepare a snapshot of `model`. A choice made by name is met or refused."""
    chosen = device_for(SOLE_ENGINES.get(precision, engine), device)
    usual = precision_for(engine, precision, chosen)
    with torch.inference_mode(False):
        snapshot = copy.deepcopy(model).to(chosen, torch.float32).eval().requires_grad_(False)

    def prepare(name: str) -> Engine:
        with torch.autocast(chosen.type, enabled=False):
            prepared = _prepare(snapshot, name, chosen, usual, named=engine != "auto")
        if chosen != CPU:
            check_on_device(prepared, model)
        return prepared

    try:
        return first_working(engine, chosen, usual, prepare)
    except EngineFault as fault:
        if engine != "auto" or chosen == CPU:
            raise
        log.warning("%s; using the CPU", fault)
        return create_engine(model, engine, CPU, "auto" if precision == "fp16" else precision)


def _table(name: str) -> PipelineTable:
    return import_module(f"ssrt.engines.{name}.table").TABLE


def _prepare(model: SSRT, name: str, device: torch.device, precision: str, *, named: bool) -> Engine:
    floating = "fp32" if precision in SOLE_ENGINES else precision
    if name == "plain":
        return PlainEngine(model, device, floating)
    precision = precision if name == SOLE_ENGINES.get(precision) else floating
    walk = Walk(model.config, _table(name), device, precision, reference=_table("torch"), named=named)
    parts = (
        [part for stage in model.stages for part in walk.stage(stage)]
        if has_usual_ends(model, walk)
        else None
    )
    walk.report()
    if parts is None:
        return PlainEngine(model, device, floating)
    return Pipeline(model, _table(name), parts, device, precision)


def _outer_modules(model: SSRT) -> Iterator[nn.Module]:
    return (each for child in model.children() if child is not model.stages for each in child.modules())


def has_usual_ends(model: SSRT, walk: Walk[Any]) -> bool:
    """Check all of a network but its stages: the padding, the stem, the stages' order and the upsampler."""

    def check(table: Any, device: torch.device, precision: str) -> bool:
        probe = probe_of(model, model.stages)
        views = torch.rand(2, 3, 13, 11, dtype=torch.float32)
        right = torch.cat(probe(views[:1], views[1:], 1))
        parts = [(Searching(stage), None) for stage in probe.to(device).stages]
        engines = (
            Pipeline(probe, table, [*parts], device, each) for each in dict.fromkeys(["fp32", precision])
        )
        return all(
            agree([each(views.to(device), 1, ignore).cpu()], [right], each.precision) for each in engines
        )

    if not is_exactly(model, SSRT) or not all(is_exactly(each, *PIECES) for each in _outer_modules(model)):
        walk.leave(type(model).__name__)
        return False
    return walk.settle("SSRT", "ends", check)


def check_on_device(engine: Engine, model: SSRT) -> None:
    """Compare a whole engine with the model on the CPU, including the parts that run as written."""
    prefix = f"the {engine.name} engine cannot be used: on {engine.device}, it"
    with probing(gradients=False):
        views = bicubic(torch.rand(2, 3, 6, 10, dtype=torch.float32), 3)
        right = torch.cat(copy.deepcopy(model).to(CPU, torch.float32).eval()(views[:1], views[1:], 0))
        try:
            found = engine(views.to(engine.device), 0, ignore).cpu()
        except (RuntimeError, TypeError) as error:
            raise EngineFault(f"{prefix} fails ({' '.join(str(error).split())[:200]})") from error
    # Rounding may pick other matches, so this is loose. Each fast part has had a strict check of its own.
    if not (found - right).norm() <= 0.2 * (right - bicubic(views, engine.scale)).norm() + 1e-3:
        raise EngineFault(f"{prefix} differs from the model on the CPU")
