"""The speed and memory of each engine, beside the machine's own matrix-multiply rate."""

from dataclasses import dataclass
from functools import partial

import torch

from ssrt.engines.choice import ENGINES, check_engine
from ssrt.engines.hardware import DTYPES, mixed_precision
from ssrt.evaluation.timing import beside_matmul, each_in_a_new_process, peak_memory_mb, precisions_to_time
from ssrt.model import SSRT, Config
from ssrt.progress import Progress, ignore
from ssrt.upscaler import load

PLAIN = "plain"
"""In place of an engine: the model's own `forward`."""


@dataclass(frozen=True)
class Workload:
    """What is timed: a square pair through a network with random weights, and a square matrix product."""

    config: Config
    side: int
    gflop: float
    """What the pair counts as, with the upsampler folded, whatever an engine really executes."""
    matrix_side: int
    repeats: int


# The gains are not zero, so that every layer sees realistic values.
PAPER = Workload(Config(initial_gain=0.1), side=256, gflop=425, matrix_side=2048, repeats=3)


@dataclass(frozen=True)
class Timing:
    """One engine at one precision. `share` is `gflops / matmul_gflops`."""

    engine: str
    precision: str
    seconds: float
    gflops: float
    matmul_gflops: float
    share: float
    peak_memory_mb: float | None


def time_engines(
    workload: Workload,
    engine: str,
    device: torch.device,
    precision: str,
    *,
    plain: bool,
    progress: Progress = ignore,
) -> list[Timing]:
    """Time the engines and precisions asked for; `auto` is all that the device has."""
    check_engine(engine)
    engines = [*(ENGINES if engine == "auto" else [engine]), *([PLAIN] if plain else [])]
    precisions = precisions_to_time(precision, device)
    cases = [partial(_measure, workload, name, each, device) for name in engines for each in precisions]
    return each_in_a_new_process(cases, progress)


def _measure(workload: Workload, engine: str, precision: str, device: torch.device) -> Timing:
    torch.manual_seed(0)
    model = SSRT(workload.config).to(device).eval()
    left, right = torch.rand(2, 1, 3, workload.side, workload.side, device=device)
    run = model if engine == PLAIN else load(model, engine=engine, device=device, precision=precision)

    def upscale() -> None:
        with torch.no_grad(), mixed_precision(device, DTYPES[precision]):
            run(left, right, 0)

    seconds, matmul = beside_matmul(upscale, device, precision, workload.matrix_side, workload.repeats)
    gflops = workload.gflop / seconds
    return Timing(engine, precision, seconds, gflops, matmul, gflops / matmul, peak_memory_mb(device))
