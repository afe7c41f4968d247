"""The optimisers of a recipe, and their learning rate schedule."""

import math
from typing import Any

import torch
from torch import nn

from ssrt.training.muon import Muon
from ssrt.training.recipe import Optimiser


def build_optimisers(model: nn.Module, settings: Optimiser) -> list[torch.optim.Optimizer]:
    """Make the optimisers, which between them hold every parameter once."""
    vectors = [weight for weight in model.parameters() if weight.ndim == 1]
    matrices = [weight for weight in model.parameters() if weight.ndim == 2]
    kernels = [weight for weight in model.parameters() if weight.ndim > 2]
    muon = settings.name == "muon"
    decay = settings.weight_decay
    groups: list[dict[str, Any]] = [
        {"params": kernels if muon else kernels + matrices},
        {"params": vectors, "weight_decay": 0.0},
    ]
    adamw = torch.optim.AdamW(groups, betas=(settings.beta1, settings.beta2), weight_decay=decay, fused=True)
    if not muon:
        return [adamw]
    return [adamw, Muon(matrices, decay)]


def set_rate(optimiser: torch.optim.Optimizer, settings: Optimiser, rate: float) -> None:
    """Set the learning rate of one of `build_optimisers`, from the schedule's."""
    for group in optimiser.param_groups:
        group["lr"] = rate if isinstance(optimiser, Muon) else rate * settings.adamw_share


def learning_rate(settings: Optimiser, step: int, fraction_done: float) -> float:
    """Return the learning rate for `step`, counted from 0, with the given fraction of the budget spent."""
    warmth = min(1.0, (step + 1) / (settings.warmup_steps + 1))
    fraction_done = settings.schedule_from + (1 - settings.schedule_from) * fraction_done
    fallen = (fraction_done - settings.hold) / (1 - settings.hold) if fraction_done > settings.hold else 0
    cosine = (1 + math.cos(math.pi * fallen)) / 2
    return warmth * (settings.final_rate + (settings.rate - settings.final_rate) * cosine)
