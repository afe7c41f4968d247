"""Refusing a pair that would run out of memory, before any work is done."""

import math
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from ssrt.engines import Engine
from ssrt.errors import Remedy, SSRTError

CGROUP = Path("/sys/fs/cgroup")
CGROUP_LIMITS = ("memory.max", "memory/memory.limit_in_bytes")
"""A container's limit under cgroup v2, and under v1."""

WORKING_BYTES = 300e6
"""The memory that bands of rows and the allocator take at any size. Smaller needs are never refused."""


def bytes_per_pixel(engine: Engine, pairs: int = 1) -> float:
    """Estimate the peak for each pixel of one input view: in the network, or in making its result."""
    inputs = 2 * 24 * pairs
    result = 24 * engine.scale**2
    converting = result * (1.5 if pairs == 1 else 2 * pairs)
    if engine.model is None:
        return inputs + converting
    features = 4 * engine.model.config.channels / engine.model.config.unshuffle**2
    running = features * engine.feature_copies
    upsampling = 2 * features + 1.2 * result
    return inputs + max(max(running, upsampling) + result * (pairs - 1), converting)


def free_bytes(device: torch.device) -> float:
    """Return what this process can still take, within the limits of its container and its shell."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    if device.type == "mps":  # A GPU's memory is never swapped.
        allowed = torch.mps.recommended_max_memory() - torch.mps.current_allocated_memory()
        return max(min(allowed, psutil.virtual_memory().available), 0)
    free = [psutil.virtual_memory().available]
    with suppress(RuntimeError, OSError):  # Windows reports swap by performance counters, which may be off.
        free[0] += psutil.swap_memory().free
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            free.append(limit - used.vms)
        for name in CGROUP_LIMITS:
            with suppress(OSError, ValueError):  # There is no such container, or its limit is "max".
                free.append(int((CGROUP / name).read_text()) - used.rss)
    return max(min(free), 0)


def is_plentiful(engine: Engine, width: int, height: int) -> bool:
    """Tell whether a pair would still fit beside all the arrays of the pair before."""
    return 4 * (width * height * bytes_per_pixel(engine) + WORKING_BYTES) < free_bytes(engine.device)


def require_memory(
    engine: Engine, width: int, height: int, pairs: int = 1, result: tuple[int, int] | None = None
) -> None:
    """Refuse views of this size if they do not fit, saying what would."""
    needed = width * height * bytes_per_pixel(engine, pairs)
    resizing = 0
    if result not in (None, (engine.scale * width, engine.scale * height)):
        assert result is not None  # The network's result and the resized one are both held for a moment.
        resizing = pairs * 36 * math.prod(result)
        needed = max(needed, resizing + pairs * 48 * engine.scale**2 * width * height)
    if needed < WORKING_BYTES or needed + WORKING_BYTES <= (free := free_bytes(engine.device)):
        return
    lack = f"needs {(needed + WORKING_BYTES) / 1e9:.1f} GB of memory, but {free / 1e9:.1f} GB is free"
    elsewhere = "" if engine.device.type == "cpu" else ", and --device cpu may have more"
    if result and resizing > needed / 2:
        raise SSRTError(f"a result of {result[0]}x{result[1]} a view {lack}", Remedy.SMALLER)
    shrink = math.sqrt(max(free - WORKING_BYTES, 0) / needed)
    what = f"a {width}x{height} pair" if pairs == 1 else f"a batch of {pairs} {width}x{height} pairs"
    fitting = f"{int(width * shrink)}x{int(height * shrink)}"
    raise SSRTError(f"{what} at x{engine.scale} {lack}; views of up to {fitting} would fit{elsewhere}")


def fits_in_memory(engine: Engine, view: tuple[int, int], result: tuple[int, int]) -> bool:
    """Tell whether `require_memory` lets one pair pass."""
    with suppress(SSRTError):
        require_memory(engine, *view, result=result)
        return True
    return False
