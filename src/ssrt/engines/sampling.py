"""Reading a picture between its pixels."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.engines.native.library import Kernels, why_unavailable


def sample(planes: Tensor, places: Tensor, mode: str = "bicubic") -> Tensor:
    """Interpolate (planes, height, width) at (x and y, rows, columns) in pixels, repeating the edges."""
    if (
        mode == "bicubic"
        and planes.dtype == places.dtype == torch.float32
        and not why_unavailable(planes.device, "fp32")
    ):
        result = planes.new_empty(len(planes), *places.shape[1:])
        Kernels("fp32").call(
            "sample", slice(0, places.shape[1]), planes.contiguous(), places.contiguous(), result
        )
        return result
    height, width = planes.shape[1:]
    grid = torch.stack([(2 * places[0] + 1) / width - 1, (2 * places[1] + 1) / height - 1], dim=-1)
    return F.grid_sample(planes[None], grid[None], mode, "border", align_corners=False)[0]
