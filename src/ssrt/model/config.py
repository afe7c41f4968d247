"""The dimensions of the network."""

import math
from dataclasses import dataclass
from typing import Literal

from ssrt.schema import check_types, require

HEAD_WIDTH = 32
"""Channels in one head of neighbourhood attention (the paper's d)."""

SCALES = (2, 3, 4)


@dataclass(frozen=True, kw_only=True)
class Config:
    """The dimensions of an SSRT network. The defaults are the paper's."""

    scale: int = 4
    """How many times larger each side of the output is: 2, 3 or 4."""
    channels: int = 64
    """The width of the features (C), a multiple of 32."""
    stages: int = 12
    """The number of stages (N). A cross-merge follows each but the last."""
    neighbourhood: int = 9
    """The side of the square that a pixel attends to (k), odd."""
    channel_heads: int = 4
    """Heads of channel attention (h). Half of them use the shifted windows."""
    window: int = 16
    """The side of a channel attention window (w), even."""
    feed_forward: float = 2.66
    """The feed-forward's hidden width, as a multiple of `channels`."""
    initial_gain: float = 0.0
    """The value that every `beta` and `gamma` starts training from."""
    upsampler: Literal["paper", "direct"] = "paper"
    """`direct` is one 3x3 convolution and one shuffle, which suits small networks."""

    def __post_init__(self) -> None:
        check_types(self)
        channels, heads, side = self.channels, self.channel_heads, self.neighbourhood
        require(self.scale in SCALES, "scale", self.scale, "2, 3 or 4")
        require(channels > 0 and channels % HEAD_WIDTH == 0, "channels", channels, "a multiple of 32")
        require(self.stages > 0, "stages", self.stages, "at least 1")
        require(side > 0 and side % 2 == 1, "neighbourhood", side, "odd and positive")
        heads_fit = heads > 0 and heads % 2 == 0 and channels % heads == 0
        require(heads_fit, "channel_heads", heads, f"an even divisor of {channels}")
        require(self.window >= 4 and self.window % 2 == 0, "window", self.window, "even and at least 4")
        wide_enough = 1 <= self.feed_forward * channels < math.inf
        require(wide_enough, "feed_forward", self.feed_forward, f"at least 1/{channels}")
        require(math.isfinite(self.initial_gain), "initial_gain", self.initial_gain, "finite")

    @property
    def hidden(self) -> int:
        """The feed-forward's hidden width in channels."""
        return int(self.feed_forward * self.channels)
