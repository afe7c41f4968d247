"""What every engine offers, and the engine that needs no table."""

from abc import ABC, abstractmethod

import torch
from torch import Tensor

from ssrt.engines.bands import in_bands_that_fit
from ssrt.engines.hardware import exact_float32, mixed_precision
from ssrt.engines.search import SearchPlan, locate_search
from ssrt.model import SSRT
from ssrt.progress import Progress


class Engine(ABC):
    """A model made ready to run on one device, at one precision."""

    name: str
    model: SSRT | None = None
    """The engine's own copy of the network, if there is a network."""
    feature_copies = 0.0
    """The peak memory, as a multiple of one view's features."""

    def __init__(self, scale: int, device: torch.device, precision: str) -> None:
        self.scale = scale
        self.device = device
        self.precision = precision

    def __call__(self, views: Tensor, search: SearchPlan, progress: Progress) -> Tensor:
        """Enlarge one pair, (2, 3, height, width) of float32 in 0 to 1 on `device`, without clamping."""
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False), exact_float32():
            enlarged = in_bands_that_fit(lambda: self.enlarge(views, search, progress), self.device)
        progress(1.0)
        return enlarged

    @abstractmethod
    def enlarge(self, views: Tensor, search: SearchPlan, progress: Progress) -> Tensor:
        """Do the work of `__call__`; each engine overrides this."""


class PlainEngine(Engine):
    """The engine that calls the model's own `forward`, on the whole picture at once."""

    name = "plain"
    model: SSRT
    feature_copies = 80.0

    def __init__(self, model: SSRT, device: torch.device, precision: str) -> None:
        super().__init__(model.config.scale, device, precision)
        self.model = model

    def enlarge(self, views: Tensor, search: SearchPlan, progress: Progress) -> Tensor:
        if not isinstance(search, int):
            config = self.model.config
            size = config.feature_size(*views.shape[-2:])
            search = locate_search(search, *size, self.device, config.unshuffle).increment
        with mixed_precision(self.device, self.precision):
            return torch.cat(self.model(views[:1], views[1:], search)).float()
