"""The pieces that a stage is taken apart into. A piece's own `forward` is what an engine must match."""

from typing import Any

from torch import Tensor, nn

from ssrt.model.stage import TransformerBlock


class Part(nn.Module):
    """A piece of a stage, which maps (left views + right views, height, width, channels) to the same shape.

    The exact type of `layer` picks the piece's implementation from an engine's table.
    """

    def __init__(self, layer: nn.Module) -> None:
        super().__init__()
        self.layer: Any = layer

    @property
    def name(self) -> str:
        return type(self.layer).__name__

    def shaped(self, features: Tensor) -> Tensor:
        """Arrange features as this part takes them."""
        return features

    def forward(self, features: Tensor, search: int = 0) -> Tensor:
        return self.layer(features)


class Branch(Part):
    """A residual branch: an attention or a feed-forward, with its norm and its gain."""

    def __init__(self, norm: nn.LayerNorm, layer: nn.Module, gain: nn.Parameter) -> None:
        super().__init__(layer)
        self.norm = norm
        self.gain = gain

    def forward(self, features: Tensor, search: int = 0) -> Tensor:
        return features + self.gain * self.layer(self.norm(features))


class Searching(Part):
    """A part that takes the search increment: a merge, or a whole stage that cannot be taken apart."""

    def forward(self, features: Tensor, search: int = 0) -> Tensor:
        return self.layer(features, search)


def branches_of(block: TransformerBlock) -> list[Part]:
    """Take apart a block that does what the paper's does."""
    feed_forward = Branch(block.feed_forward_norm, block.feed_forward, block.gamma)
    if block.attention is None:
        return [feed_forward]
    return [Branch(block.attention_norm, block.attention, block.beta), feed_forward]
