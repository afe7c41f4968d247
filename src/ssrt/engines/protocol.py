"""What every engine offers."""

from typing import Protocol

import torch
from torch import Tensor

from ssrt.progress import Progress


class Engine(Protocol):
    """A model made ready to run on one device, at one precision."""

    name: str
    scale: int
    device: torch.device
    precision: str

    def __call__(self, views: Tensor, search: int, progress: Progress) -> Tensor:
        """Enlarge one pair: (2, 3, height, width), float32 in 0 to 1 on `device` -> unclamped float32."""
        ...
