"""More channels for a trained network, with the same results (after Net2Net, Chen et al., 2016)."""

from dataclasses import replace

import torch
from torch import Tensor

from ssrt.errors import SSRTError
from ssrt.model import SSRT
from ssrt.model.channel import ChannelAttention, SingleGridAttention
from ssrt.model.layers import GatedFeedForward
from ssrt.model.neighbourhood import NeighbourhoodAttention

_PROJECTED_PARTS: dict[type, int] = {
    GatedFeedForward: 2,
    NeighbourhoodAttention: 3,
    SingleGridAttention: 3,
    ChannelAttention: 6,
}
"""How many parts a layer cuts its projection into: gate and value, or q, k and v for each window grid."""

ASYMMETRY = 0.4
"""How unevenly the copies of a channel are read, as a fraction of the weights' spread."""


@torch.no_grad()
def widen(source: SSRT, channels: int) -> SSRT:
    """Return the same function with a multiple of the channels, by repeating each channel and head."""
    config = source.config
    copies = channels // config.channels
    wide = replace(config, channels=channels, channel_heads=copies * config.channel_heads)
    if wide.hidden != copies * config.hidden:
        wide = replace(wide, feed_forward=(copies * config.hidden + 0.5) / channels)
    model = SSRT(wide)
    layers = dict(source.named_modules())
    for (name, old), new in zip(source.named_parameters(), model.parameters(), strict=True):
        output_parts = _PROJECTED_PARTS.get(type(layers.get(name.partition(".project.")[0])), 1)
        input_parts = 2 if isinstance(layers.get(name.partition(".output.")[0]), ChannelAttention) else 1
        weight: Tensor = old
        if len(new) > len(old):
            weight = _repeat(weight, 0, output_parts, copies).flatten(0, 2)
        if new.ndim > 1 and new.shape[1] > old.shape[1]:
            repeated = _repeat(weight, 1, input_parts, copies)
            # Noise that sums to zero over the copies changes no result, but gives each its own gradient.
            noise = ASYMMETRY * old.std() * torch.randn_like(repeated)
            weight = (repeated / copies + noise - noise.mean(dim=2, keepdim=True)).flatten(1, 3)
        new.copy_(weight)
    views = torch.rand(2, 1, 3, 16, 16)
    # The median ignores the few places where rounding tips a tie between two matches.
    if (model(*views)[0] - source(*views)[0]).abs().median() > 1e-5:
        raise SSRTError(
            "more channels would change this network's results, since it has other kinds of layer"
        )
    return model


def _repeat(weight: Tensor, axis: int, parts: int, copies: int) -> Tensor:
    """Turn an axis into (parts, copies, channels of a part)."""
    return torch.stack([weight.unflatten(axis, (parts, -1))] * copies, dim=axis + 1)
