"""Checking an implementation against its module, on tiny inputs and a copy with random weights."""

import copy
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import TypeVar

import torch
from torch import Tensor, nn

from ssrt.engines.bands import thinner_bands
from ssrt.engines.hardware import exact_float32

Module = TypeVar("Module", bound=nn.Module)

TOLERANCE = {"fp32": 3e-5, "bf16": 0.1, "fp16": 0.1, "int16": 0.1, "int8": 0.1}
"""The allowed error, as a fraction of what a module adds to its input. GELU's tanh form errs by 2e-4."""


@contextmanager
def probing(*, gradients: bool) -> Iterator[None]:
    """Make a check the same every time, whatever the caller has set. Thin bands bring out any seam."""
    with (
        torch.inference_mode(False),
        torch.set_grad_enabled(gradients),
        torch.autocast("cpu", enabled=False),
        torch.random.fork_rng(devices=[]),
        exact_float32(),
        thinner_bands(1 << 30),
    ):
        torch.default_generator.manual_seed(0)
        yield


class StandIn(nn.Module):
    """A cheap, distinct replacement for a costly layer, while the module around that layer is checked."""

    def __init__(self) -> None:
        super().__init__()
        self.phase = float(torch.rand((), device="cpu"))

    def forward(self, features: Tensor, search: int = 0) -> Tensor:
        return features + torch.sin(features.roll(1, -1) + (search + 1) * self.phase) / 4


def probe_of(module: Module, replaced: Iterable[nn.Module | None] = ()) -> Module:
    """Copy `module` to the CPU, with stand-ins for `replaced` and random weights: zero gains hide a block."""
    probe = copy.deepcopy(module, {id(each): StandIn() for each in replaced if each is not None})
    probe.to_empty(device="cpu")
    for name, weight in probe.named_parameters():
        if name.endswith("bias"):
            weight.data.normal_(0, 0.3)
        elif weight.ndim < 2:
            weight.data.uniform_(0.5, 1.5)
        else:
            weight.data.normal_(0, 1.5 / weight[0].numel() ** 0.5)
    return probe


def tiny_features(channels: int, window: int | None = None) -> Tensor:
    """Draw two views' features, two windows a side. Some pixels are faint, so that a norm's epsilon tells."""
    size = (2 * window, 2 * window) if window else (12, 10)
    features = torch.randn(2, *size, channels, device="cpu", dtype=torch.float32)
    features[:, 1::5, 2::5] *= 0.003
    return features


def outcome(function: Callable[[Tensor], Tensor], source: Tensor, weights: Iterable[Tensor]) -> list[Tensor]:
    """Return what `function` adds to `source` and, if they are enabled, its gradients, all on the CPU."""
    given = source.clone().requires_grad_(torch.is_grad_enabled())
    result = function(given)
    found = [result - source if result.shape == source.shape else result]
    if torch.is_grad_enabled():
        direction = torch.randn(result.shape, generator=torch.Generator().manual_seed(0)).to(result)
        wanted = [given, *(each for each in weights if each.requires_grad)]
        of_source, *others = torch.autograd.grad(found[0], wanted, direction, materialize_grads=True)
        found += [of_source, torch.cat([of_source.new_zeros(1), *(each.flatten() for each in others)])]
    return [each.detach().float().cpu() for each in found]


def agree(found: list[Tensor], right: list[Tensor], precision: str) -> bool:
    """Compare two outcomes. NaN agrees with nothing."""
    return all(
        mine.shape == other.shape and (mine - other).norm() <= TOLERANCE[precision] * other.norm()
        for mine, other in zip(found, right, strict=True)
    )
