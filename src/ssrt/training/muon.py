"""Muon, with the matrices of one shape orthogonalised together."""

import math
from collections import defaultdict
from typing import Any

import torch
from torch import Tensor, nn


class Muon(torch.optim.Muon):
    """PyTorch's Muon with a batched float32 step. The original takes one small matrix at a time, in bf16."""

    def __init__(self, matrices: list[nn.Parameter], decay: float, momentum: float = 0.95) -> None:
        super().__init__(matrices, weight_decay=decay, momentum=momentum, adjust_lr_fn="match_rms_adamw")

    @torch.no_grad()
    def step(self, closure: Any = None) -> Any:
        """Move each weight that has a gradient."""
        (group,) = self.param_groups
        by_shape: defaultdict[torch.Size, list[Tensor]] = defaultdict(list)
        for weight in group["params"]:
            if weight.grad is not None:
                by_shape[weight.shape].append(weight)
                if not self.state[weight]:
                    self.state[weight]["momentum_buffer"] = torch.zeros_like(weight)
        for shape, weights in by_shape.items():
            gradients = [weight.grad for weight in weights if weight.grad is not None]
            means = [self.state[weight]["momentum_buffer"] for weight in weights]
            torch._foreach_lerp_(means, gradients, 1 - group["momentum"])
            updates = _orthogonalise(
                torch.stack(gradients).lerp_(torch.stack(means), group["momentum"]), group
            )
            torch._foreach_mul_(weights, 1 - group["lr"] * group["weight_decay"])
            steps = updates.contiguous() * (group["lr"] * 0.2 * math.sqrt(max(shape)))
            torch._foreach_sub_(weights, steps.unbind())


def _orthogonalise(matrices: Tensor, group: dict[str, Any]) -> Tensor:
    """Newton-Schulz iterations on (matrices, rows, columns)."""
    if matrices.shape[1] > matrices.shape[2]:
        return _orthogonalise(matrices.mT, group).mT
    a, b, c = group["ns_coefficients"]
    matrices = matrices / torch.linalg.matrix_norm(matrices, keepdim=True).clamp(min=group["eps"])
    for _ in range(group["ns_steps"]):
        gram = matrices @ matrices.mT
        matrices = matrices.baddbmm(gram.baddbmm(gram, gram, beta=b, alpha=c), matrices, beta=a)
    return matrices
