"""Dual-window transposed attention (DMTA, section 4.2.2): channels attend to channels."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssrt.model.layers import Projection


def window_attention(qkv: Tensor, temperature: Tensor, window: tuple[int, int]) -> Tensor:
    """softmax(q kᵀ * temperature) v in each window, with each channel of q and k normalised over the window.

    `qkv` is (batch, height, width, 3 x heads x channels) and `temperature` (heads,). The result is
    (batch, height, width, heads x channels).
    """
    batch, height, width, _ = qkv.shape
    rows, columns = window
    grid = qkv.reshape(batch, height // rows, rows, width // columns, columns, 3, len(temperature), -1)
    # Each is (batch, window rows, window columns, heads, channels, pixels of the window).
    q, k, v = grid.permute(5, 0, 1, 3, 6, 7, 2, 4).flatten(-2)
    logits = F.normalize(q, dim=-1) @ F.normalize(k, dim=-1).mT * temperature[:, None, None]
    attended = (logits.softmax(-1) @ v).unflatten(-1, window)
    return attended.permute(0, 1, 5, 2, 6, 3, 4).reshape(batch, height, width, -1)


class ChannelAttention(nn.Module):
    """DMTA (Eq. 16 and 17): half the heads use a fixed grid of windows, half a shifted one.

    The authors' network differs from the text: it normalises q and k, and multiplies by the temperature.
    Shifted windows wrap around the picture, with no mask.
    """

    def __init__(self, channels: int, heads: int, window: int) -> None:
        super().__init__()
        self.window = window
        self.project = Projection(channels, 3 * channels)
        self.fixed_temperature = nn.Parameter(torch.ones(heads // 2))
        self.shifted_temperature = nn.Parameter(torch.ones(heads // 2))
        self.output = nn.Linear(channels, channels)

    def forward(self, features: Tensor) -> Tensor:
        """(batch, height, width, channels) -> the same shape. Both sides are multiples of the window."""
        shift = self.window // 2
        window = (self.window, self.window)
        fixed, shifted = self.project(features).chunk(2, dim=-1)
        fixed = window_attention(fixed, self.fixed_temperature, window)
        shifted = shifted.roll((-shift, -shift), (1, 2))
        shifted = window_attention(shifted, self.shifted_temperature, window)
        return self.output(torch.cat([fixed, shifted.roll((shift, shift), (1, 2))], dim=-1))


class SingleGridAttention(nn.Module):
    """What Table 4 compares DMTA with: one fixed grid of windows or, with no `window`, global attention."""

    def __init__(self, channels: int, heads: int, window: int | None) -> None:
        super().__init__()
        self.window = window
        self.project = Projection(channels, 3 * channels)
        self.temperature = nn.Parameter(torch.ones(heads))
        self.output = nn.Linear(channels, channels)

    def forward(self, features: Tensor) -> Tensor:
        """(batch, height, width, channels) -> the same shape. Both sides are multiples of the window."""
        window = (self.window or features.shape[1], self.window or features.shape[2])
        return self.output(window_attention(self.project(features), self.temperature, window))
