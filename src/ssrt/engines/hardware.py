"""The devices of this machine, and the precision that suits each."""

import logging
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from typing import Any

import torch

from ssrt.errors import SSRTError
from ssrt.schema import require

log = logging.getLogger(__name__)

AMD_WITHOUT_BF16 = re.compile(r"gfx(8\d\d|90[0-6c]|10\d\d)\b")
"""GCN, Vega, and the first two generations of RDNA."""
DTYPES = {"fp32": torch.float32, "bf16": torch.bfloat16, "fp16": torch.float16}


def _why_unusable(index: int) -> str | None:
    """Say why this build of PyTorch cannot run a card, or return None if it can."""
    try:
        with warnings.catch_warnings(action="ignore"):  # PyTorch's own takes ten lines.
            card = torch.cuda.get_device_properties(index)
    except RuntimeError as error:
        return f"PyTorch cannot start cuda:{index} ({str(error).partition('.')[0]})"
    built = torch.cuda.get_arch_list()
    own = 10 * card.major + card.minor
    # Machine code runs on later cards of its generation, and PTX on all later ones.
    kinds = ((name[:2], int(found[0])) for name in built if (found := re.search(r"\d+", name)))
    if torch.version.hip or any(
        each <= own and (kind != "sm" or each // 10 == card.major) for kind, each in kinds
    ):
        return None
    return f"this build of PyTorch has no kernels for the {card.name}; docs/start.md names one that has"


@cache
def _gpus() -> tuple[str, ...]:
    reasons = {f"cuda:{index}": _why_unusable(index) for index in range(torch.cuda.device_count())}
    if reasons and all(reasons.values()):
        log.warning("using the CPU, since %s", reasons["cuda:0"])
    return tuple(name for name, reason in reasons.items() if not reason)


def devices() -> list[str]:
    """Return the devices that PyTorch can run here, best first."""
    return [*_gpus(), *(["mps"] if torch.backends.mps.is_available() else []), "cpu"]


def device_name(device: torch.device) -> str:
    """Return the maker's name for a device."""
    if device.type == "cuda":
        return torch.cuda.get_device_name(device)
    return str(torch.cpu.get_capabilities()["cpu_name"])


def has_bf16(device: torch.device) -> bool:
    """Tell whether the device has bf16 instructions. Emulated, bf16 is slower than float32."""
    if device.type == "cuda" and torch.version.hip:
        return not AMD_WITHOUT_BF16.match(torch.cuda.get_device_properties(device).gcnArchName)
    if device.type == "cuda":
        return torch.cuda.get_device_capability(device) >= (8, 0)
    return device.type == "cpu" and bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def choose_device(device: str | torch.device) -> torch.device:
    """Return the device for `auto`, `cpu`, `cuda[:N]` or `mps`."""
    here = devices()
    name = {"auto": here[0], "cuda": (*_gpus(), "cuda")[0], "mps:0": "mps"}.get(str(device), str(device))
    if name not in here:
        raise SSRTError(f"there is no device {str(device)!r} here; choose from auto, {', '.join(here)}")
    return torch.device(name)


def choose_precision(precision: str, device: torch.device) -> str:
    """Return the key in `DTYPES` for `auto`, `fp32` or `bf16`."""
    require(
        precision in ("auto", "fp32", "bf16"), "precision", precision, "auto, fp32, bf16, fp16, int16 or int8"
    )
    if precision != "auto":
        return precision
    return "bf16" if has_bf16(device) else "fp32"


def mixed_precision(device: torch.device, precision: str) -> torch.autocast:
    """Make PyTorch's products and convolutions take this precision."""
    return torch.autocast(device.type, torch.bfloat16, enabled=precision == "bf16")


@contextmanager
def exact_float32() -> Iterator[None]:
    """Keep float32 from being rounded to fewer bits, as cuDNN does by default and a host program may ask."""
    backends: Any = torch.backends
    switches = backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul, backends.mkldnn.matmul
    before = [each.fp32_precision for each in switches]
    try:
        # Code that reads this older switch fails unless it agrees with the newer ones.
        backends.cudnn.allow_tf32 = False
        for each in switches:
            each.fp32_precision = "ieee"
        yield
    finally:
        backends.cudnn.allow_tf32 = before[0] == "tf32"
        for each, value in zip(switches, before, strict=True):
            each.fp32_precision = value


def use_threads(count: int | None) -> None:
    """Compute on `count` CPU threads from now on. None keeps PyTorch's choice, one for each core."""
    if count is not None:
        torch.set_num_threads(count)
