"""Getting memory with few page faults, and keeping it for the next band or frame."""

import math
import weakref
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

_MIB = 1 << 20
_BLOCKS = 8
_LINE = 64
_MOST_IDLE = 12

_idle: ContextVar[deque[NDArray[np.uint8]] | None] = ContextVar("idle", default=None)


def allocate(device: torch.device, *shape: int, dtype: torch.dtype = torch.float32) -> Tensor:
    """Make a large array. NumPy asks Linux for huge pages, which saves a fault every 4 KB."""
    if device.type != "cpu":
        return torch.empty(shape, dtype=dtype, device=device)
    count = math.prod(shape) * dtype.itemsize
    values = torch.from_numpy(_take(count + _LINE))
    return values[-values.data_ptr() % _LINE :][:count].view(dtype).view(shape)


def _take(count: int) -> NDArray[np.uint8]:
    if (idle := _idle.get()) is None:
        return np.empty(count, np.uint8)
    for _ in range(len(idle)):
        if (array := idle.popleft()).size == count:
            break
        idle.append(array)
    else:
        array = np.empty(count, np.uint8)
    lent = array[:]  # Every tensor on this memory keeps `lent` alive.
    weakref.finalize(lent, idle.append, array)
    return lent


@contextmanager
def recycling() -> Iterator[None]:
    """Let `allocate` hand out again the arrays that are no longer used. The system clears each new page."""
    token = _idle.set(idle := deque[NDArray[np.uint8]](maxlen=_MOST_IDLE))
    try:
        with retained_heap():
            yield
    finally:
        _idle.reset(token)
        idle.clear()  # A thread that began meanwhile may still have it in its context.


@contextmanager
def retained_heap() -> Iterator[None]:
    """Stop glibc from returning freed memory to the system, since regaining it costs a fault a page.

    Otherwise a pair takes ten times the faults. `mallopt` would change the whole process for good, whereas
    this context lasts one call. Its blocks are never touched, so it does nothing with other allocators.
    """

    def block(mebibytes: int) -> torch.Tensor:
        return torch.empty(mebibytes * _MIB, dtype=torch.uint8, device="cpu")

    # Once glibc has seen a block of up to 32 MiB freed, it takes smaller ones from its heap.
    block(31)
    # The heap shrinks only from the top, so the room below a block that stays is kept.
    blocks = [block(30) for _ in range(_BLOCKS)]
    blocks = [max(blocks, key=torch.Tensor.data_ptr)]
    yield
    del blocks
