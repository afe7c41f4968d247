"""The optimisers of a recipe, and their learning rate schedule."""

import math
from collections import defaultdict
from collections.abc import Iterator
from typing import Any

import torch
from torch import Tensor, nn

from ssrt.training.muon import Muon
from ssrt.training.recipe import Optimiser


def adam(
    groups: list[dict[str, Any]], device: torch.device, betas: tuple[float, float], decay: float
) -> torch.optim.AdamW:
    """Make an AdamW that a CUDA graph can hold, with each group's learning rate in a tensor."""
    groups = [group | {"lr": torch.zeros((), device=device)} for group in groups]
    return torch.optim.AdamW(
        groups, betas=betas, weight_decay=decay, fused=True, capturable=device.type == "cuda"
    )


def _adamw_share(name: str, settings: Optimiser) -> float:
    shares = {
        "upsampler.": settings.upsampler_share,
        ".depthwise.weight": settings.depthwise_share,
        "temperature": settings.attention_share,
        "position_bias": settings.attention_share,
    }
    return next(
        (share for word, share in shares.items() if word in name and share is not None), settings.adamw_share
    )


class Optimisers:
    """AdamW and perhaps Muon, which between them hold every parameter once."""

    def __init__(self, model: nn.Module, settings: Optimiser) -> None:
        matrices = []
        groups = defaultdict[tuple[float, bool], list[nn.Parameter]](list)
        # Checkpoints number the parameters in this order: convolutions, matrices, vectors.
        for name, weight in sorted(model.named_parameters(), key=lambda each: -min(each[1].ndim, 3)):
            if weight.ndim == 2 and settings.name == "muon":
                matrices.append(weight)
            else:
                groups[_adamw_share(name, settings), weight.ndim > 1].append(weight)
        self._shares = [share for share, _ in groups]
        self._adamw = adam(
            [
                {"params": each} | ({} if decays else {"weight_decay": 0.0})
                for (_, decays), each in groups.items()
            ],
            next(model.parameters()).device,
            (settings.beta1, settings.beta2),
            settings.weight_decay,
        )
        self._muon = Muon(matrices, settings.weight_decay, settings.momentum) if matrices else None

    def __iter__(self) -> Iterator[torch.optim.Optimizer]:
        return filter(None, (self._adamw, self._muon))

    def step(self, rate: Tensor) -> None:
        """Move the weights, at the schedule's learning rate."""
        for group, share in zip(self._adamw.param_groups, self._shares, strict=True):
            group["lr"].copy_(rate * share)
        self._adamw.step()
        if self._muon:
            self._muon.param_groups[0]["lr"] = rate
            self._muon.step()


def learning_rate(settings: Optimiser, step: int, fraction_done: float) -> float:
    """Return the learning rate for `step`, counted from 0, with the given fraction of the budget spent."""
    warmth = min(1.0, (step + 1) / (settings.warmup_steps + 1))
    fallen = (fraction_done - settings.hold) / (1 - settings.hold) if fraction_done > settings.hold else 0
    cosine = (1 + math.cos(math.pi * fallen)) / 2
    return warmth * (settings.final_rate + (settings.rate - settings.final_rate) * cosine)
