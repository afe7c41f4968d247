"""The speed and memory of each engine, beside the machine's own matrix-multiply rate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.choices import ENGINES, NEAREST_FLOATS
from ssrt.datasets.scenes import as_tensor, read_views
from ssrt.engines.choice import check_engine, why_unavailable
from ssrt.engines.native.library import Kernels
from ssrt.evaluation.timing import (
    beside_matmul,
    each_in_a_new_process,
    peak_memory_mb,
    precisions_to_time,
    seconds_for,
)
from ssrt.export import runtime
from ssrt.export.network import to_onnx
from ssrt.media.example import VIEWS
from ssrt.model import SSRT, Config
from ssrt.progress import Progress, ignore
from ssrt.upscaler.upscaler import load
from ssrt.weights.bundled import bundled_models

PEER = "onnxruntime"
"""The name that stands in for an engine when the exported model is timed, on a CPU in float32."""


@dataclass(frozen=True)
class Workload:
    """What is timed: a square pair through a network with random weights, and a square matrix product."""

    config: Config
    side: int
    gflop: float
    """The pair's nominal work, with the upsampler folded, whatever an engine really executes."""
    matrix_side: int
    repeats: int
    photo_size: tuple[int, int] = (480, 640)
    """The height and width of the pair that the bundled models are timed on."""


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
    kernel_seconds: dict[str, float]
    """The native engine's mean time in each kernel."""


@dataclass(frozen=True)
class Throughput:
    """A bundled model with `--search auto`. Megapixels are those of one input view."""

    model: str
    scale: int
    engine: str
    precision: str
    megapixels_per_second: float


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
    cases = [
        partial(_measure, workload, name, each, device)
        for name in ENGINES
        if name == engine or (plain if name == "plain" else engine == "auto")
        for each in precisions_to_time(precision, device)
        if each not in NEAREST_FLOATS or name == "native" or precision != "auto"
        if engine != "auto" or not why_unavailable(name, device, each)
    ]
    if engine == "auto" and device.type == "cpu" and precision in ("auto", "fp32") and runtime.is_installed():
        cases.append(partial(_measure, workload, PEER, "fp32", device))
    return each_in_a_new_process(cases, progress)


def _measure(workload: Workload, engine: str, precision: str, device: torch.device) -> Timing:
    torch.manual_seed(0)
    model = SSRT(workload.config).to(device).eval()
    left, right = torch.rand(2, 1, 3, workload.side, workload.side, device=device)
    run: Callable[[Tensor, Tensor], object] = (
        runtime.open_session(to_onnx(model, 0))
        if engine == PEER
        else partial(load(model, engine=engine, device=device, precision=precision), search=0)
    )
    Kernels.seconds.clear()
    work = partial(run, left, right)
    seconds, matmul = beside_matmul(work, device, precision, workload.matrix_side, workload.repeats)
    kernels = {name: total / workload.repeats for name, total in Kernels.seconds.items()}
    gflops = workload.gflop / seconds
    return Timing(
        engine,
        precision,
        seconds,
        gflops,
        matmul,
        gflops / matmul,
        peak_memory_mb(device),
        kernels,
    )


def time_bundled(workload: Workload, engine: str, device: torch.device, precision: str) -> list[Throughput]:
    """Time each bundled model on the example pair, enlarged to the size of a small photograph."""
    views = F.interpolate(as_tensor(read_views(VIEWS)), workload.photo_size, mode="bicubic").to(device)
    results = []
    for name, files in bundled_models().items():
        for scale in files:
            upscaler = load(name, scale=scale, engine=engine, device=device, precision=precision)
            seconds = min(seconds_for(partial(upscaler, *views), device) for _ in range(2))
            rate = views[0, 0].numel() / seconds / 1e6
            results.append(Throughput(name, scale, upscaler.engine, upscaler.precision, rate))
    return results
