"""Cutting a layer's work into bands of rows."""

from collections.abc import Callable, Iterator
from contextlib import suppress
from contextvars import ContextVar

import torch
from torch import Tensor

from ssrt.errors import SSRTError

# On an AMD EPYC with 32 MB of L3, 3 to 5 MiB were fastest. Smaller bands repeat more halo rows, and larger
# ones leave the cache.
CPU_BAND_BYTES = 4 << 20
# Large enough to keep a GPU busy. Never measured on one.
GPU_BAND_BYTES = 253 << 20

_thinning = ContextVar("thinning", default=1)


def in_bands_that_fit(work: Callable[[], Tensor]) -> Tensor:
    """Do `work`, and again with thinner bands whenever a GPU's memory runs out."""
    for thinning in (1, 4, 16, 64):
        token = _thinning.set(thinning)
        try:
            with suppress(torch.OutOfMemoryError):
                return work()
        finally:
            _thinning.reset(token)
    raise SSRTError("the GPU's memory ran out even in the thinnest bands; --device cpu may have more")


def band_height(device: torch.device, row_bytes: int, multiple: int = 1, least: int = 8) -> int:
    """Rows in a band whose widest temporary takes `row_bytes` a row, as a multiple of `multiple`."""
    budget = CPU_BAND_BYTES if device.type == "cpu" else GPU_BAND_BYTES
    return -(-max(budget // _thinning.get() // row_bytes, least) // multiple) * multiple


def bands(start: int, stop: int, height: int) -> Iterator[slice]:
    """Rows `start` to `stop`, `height` at a time."""
    return (slice(top, min(top + height, stop)) for top in range(start, stop, height))


def with_halo(features: Tensor, band: slice, reach: int) -> tuple[Tensor, slice]:
    """The band with the `reach` rows above and below it that exist, and the band's place in those."""
    top = max(band.start - reach, 0)
    return features[top : band.stop + reach], slice(band.start - top, band.stop - top)
