"""The baseline that has no network."""

import torch
from torch import Tensor

from ssrt.engines.search import Plan
from ssrt.model.config import SCALES
from ssrt.model.network import bicubic
from ssrt.progress import Progress
from ssrt.schema import require


class BicubicEngine:
    """PyTorch's bicubic interpolation of each view, as in the paper's tables."""

    name = "torch"
    precision = "fp32"
    config = None

    def __init__(self, scale: int, device: torch.device) -> None:
        require(scale in SCALES, "scale", scale, "2, 3 or 4")
        self.scale, self.device = scale, device

    def __call__(self, views: Tensor, search: Plan, progress: Progress) -> Tensor:
        """See `Engine`."""
        enlarged = bicubic(views, self.scale)
        progress(1.0)
        return enlarged
