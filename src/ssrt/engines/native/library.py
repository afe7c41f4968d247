"""The compiled kernels: finding them, laying out weights for them, and calling them."""

import os
import sys
import time
from collections import defaultdict
from importlib import import_module
from typing import Any, ClassVar

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.engines.bands import bands
from ssrt.engines.folding import ProjectionWeights
from ssrt.errors import SSRTError

LIMIT = "SSRT_INSTRUCTIONS"
"""The environment variable that names the last instruction set that may be used."""

CALL_PIXELS = 1 << 18
"""Pixels for each thread in one call. Python sees Ctrl-C between calls, about 0.2 s apart on an EPYC."""

LARGEST_WEIGHT, LARGEST_SUM = 2**15 - 1, 2**18
"""The limits of one int16 weight, and of the sum of one output's magnitudes; see csrc/interface.h."""

Matrix = tuple[Tensor, Tensor, float]
Projection = tuple[Matrix, Tensor, bool]


def instruction_sets() -> dict[str, dict[str, Any]]:
    """Return the kernels that this CPU runs, by instruction set and then by precision, slowest first."""
    try:
        module = import_module("ssrt.engines.native._kernels")
    except ModuleNotFoundError:
        compiler = "Visual Studio's C++ Clang tools" if sys.platform == "win32" else "GCC or Clang"
        raise SSRTError(f"it was not built; install {compiler}, then install ssrt again") from None
    except ImportError as error:
        raise SSRTError(f"it cannot be loaded ({error}); install ssrt again") from error
    found: dict[str, dict[str, Any]] = {}
    for each in module.available():
        found.setdefault(each.name, {})[each.precision] = each
    names = [*found]
    if (last := os.environ.get(LIMIT) or names[-1]) not in names:
        raise SSRTError(f"{LIMIT} is {last!r}, but this CPU runs {', '.join(names)}")
    return {name: found[name] for name in names[: names.index(last) + 1]}


def fastest_precision() -> str:
    """Name the precision of the fastest kernels."""
    return [*[*instruction_sets().values()][-1]][-1]


def why_unavailable(device: torch.device, precision: str) -> str | None:
    """Say why the engine cannot run here, or return None if it can."""
    if device.type != "cpu":
        return "it runs on the CPU only"
    try:
        Kernels(precision)
    except SSRTError as error:
        return str(error)
    return None


class Kernels:
    """The kernels of the fastest instruction set for one precision."""

    seconds: ClassVar[defaultdict[str, float]] = defaultdict(float)
    """The time that this process has spent in each kernel, for `ssrt bench`."""

    def __init__(self, precision: str) -> None:
        if not (fitting := [each[precision] for each in instruction_sets().values() if precision in each]):
            raise SSRTError(
                f"its {precision} needs a CPU with {'AVX2' if precision == 'int16' else 'AVX-512 bf16'}"
            )
        self._compiled = fitting[-1]
        self.name: str = self._compiled.name
        self.lanes: int = self._compiled.lanes

    def matrix(self, weight: Tensor, bias: Tensor, *, in_bytes: bool = False) -> Matrix:
        """Lay out (outputs, inputs) and (outputs,) as a `Matrix` of csrc/interface.h."""
        weight = weight.detach()
        unit = 1.0
        if in_bytes:
            weight = weight.round().char().contiguous().view(torch.int32)
        elif self._compiled.precision in ("bf16", "int8"):
            weight = weight.bfloat16().contiguous().view(torch.int32)
        elif self._compiled.precision == "int16":
            # Leave room for each weight to be rounded up.
            sizes, room = (
                weight.abs(),
                LARGEST_SUM - weight.shape[1],
            )
            unit = max(float(sizes.max()) / LARGEST_WEIGHT, float(sizes.sum(dim=1).max()) / room, 1e-20)
            weight = (weight / unit).round().short().contiguous().view(torch.int32)
        return self._by_vector(weight).view(torch.float32), self._by_vector(bias[:, None])[:, 0], unit

    def projection(self, weights: ProjectionWeights, *, normalises: bool) -> Projection:
        """Lay out the weights as a `Projection` of csrc/interface.h."""
        in_bytes = normalises and self._compiled.precision == "int8"
        if in_bytes:  # Normalised inputs add up to 0, so an output's weights may be centred.
            least, most = weights.weight.aminmax(dim=1, keepdim=True)
            weights = weights._replace(weight=weights.weight - (least + most) / 2)
        if in_bytes or self._compiled.precision == "int16":
            # Outputs have one quantisation step, so their own scales move into the taps.
            sizes = weights.weight.abs()
            size = (sizes.amax(dim=1) / 127 if in_bytes else sizes.sum(dim=1)).clamp(min=1e-9)
            kernel = weights.kernel * size.view(-1, 1, 1, 1)
            weights = ProjectionWeights(
                weights.weight / size[:, None], weights.bias / size, kernel, weights.offset
            )
        return (
            self.matrix(weights.weight, weights.bias, in_bytes=in_bytes),
            self._by_vector(weights.taps),
            normalises,
        )

    def _by_vector(self, rows: Tensor) -> Tensor:
        """(outputs, values) -> (vectors, values, lanes), padded with zeros."""
        padded = F.pad(rows.detach(), (0, 0, 0, -len(rows) % self.lanes))
        return padded.unflatten(0, (-1, self.lanes)).mT.contiguous()

    def call(self, kernel: str, band: slice, *arguments: object) -> None:
        """Run a kernel of csrc/module.cpp on a band of rows."""
        start = time.perf_counter()
        getattr(self._compiled, kernel)(*arguments, (band.start, band.stop, torch.get_num_threads()))
        self.seconds[kernel] += time.perf_counter() - start

    def sweep(self, kernel: str, height: int, row_pixels: int, *arguments: object, unit: int = 4) -> None:
        """Run a kernel on all rows, in bands that are a multiple of `unit`."""
        rows = max(CALL_PIXELS * torch.get_num_threads() // row_pixels // unit, 1) * unit
        for band in bands(0, height, rows):
            self.call(kernel, band, *arguments)
