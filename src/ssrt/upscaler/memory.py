"""Refusing a pair that would run out of memory, before any work is done."""

import math
import sys
from contextlib import suppress
from pathlib import Path

import psutil
import torch

from ssrt.engines import Engine
from ssrt.errors import SSRTError

CGROUP = Path("/sys/fs/cgroup")

WORKING_BYTES = 300e6
"""What bands of rows and the allocator take at any size, and so what is never refused."""


def bytes_per_pixel(engine: Engine, pairs: int = 1) -> float:
    """The peak for each pixel of one input view: while the network runs, or while its result is made."""
    inputs, result = 2 * 24 * pairs, 24 * engine.scale**2
    converting = result * (1.5 if pairs == 1 else 2 * pairs)
    if (config := engine.config) is None:
        return inputs + converting
    features = 4 * config.channels
    # The ablations' layers run on the whole picture. Otherwise, matching adds a little to three features.
    whole = config.channel_attention in ("fixed", "global") or config.cross_attention == "pixel"
    running = features * (14 if whole and engine.name == "torch" else 3.5)
    upsampling = 2 * features + 1.2 * result
    return inputs + max(max(running, upsampling) + result * (pairs - 1), converting)


def free_bytes(device: torch.device) -> float:
    """What this process can still take, within the limits of its container and its shell."""
    if device.type == "cuda":
        cached = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
        return torch.cuda.mem_get_info(device)[0] + cached
    free = [psutil.virtual_memory().available + psutil.swap_memory().free]
    if sys.platform == "linux":
        process = psutil.Process()
        used = process.memory_info()
        if (limit := process.rlimit(psutil.RLIMIT_AS)[0]) != psutil.RLIM_INFINITY:
            free.append(limit - used.vms)
        with suppress(OSError, ValueError):  # There is no container, or its limit is "max".
            free.append(int((CGROUP / "memory.max").read_text()) - used.rss)
    return max(min(free), 0)


def require_memory(engine: Engine, width: int, height: int, pairs: int = 1) -> None:
    """Refuse views of this size if they do not fit, saying what would."""
    needed = width * height * bytes_per_pixel(engine, pairs)
    if needed < WORKING_BYTES or needed + WORKING_BYTES <= (free := free_bytes(engine.device)):
        return
    shrink = math.sqrt(max(free - WORKING_BYTES, 0) / needed)
    what = f"a {width}x{height} pair" if pairs == 1 else f"a batch of {pairs} {width}x{height} pairs"
    raise SSRTError(
        f"{what} at x{engine.scale} needs {(needed + WORKING_BYTES) / 1e9:.1f} GB of memory, but "
        f"{free / 1e9:.1f} GB is free; views of up to {int(width * shrink)}x{int(height * shrink)} would fit"
    )
