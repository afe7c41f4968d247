"""The speed and memory of a training step, beside the machine's own matrix-multiply rate."""

from dataclasses import dataclass
from functools import partial

import torch

from ssrt.choices import ENGINES, SOLE_ENGINES
from ssrt.engines.choice import precision_for, why_unavailable
from ssrt.evaluation.speed import Workload
from ssrt.evaluation.timing import beside_matmul, each_in_a_new_process, peak_memory_mb, precisions_to_time
from ssrt.progress import Progress, ignore
from ssrt.training.allocator import keep_freed_memory
from ssrt.training.data.degradation import Batch
from ssrt.training.initialise import initial_model
from ssrt.training.processes import Processes
from ssrt.training.recipe import Data, Recipe
from ssrt.training.trainer import Trainer

BATCH = Data(batch=2, height=48, width=96)
GPU_BATCH = Data()
"""The paper's batch."""


@dataclass(frozen=True)
class StepTiming:
    """A step that skips no stage. `matmul_gflop` is the work that matrix products do in the same time."""

    engine: str
    precision: str
    activation_checkpointing: bool
    seconds: float
    matmul_gflops: float
    matmul_gflop: float
    peak_memory_mb: float | None


def time_steps(
    workload: Workload,
    data: Data,
    engine: str,
    device: torch.device,
    precision: str,
    progress: Progress = ignore,
) -> list[StepTiming]:
    """Time the workload's network on a batch of `data`, without and with activation checkpointing."""
    recipes = [Recipe(model=workload.config, data=data, activation_checkpointing=on) for on in (False, True)]
    cases = [
        partial(_measure, workload, recipe, name, each, device)
        for recipe in recipes
        for name in (ENGINES if engine == "auto" else [engine])
        for each in precisions_to_time(precision, device)
        if each not in SOLE_ENGINES
        if (not why_unavailable(name, device, each) and (name != "plain" or engine == name))
        or (engine != "auto" and each == precision_for(name, precision, device, trains=True))
    ]
    return each_in_a_new_process(cases, progress)


def _measure(
    workload: Workload, recipe: Recipe, engine: str, precision: str, device: torch.device
) -> StepTiming:
    keep_freed_memory()
    torch.manual_seed(0)
    trainer = Trainer(initial_model(recipe), recipe, Processes(device), precision, engine)
    data = recipe.data
    inputs, truth = (
        torch.rand(2, data.batch, 3, n * data.height, n * data.width) for n in (1, recipe.model.scale)
    )
    step = partial(
        trainer.learn, Batch(inputs, truth, torch.empty(1, data.batch, 0)), 0, recipe.optimiser.final_rate
    )
    step()  # The first step claims the memory that the others reuse.
    seconds, matmul = beside_matmul(step, device, precision, workload.matrix_side, workload.repeats)
    checkpointing = trainer.network.recompute
    return StepTiming(
        trainer.engine, precision, checkpointing, seconds, matmul, seconds * matmul, peak_memory_mb(device)
    )
