"""Keeping the memory of one band's temporaries for the next."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

_MIB = 1 << 20
_BLOCKS = 8


@contextmanager
def retained_heap() -> Iterator[None]:
    """Stop glibc from handing freed memory back to the system, where it costs a fault a page to get again.

    Without this a pair takes ten times the faults. `mallopt` would change the whole process for good, where
    this lasts one call. No block here is ever touched, so with other allocators it merely does nothing.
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
