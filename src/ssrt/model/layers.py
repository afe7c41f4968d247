"""The small layers that the blocks share."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn


def planes(features: Tensor) -> Tensor:
    """(batch, height, width, channels) -> (batch, channels, height, width); memory stays channels-last."""
    return features.permute(0, 3, 1, 2)


def pixels(features: Tensor) -> Tensor:
    """Undo `planes`."""
    return features.permute(0, 2, 3, 1)


def gain(channels: int, value: float) -> nn.Parameter:
    """Return a learnt factor for each channel of a residual branch."""
    return nn.Parameter(torch.full((channels,), float(value)))


class Projection(nn.Module):
    """A 1x1 convolution, then a 3x3 depthwise one."""

    def __init__(self, channels: int, outputs: int) -> None:
        super().__init__()
        self.pointwise = nn.Linear(channels, outputs)
        self.depthwise = nn.Conv2d(outputs, outputs, 3, padding=1, groups=outputs)

    def forward(self, features: Tensor) -> Tensor:
        """(batch, height, width, channels) -> (batch, height, width, outputs)."""
        return pixels(self.depthwise(planes(self.pointwise(features))))


class GatedFeedForward(nn.Module):
    """GDFN (Eq. 13 and 14): one half of a projection gates the other."""

    def __init__(self, channels: int, hidden: int) -> None:
        super().__init__()
        self.project = Projection(channels, 2 * hidden)
        self.output = nn.Linear(hidden, channels)

    def forward(self, features: Tensor) -> Tensor:
        """(batch, height, width, channels) -> the same shape."""
        gate, value = self.project(features).chunk(2, dim=-1)
        # PyTorch's GELU is several times slower on a strided half than the copy that avoids it.
        return self.output(F.gelu(gate.contiguous()) * value)
