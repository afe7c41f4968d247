"""Two steps around the network that PyTorch does slowly on a CPU, and so have native kernels."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.engines.bands import band_height, bands
from ssrt.engines.native.library import Kernels, why_unavailable


def _has_kernels(*tensors: Tensor) -> bool:
    return all(each.dtype == torch.float32 for each in tensors) and not why_unavailable(
        tensors[0].device, "fp32"
    )


def sample(planes: Tensor, places: Tensor, mode: str = "bicubic") -> Tensor:
    """Interpolate (planes, height, width) at (x and y, rows, columns) in pixels, repeating the edges."""
    if mode == "bicubic" and _has_kernels(planes, places):
        result = planes.new_empty(len(planes), *places.shape[1:])
        Kernels("fp32").call(
            "sample", slice(0, places.shape[1]), planes.contiguous(), places.contiguous(), result
        )
        return result
    height, width = planes.shape[1:]
    grid = torch.stack([(2 * places[0] + 1) / width - 1, (2 * places[1] + 1) / height - 1], dim=-1)
    return F.grid_sample(planes[None], grid[None], mode, "border", align_corners=False)[0]


def quantise(values: Tensor, samples: Tensor) -> None:
    """Clamp (planes, height, width) to 0 to 1 into `samples`. Integers span that range."""
    height = values.shape[1]
    if values.is_cuda and not samples.is_cuda:  # Only the finished samples come down, in one piece.
        quantise(values, finished := torch.empty_like(samples, device=values.device))
        samples.copy_(finished)
    elif not samples.is_floating_point() and values.is_contiguous() and _has_kernels(values):
        Kernels("fp32").call("quantise", slice(0, height), values, samples)
    else:
        for band in bands(0, height, band_height(values.device, 2 * values[:, 0].nbytes)):
            part = values[:, band].clamp(0, 1)
            if not samples.is_floating_point():
                part = (
                    part.mul_(torch.iinfo(samples.dtype).max).round_().int()
                )  # Only this cast is vectorised.
            samples[:, band] = part.to(samples.device)
