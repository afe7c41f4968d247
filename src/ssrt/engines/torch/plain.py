"""The layers that only the paper's ablations use. They run as the model has them, on the whole picture."""

from dataclasses import dataclass

import torch
from torch import Tensor

from ssrt.engines.hardware import mixed_precision
from ssrt.engines.search import Candidates
from ssrt.model.merge import CrossMerge
from ssrt.model.stage import TransformerBlock


@dataclass(frozen=True)
class PlainAttention:
    """target = source + beta * attention(norm(source))."""

    block: TransformerBlock
    dtype: torch.dtype

    def __call__(self, source: Tensor, target: Tensor) -> None:
        with mixed_precision(source.device, self.dtype):
            target.copy_(self.block.attend(source[None])[0])


@dataclass(frozen=True)
class PlainMerge:
    """A `Merge` that knows only the paper's search. It takes a guide as the least n that covers its rows."""

    layer: CrossMerge
    dtype: torch.dtype

    def __call__(self, left: Tensor, right: Tensor, spare: Tensor, candidates: list[Candidates]) -> None:
        search = (int(candidates[0].shifts.abs().max()) + 1) // 2
        with mixed_precision(left.device, self.dtype):
            spare[:], right[:] = self.layer(torch.stack([left, right]), search)
