"""The speed and memory of each engine, beside the machine's own matrix-multiply rate."""

import multiprocessing
import sys
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

import torch

from ssrt.engines.choice import ENGINES, check_engine
from ssrt.engines.hardware import DTYPES, choose_device, choose_precision, device_name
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
    """On a CUDA device, of its tensors; elsewhere of the whole process. None on Windows."""


@dataclass(frozen=True)
class Benchmark:
    """The timings, and what they were made on."""

    device: str
    device_name: str
    threads: int
    torch: str
    results: list[Timing]


def benchmark(
    workload: Workload, engine: str, device: str, precision: str, *, plain: bool, progress: Progress = ignore
) -> Benchmark:
    """Time the engines and precisions asked for; `auto` is all that the device has."""
    check_engine(engine)
    chosen, threads = choose_device(device), torch.get_num_threads()
    precisions = [choose_precision(precision, chosen)]
    if precision == "auto" and precisions != ["fp32"]:
        precisions.insert(0, "fp32")
    engines = [*(ENGINES if engine == "auto" else [engine]), *([PLAIN] if plain else [])]
    cases = [(name, each) for name in engines for each in precisions]
    results = []
    # A new process for each case, because a process's peak memory never falls.
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn"), max_tasks_per_child=1) as pool:
        for case in cases:
            results.append(pool.submit(_measure, workload, *case, chosen, threads).result())
            progress(len(results) / len(cases))
    return Benchmark(str(chosen), device_name(chosen), threads, str(torch.__version__), results)


def _measure(workload: Workload, engine: str, precision: str, device: torch.device, threads: int) -> Timing:
    torch.set_num_threads(threads)
    torch.manual_seed(0)
    model = SSRT(workload.config).to(device).eval()
    left, right = torch.rand(2, 1, 3, workload.side, workload.side, device=device)
    matrix = torch.randn(workload.matrix_side, workload.matrix_side).to(device, DTYPES[precision])
    run = model if engine == PLAIN else load(model, engine=engine, device=device, precision=precision)
    pair_times, matmul_times = [], []
    # They take turns, so that a machine whose speed drifts treats both alike.
    for _ in range(workload.repeats):
        matmul_times += [_seconds(lambda: torch.matmul(matrix, matrix), device) for _ in range(5)]
        with torch.no_grad(), torch.autocast(device.type, torch.bfloat16, enabled=precision == "bf16"):
            pair_times.append(_seconds(lambda: run(left, right, 0), device))
    seconds = min(pair_times)
    gflops, matmul = workload.gflop / seconds, 2 * workload.matrix_side**3 / min(matmul_times) / 1e9
    return Timing(engine, precision, seconds, gflops, matmul, gflops / matmul, _peak_memory_mb(device))


def _seconds(work: Callable[[], object], device: torch.device) -> float:
    synchronize = torch.get_device_module(device).synchronize
    synchronize()
    start = time.perf_counter()
    work()
    synchronize()
    return time.perf_counter() - start


def _peak_memory_mb(device: torch.device) -> float | None:
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 1e6
    if sys.platform == "win32":
        return None
    import resource

    return (
        resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024) / 1e6
    )
