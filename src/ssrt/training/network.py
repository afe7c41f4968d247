"""A model with fast stages, stochastic depth and activation checkpointing."""

from collections.abc import Sequence
from functools import partial
from importlib import import_module
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ssrt.engines.choice import first_working
from ssrt.engines.hardware import mixed_precision
from ssrt.engines.parts import Part
from ssrt.engines.torch.training import TABLE as REFERENCE
from ssrt.engines.training import Function, Upsampling
from ssrt.engines.walk import Walk
from ssrt.model import SSRT

Parts = list[tuple[Part, Function | None]]


def _are_kernels(parts: Parts) -> bool:
    return bool(parts) and all(function for _, function in parts)


class _Substitute(nn.Module):
    """Takes a module's place in the network's own `forward`, and runs that module's parts."""

    def __init__(self, module: nn.Module, parts: Parts, precision: str) -> None:
        super().__init__()
        self.module = module
        self.parts = parts
        self.precision = precision
        self.recompute = False
        self.factor: float | Tensor = 1.0

    def __getattr__(self, name: str) -> Any:
        """Forward attribute access to the module, since an edited network may reach into its stages."""
        return super().__getattr__(name) if name == "module" else getattr(self.module, name)

    def forward(self, features: Tensor, *arguments: Any) -> Tensor:
        known = None if isinstance(self.factor, Tensor) else self.factor
        if known == 0:
            return features
        # Saving the random state cannot be part of a CUDA graph, and kernels draw no random numbers.
        again = partial(
            checkpoint, self._run, use_reentrant=False, preserve_rng_state=not _are_kernels(self.parts)
        )
        changed = (again if self.recompute else self._run)(features, *arguments)
        return changed if known == 1 else features.lerp(changed, self.factor)

    def _run(self, features: Tensor, *arguments: Any) -> Tensor:
        if not self.parts or arguments not in ((), (0,)):
            with mixed_precision(features.device, self.precision):
                return self.module(features, *arguments)
        for part, function in self.parts:
            with mixed_precision(features.device, "fp32" if function else self.precision):
                features = (function or part)(features)
            if features.requires_grad and not isinstance(part, Upsampling):
                # Convolutions return their gradients as planes, which every branch would then copy.
                features.register_hook(Tensor.contiguous)
        return features


class Trainable(nn.Module):
    """A model as training runs it. With `recompute`, the backward pass keeps only each stage's input."""

    def __init__(
        self, model: SSRT, precision: str, *, engine: str = "torch", recompute: bool = False
    ) -> None:
        super().__init__()
        device = next(model.parameters()).device
        find = partial(_find_parts, model, device, precision, named=engine != "auto")
        self.engine, stages, upsampler = first_working(engine, device, precision, find)
        self.has_only_kernels = all(map(_are_kernels, stages))
        """Whether every part of every stage runs in the engine's kernels, and none as it is written."""
        self.model = model
        self.stages = nn.ModuleList(
            _Substitute(stage, parts, precision) for stage, parts in zip(model.stages, stages, strict=True)
        )
        self.upsampler: Any = _Substitute(model.upsampler, upsampler, precision)
        self.recompute = recompute

    def forward(self, views: Tensor, factors: Sequence[float] | Tensor | None = None) -> Tensor:
        """(left views + right views, 3, height, width) -> the same enlarged, at n = 0.

        The change that each stage makes is multiplied by its factor, and the number 0 skips the stage.
        """
        for index, stage in enumerate(self.stages):
            vars(stage).update(factor=1 if factors is None else factors[index], recompute=self.recompute)
        # The model's own `forward` runs, since a researcher may have edited it.
        model = self.model
        own = model.stages, model.upsampler
        model.stages, model.upsampler = self.stages, self.upsampler
        try:
            return torch.cat(model(*views.chunk(2)))
        finally:
            model.stages, model.upsampler = own

    def kept_bytes(self, views: Tensor) -> int:
        """Count the activations that a forward pass on these views keeps for the backward pass."""
        storages = {}

        def keep(tensor: Tensor) -> None:
            storages[tensor.untyped_storage().data_ptr()] = tensor.untyped_storage()

        with torch.autograd.graph.saved_tensors_hooks(keep, lambda _: torch.empty(0)):
            self(views)
        return sum(each.nbytes() for each in storages.values())


def _find_parts(
    model: SSRT, device: torch.device, precision: str, engine: str, *, named: bool
) -> tuple[str, list[Parts], Parts]:
    """Return the engine's name, each stage's parts and the upsampler's. What has none runs as written."""
    if engine == "plain":
        return engine, [[] for _ in model.stages], []
    table = import_module(f"ssrt.engines.{engine}.training").TABLE
    walk = Walk(model.config, table, device, precision, reference=REFERENCE, named=named)
    stages = [walk.stage(stage) for stage in model.stages]
    upsampler = Parts()
    if model.config.upsampler == "paper":
        part = Upsampling(model.upsampler, model.config.scale)
        upsampler = [(part, walk.implement(part))]
    walk.report()
    return engine, stages, upsampler
