"""The layers that a configuration can name. A new one needs a line here: docs/changing-the-network.md."""

from collections.abc import Callable
from typing import TYPE_CHECKING

from torch import nn

from ssrt.model.channel import ChannelAttention, SingleGridAttention
from ssrt.model.layers import GatedFeedForward
from ssrt.model.merge import CrossMerge, PixelMerge
from ssrt.model.neighbourhood import NeighbourhoodAttention

if TYPE_CHECKING:
    from ssrt.model.config import Config

FEED_FORWARDS: dict[str, Callable[["Config"], nn.Module]] = {
    "gated": lambda config: GatedFeedForward(config.channels, config.hidden),
}
"""The choices for `feed_forward_kind`. Each maps (batch, height, width, channels) to the same shape."""

ATTENTIONS: dict[str, Callable[["Config"], nn.Module | None]] = {
    "natb": lambda config: NeighbourhoodAttention(config.channels, config.neighbourhood),
    "tatb": lambda config: CHANNEL_ATTENTIONS[config.channel_attention](config),
}
"""The choices for each of a stage's `blocks`. Each maps features as a feed-forward does."""

CHANNEL_ATTENTIONS: dict[str, Callable[["Config"], nn.Module | None]] = {
    "dual": lambda config: ChannelAttention(config.channels, config.channel_heads, config.window),
    "fixed": lambda config: SingleGridAttention(config.channels, config.channel_heads, config.window),
    "global": lambda config: SingleGridAttention(config.channels, config.channel_heads, None),
    "none": lambda config: None,
}
"""The choices for `channel_attention`, which a `tatb` block uses."""

MERGES: dict[str, Callable[["Config"], nn.Module]] = {
    "patch": lambda config: CrossMerge(config.channels, config.initial_gain),
    "pixel": lambda config: PixelMerge(config.channels, config.initial_gain),
}
"""The choices for `cross_attention`. Each maps both views' features and the search increment to features."""
