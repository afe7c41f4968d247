"""Measuring the time and the memory that some work takes."""

import multiprocessing
import sys
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from typing import TypeVar

import torch

from ssrt.choices import NEAREST_FLOATS
from ssrt.engines.choice import precision_for
from ssrt.engines.hardware import DTYPES, device_name
from ssrt.progress import Progress

T = TypeVar("T")


def describe_machine(device: torch.device) -> dict[str, object]:
    """Return what timings are made on."""
    software = {"threads": torch.get_num_threads(), "torch": str(torch.__version__)}
    return {"device": str(device), "device_name": device_name(device), **software}


def precisions_to_time(precision: str, device: torch.device) -> list[str]:
    """List the precisions to time. `auto` means each that the device has instructions for."""
    chosen = precision_for("auto", precision, device)
    return (
        [*dict.fromkeys(["fp32", NEAREST_FLOATS.get(chosen, chosen), chosen])]
        if precision == "auto"
        else [chosen]
    )


def each_in_a_new_process(cases: Sequence[Callable[[], T]], progress: Progress) -> list[T]:
    """Run the cases in turn, on as many threads as here. A process's peak memory never falls."""
    results = []
    context = multiprocessing.get_context("spawn")
    threads = (torch.get_num_threads(),)
    for case in cases:
        with ProcessPoolExecutor(1, context, torch.set_num_threads, threads) as pool:
            results.append(pool.submit(case).result())
        progress(len(results) / len(cases))
    return results


def seconds_for(work: Callable[[], object], device: torch.device) -> float:
    """Return the time until the device has finished `work`."""
    synchronize = partial(torch.accelerator.synchronize, device) if device.type != "cpu" else lambda: None
    synchronize()
    start = time.perf_counter()
    work()
    synchronize()
    return time.perf_counter() - start


def beside_matmul(
    work: Callable[[], object], device: torch.device, precision: str, matrix_side: int, repeats: int
) -> tuple[float, float]:
    """Return the best time of `work`, and the best rate of a square matrix product in GFLOP/s."""
    matrix = torch.randn(matrix_side, matrix_side).to(
        device, DTYPES[NEAREST_FLOATS.get(precision, precision)]
    )
    work_times = []
    matmul_times = []
    # The work and the product take turns, so that a machine whose speed drifts treats both alike.
    for _ in range(repeats):
        matmul_times += [seconds_for(lambda: torch.matmul(matrix, matrix), device) for _ in range(5)]
        work_times.append(seconds_for(work, device))
    return min(work_times), 2 * matrix_side**3 / min(matmul_times) / 1e9


def peak_memory_mb(device: torch.device) -> float | None:
    """Return the peak of a CUDA device's tensors, or else of the whole process. Windows gives None."""
    if device.type == "cuda":
        return torch.cuda.max_memory_allocated(device) / 1e6
    if sys.platform == "win32":
        return None
    import resource

    unit = 1 if sys.platform == "darwin" else 1024
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * unit / 1e6
