"""What every engine offers."""

from typing import Protocol

import torch
from torch import Tensor

from ssrt.engines.search import Plan
from ssrt.model import Config
from ssrt.progress import Progress


class Engine(Protocol):
    """A model made ready to run on one device, at one precision."""

    name: str
    scale: int
    device: torch.device
    precision: str

    @property
    def config(self) -> Config | None:
        """The network's dimensions, if there is a network."""
        ...

    def __call__(self, views: Tensor, search: Plan, progress: Progress) -> Tensor:
        """Enlarge one pair: (2, 3, height, width), float32 in 0 to 1 on `device` -> unclamped float32."""
        ...
