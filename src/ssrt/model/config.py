"""The dimensions of the network."""

import math
from dataclasses import dataclass
from typing import Literal

from ssrt.choices import SCALES
from ssrt.model.neighbourhood import HEAD_WIDTH
from ssrt.model.variants import ATTENTIONS, CHANNEL_ATTENTIONS, FEED_FORWARDS, MERGES
from ssrt.schema import check_types, require

OWN_LAYERS = " (or a class of yours, once `layers` or --layers gives its file)"


@dataclass(frozen=True, kw_only=True)
class Config:
    """The dimensions of an SSRT network. The defaults are the paper's."""

    scale: int = 4
    """How many times larger each side of the output is: 2, 3 or 4."""
    channels: int = 64
    """The width of the features (C), a multiple of 32."""
    stages: int = 12
    """The number of stages (N)."""
    neighbourhood: int = 9
    """The side of the square that a pixel attends to (k), odd."""
    channel_heads: int = 4
    """Heads of channel attention (h). With dual windows, half of them use the shifted grid."""
    window: int = 16
    """The side of a channel attention window (w), even."""
    feed_forward: float = 2.66
    """The feed-forward's hidden width, as a multiple of `channels`."""
    initial_gain: float = 0.0
    """The value that every `beta` and `gamma` starts training from."""
    upsampler: Literal["paper", "direct"] = "paper"
    """`direct` is one 3x3 convolution and one shuffle, which suits small networks."""
    blocks: str = "natb+tatb"
    """A stage's blocks (Table 5), joined by +. `natb` attends to neighbours, and `tatb` to channels."""
    channel_attention: str = "dual"
    """What a TATB attends over (Table 4): two window grids, one, the whole picture, or nothing."""
    merges: int | None = None
    """The number of cross-merges (Table 6). None puts one after each stage but the last."""
    cross_attention: str = "patch"
    """A merge takes the best patch, or a softmax-weighted sum of all the pixels searched (Table 8)."""
    feed_forward_kind: str = "gated"
    """Each block's second half: `gated`, or a class in the recipe's `layers`."""
    unshuffle: int = 1
    """With 2, each 2x2 pixels become the channels of one, so that the stages work at half resolution."""

    def __post_init__(self) -> None:
        check_types(self)
        for name, table in (
            ("channel_attention", CHANNEL_ATTENTIONS),
            ("cross_attention", MERGES),
            ("feed_forward_kind", FEED_FORWARDS),
        ):
            choices = " or ".join(map(repr, table)) + ("" if table is CHANNEL_ATTENTIONS else OWN_LAYERS)
            require(getattr(self, name) in table, name, getattr(self, name), choices)
        known = set(self.blocks.split("+")) <= ATTENTIONS.keys()
        require(known, "blocks", self.blocks, f"names of {', '.join(ATTENTIONS)}, joined by +{OWN_LAYERS}")
        channels = self.channels
        heads = self.channel_heads
        side = self.neighbourhood
        require(self.scale in SCALES, "scale", self.scale, "2, 3 or 4")
        require(channels > 0 and channels % HEAD_WIDTH == 0, "channels", channels, "a multiple of 32")
        require(self.stages > 0, "stages", self.stages, "at least 1")
        require(side > 0 and side % 2 == 1, "neighbourhood", side, "odd and positive")
        require(heads > 0 and channels % heads == 0, "channel_heads", heads, f"a divisor of {channels}")
        require(
            heads % 2 == 0 or self.channel_attention != "dual",
            "channel_heads",
            heads,
            "even for dual windows",
        )
        require(self.window >= 4 and self.window % 2 == 0, "window", self.window, "even and at least 4")
        wide_enough = 1 <= self.feed_forward * channels < math.inf
        require(wide_enough, "feed_forward", self.feed_forward, f"at least 1/{channels}")
        require(math.isfinite(self.initial_gain), "initial_gain", self.initial_gain, "finite")
        require(0 <= (self.merges or 0) < self.stages, "merges", self.merges, f"from 0 to {self.stages - 1}")
        require(self.unshuffle in (1, 2), "unshuffle", self.unshuffle, "1 or 2")
        fits = self.unshuffle == 1 or self.upsampler == "direct"
        require(fits, "unshuffle", self.unshuffle, "1 unless the upsampler is 'direct'")

    @property
    def shuffle(self) -> int:
        """How many times larger each side of the output is than that of the features."""
        return self.scale * self.unshuffle

    @property
    def window_pixels(self) -> int:
        """The side of a window in input pixels. Views are padded to a multiple of it."""
        return self.window * self.unshuffle

    def feature_size(self, height: int, width: int) -> tuple[int, int]:
        """Return the height and width of the features of a view of this size."""
        down, across = (math.ceil(side / self.window_pixels) for side in (height, width))
        return down * self.window, across * self.window

    @property
    def merging_stages(self) -> list[int]:
        """The indices of the stages that end in a merge, spaced as evenly as possible."""
        runs = self.stages if self.merges is None else self.merges + 1
        return [run * self.stages // runs - 1 for run in range(1, runs)]

    @property
    def hidden(self) -> int:
        """Return the feed-forward's hidden width in channels."""
        return int(self.feed_forward * self.channels)
