"""Data echoing (Choi et al., 2019): each batch is used several times, flipped another way each time.

A fast GPU learns from a batch in less time than the CPU's cores take to simulate its cameras.
"""

from collections.abc import Callable, Iterator
from itertools import count

import torch

from ssrt.training.data.batches import Batch

FLIPS = ((), (3,), (0, 4), (0, 3, 4))
"""The axes that each use flips: none, upside down, mirrored with the views swapped, and both."""

SPACING = 6
"""The number of new batches between two uses of one."""


def echoed(
    stream: Callable[[int], Iterator[Batch]], uses: int, first_step: int, device: torch.device
) -> Iterator[Batch]:
    """Yield the batches from `first_step` on. `stream` makes new batches, from a given number on."""
    made = enumerate(stream(first_step // uses), first_step // uses)
    kept: dict[int, Batch] = {}
    for step in count(first_step):
        oldest, use = divmod(step, uses)
        wanted = oldest + (uses - 1 - use) * SPACING
        while wanted not in kept:
            number, batch = next(made)
            kept[number] = Batch(*(each.to(device) for each in batch))
        kept.pop(oldest - 1, None)
        yield Batch(*(each.flip(FLIPS[use]) for each in kept[wanted]))
