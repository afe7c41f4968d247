"""One training step: from a batch to new weights, with nothing read back from the device."""

import copy
import math
from collections.abc import Sequence
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn

from ssrt.engines.hardware import exact_float32
from ssrt.engines.search import locate_search
from ssrt.model import SSRT
from ssrt.training.data.degradation import Batch
from ssrt.training.graph import RecordedStep
from ssrt.training.network import Trainable
from ssrt.training.objective import Objective
from ssrt.training.optimisers import Optimisers, adam
from ssrt.training.processes import Processes
from ssrt.training.recipe import Recipe
from ssrt.training.step_values import StepValues, step_values

CPU_PASS_PIXELS = {"torch": 48 * 96, "native": 2 * 48 * 96}
"""Input pixels of one view in a pass on a CPU, unless the recipe says. More fall out of the cache."""
ACTIVATIONS_SHARE = 0.55
"""The fraction of a GPU's free memory that the backward pass may keep, before checkpointing is needed."""
LEAST_DISCRIMINATOR_RATE = 0.25
"""The discriminators' learning rate follows the schedule down to this fraction of its peak."""


class Trainer:
    """A model with its optimisers and the exponential moving average (EMA) of its weights."""

    def __init__(
        self, model: SSRT, recipe: Recipe, processes: Processes, precision: str, engine: str = "auto"
    ) -> None:
        device = processes.device
        self.model = model.to(device)
        self.recipe = recipe
        self.processes = processes
        self.result = copy.deepcopy(self.model) if recipe.average else self.model
        """The weights to use: the average, if the recipe keeps one."""
        self.network = Trainable(self.model.train(), precision, engine=engine)
        self.engine: str = self.network.engine
        self.optimisers = Optimisers(self.model, recipe.optimiser)
        self.objective = Objective(recipe, device, precision, engine)
        critic = self.objective.critic
        self._discriminators = list(critic.parameters()) if critic else []
        self._critics_optimiser = adam([{"params": self._discriminators}], device, (0.5, 0.99), 0)

        data = recipe.data
        fitting = max(1, CPU_PASS_PIXELS.get(self.engine, 1) // (data.height * data.width))
        self.micro_batch = recipe.micro_batch or (fitting if device.type == "cpu" else data.batch)
        self.network.recompute = self._needs_checkpointing()

        networks = [self.network, *filter(None, [self.objective.teacher])]
        self._recorded = None
        if device.type == "cuda" and all(
            each.engine == "triton" and each.has_only_kernels for each in networks
        ):
            self._recorded = RecordedStep(self.step, device)
            # The graph reads the merges' search tables by address, so they must outlive their cache.
            sizes = (each.model.config.feature_size(data.height, data.width) for each in networks)
            self._search_tables = [locate_search(0, *size, device) for size in sizes]

    def _needs_checkpointing(self) -> bool:
        device, data = self.processes.device, self.recipe.data
        if self.recipe.activation_checkpointing is not None or device.type != "cuda":
            return bool(self.recipe.activation_checkpointing)
        pairs = min(self.micro_batch, math.ceil(data.batch / self.processes.size))
        pairs *= 2 if self.recipe.loss.stability else 1
        kept = pairs * self.network.kept_bytes(torch.rand(2, 3, data.height, data.width, device=device))
        return kept > ACTIVATIONS_SHARE * torch.cuda.mem_get_info(device)[0]

    def learn(self, batch: Batch, step: int, rate: float) -> Tensor:
        """Take a step on this process's share of a batch, and return the whole batch's loss.

        If the loss or its gradient is not finite, the result is NaN and no weight has changed.
        """
        processes = self.processes
        values = step_values(self.recipe, step, rate)
        tensors = [*(each[:, processes.rank :: processes.size] for each in batch), *values]
        if self._recorded:
            return self._recorded(tensors)
        return self.step([each.to(processes.device) for each in tensors], values.stage_factors.tolist())

    @exact_float32()
    def step(self, tensors: Sequence[Tensor], stage_factors: Sequence[float] | None = None) -> Tensor:
        """Do the device's work, on a batch's tensors and then `StepValues`.

        With `stage_factors` as numbers, a skipped stage is not computed. Its gradient is zero either way.
        """
        batch, values = Batch(*tensors[:3]), StepValues(*tensors[3:])
        factors = stage_factors or (values.stage_factors if self.recipe.stochastic_depth else None)
        weights = list(self.model.parameters())
        for each in (*weights, *self._discriminators):
            each.grad = None
        losses = []
        for part in zip(*(each.split(self.micro_batch, dim=1) for each in batch), strict=True):
            share = 2 * part[0].shape[1] / self.recipe.data.batch  # The paper sums the two views' losses.
            loss = self.objective(partial(self.network, factors=factors), Batch(*part), values, share)
            loss.backward()
            losses.append(loss.detach())
        return self._update(weights, torch.stack(losses).sum(), values)

    @torch.no_grad()
    def _update(self, weights: list[nn.Parameter], loss: Tensor, values: StepValues) -> Tensor:
        everything = [*weights, *self._discriminators]
        gradients = (torch.zeros_like(each) if each.grad is None else each.grad for each in everything)
        flat = torch.cat([*(each.flatten() for each in gradients), loss[None]])
        self.processes.add_up(flat)
        is_finite = flat.isfinite().all()
        loss = flat[-1].where(is_finite, math.nan)
        flat = flat.where(is_finite, 0)
        if self.recipe.optimiser.normalised:
            own = flat[: sum(map(Tensor.numel, weights))]
            own /= own.norm() + 1e-12
        for each, gradient in zip(everything, flat[:-1].split([*map(Tensor.numel, everything)]), strict=True):
            each.grad = gradient.view_as(each)
        self.optimisers.step(values.rate * is_finite)
        if self._discriminators:
            fraction = (values.rate / max(self.recipe.optimiser.rate, 1e-12)).clamp(
                min=LEAST_DISCRIMINATOR_RATE
            )
            self._critics_optimiser.param_groups[0]["lr"].copy_(
                self.recipe.loss.discriminator_rate * fraction
            )
            self._critics_optimiser.step()
        if self.recipe.average:
            averages: list[Tensor] = [*self.result.parameters()]
            changes = torch._foreach_sub([*weights], averages)
            torch._foreach_mul_(changes, values.forgetting)
            torch._foreach_add_(averages, changes)
        return loss

    def state(self) -> dict[str, Any]:
        """Return the weights and the optimisers' states, for a checkpoint."""
        critic = self.objective.critic
        return {
            "model": self.model.state_dict(),
            "average": self.result.state_dict() if self.recipe.average else None,
            "optimisers": [each.state_dict() for each in (*self.optimisers, self._critics_optimiser)],
            "critic": critic.state_dict() if critic else None,
        }

    def restore(self, state: dict[str, Any]) -> None:
        """Load what `state` returned, perhaps on another kind of device."""
        self.model.load_state_dict(state["model"])
        self.result.load_state_dict(state["average"] or state["model"])
        if self.objective.critic and state.get("critic"):
            self.objective.critic.load_state_dict(state["critic"])
        for optimiser, saved in zip(
            (*self.optimisers, self._critics_optimiser), state["optimisers"], strict=False
        ):
            optimiser.load_state_dict(optimiser.state_dict() | {"state": saved["state"]})
