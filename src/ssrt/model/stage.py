"""A stage: two transformer blocks and a merge (section 4.2)."""

from torch import Tensor, nn

from ssrt.model.config import Config
from ssrt.model.layers import gain
from ssrt.model.variants import ATTENTIONS, FEED_FORWARDS, MERGES


class TransformerBlock(nn.Module):
    """NATB (Eq. 10) or TATB (Eq. 15), according to its attention. `beta` and `gamma` are the skip-init."""

    def __init__(self, attention: nn.Module | None, config: Config) -> None:
        super().__init__()
        self.attention = attention
        if attention is not None:
            self.attention_norm = nn.LayerNorm(config.channels)
            self.beta = gain(config.channels, config.initial_gain)
        self.feed_forward_norm = nn.LayerNorm(config.channels)
        self.feed_forward = FEED_FORWARDS[config.feed_forward_kind](config)
        self.gamma = gain(config.channels, config.initial_gain)

    def forward(self, features: Tensor) -> Tensor:
        """(batch, height, width, channels) -> the same shape."""
        return self.feed(self.attend(features))

    def attend(self, features: Tensor) -> Tensor:
        """Apply the block's first half."""
        if self.attention is None:
            return features
        return features + self.beta * self.attention(self.attention_norm(features))

    def feed(self, features: Tensor) -> Tensor:
        """Apply the block's second half."""
        return features + self.gamma * self.feed_forward(self.feed_forward_norm(features))


class Stage(nn.Module):
    """MKTB (Eq. 9) on each view, then the cross-merge if the stage has one."""

    def __init__(self, config: Config, *, merges: bool) -> None:
        super().__init__()
        attentions = (ATTENTIONS[name](config) for name in config.blocks.split("+"))
        self.blocks = nn.Sequential(*(TransformerBlock(attention, config) for attention in attentions))
        self.merge = MERGES[config.cross_attention](config) if merges else None

    def forward(self, features: Tensor, search: int = 0) -> Tensor:
        """(left views + right views, height, width, channels) -> the same shape."""
        features = self.blocks(features)
        return features if self.merge is None else self.merge(features, search)
