"""The whole network (section 4.1 and Algorithm 1)."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssrt.errors import SSRTError
from ssrt.model.channel import ChannelAttention
from ssrt.model.config import Config
from ssrt.model.layers import GatedFeedForward, gain, pixels, planes
from ssrt.model.merge import CrossMerge
from ssrt.model.neighbourhood import NeighbourhoodAttention


def pad_to_windows(pictures: Tensor, window: int) -> Tensor:
    """Extend (batch, 3, height, width) right and down to whole windows: mirrored, if it is large enough."""
    height, width = pictures.shape[-2:]
    down, right = -height % window, -width % window
    return F.pad(pictures, (0, right, 0, down), "reflect" if down < height and right < width else "replicate")


def bicubic(pictures: Tensor, scale: int) -> Tensor:
    """PyTorch's bicubic enlargement of (batch, 3, height, width), to which the network adds detail."""
    return F.interpolate(pictures, scale_factor=scale, mode="bicubic", align_corners=False)


class TransformerBlock(nn.Module):
    """NATB (Eq. 10) or TATB (Eq. 15), according to its attention. `beta` and `gamma` are the skip-init."""

    def __init__(self, attention: NeighbourhoodAttention | ChannelAttention, config: Config) -> None:
        super().__init__()
        self.attention_norm = nn.LayerNorm(config.channels)
        self.attention = attention
        self.beta = gain(config.channels, config.initial_gain)
        self.feed_forward_norm = nn.LayerNorm(config.channels)
        self.feed_forward = GatedFeedForward(config.channels, config.hidden)
        self.gamma = gain(config.channels, config.initial_gain)

    def forward(self, features: Tensor) -> Tensor:
        """(batch, height, width, channels) -> the same shape."""
        features = features + self.beta * self.attention(self.attention_norm(features))
        return features + self.gamma * self.feed_forward(self.feed_forward_norm(features))


class Stage(nn.Module):
    """MKTB (Eq. 9) on each view, then the cross-merge if the stage has one."""

    def __init__(self, config: Config, *, merges: bool) -> None:
        super().__init__()
        self.blocks = nn.Sequential(
            TransformerBlock(NeighbourhoodAttention(config.channels, config.neighbourhood), config),
            TransformerBlock(ChannelAttention(config.channels, config.channel_heads, config.window), config),
        )
        self.merge = CrossMerge(config.channels, config.initial_gain) if merges else None

    def forward(self, features: Tensor, search: int = 0) -> Tensor:
        """(left views + right views, height, width, channels) -> the same shape."""
        features = self.blocks(features)
        return features if self.merge is None else self.merge(features, search)


def build_upsampler(config: Config) -> nn.Sequential:
    """(batch, channels, height, width) -> (batch, 3, scale x height, scale x width), with no activation."""
    channels, scale = config.channels, config.scale
    if config.upsampler == "direct":
        return nn.Sequential(nn.Conv2d(channels, 3 * scale**2, 3, padding=1), nn.PixelShuffle(scale))
    layers: list[nn.Module] = []
    for factor in (2, 2) if scale == 4 else (scale,):
        layers += [nn.Conv2d(channels, factor**2 * channels, 3, padding=1), nn.PixelShuffle(factor)]
    return nn.Sequential(*layers, nn.Conv2d(channels, 3, 3, padding=1))


class SSRT(nn.Module):
    """The stereo super-resolution transformer of Yang, Zhang, Chandler and Farias (2024)."""

    def __init__(self, config: Config | None = None) -> None:
        super().__init__()
        self.config = config = config or Config()
        self.stem = nn.Conv2d(3, config.channels, 3, padding=1)
        self.stages = nn.ModuleList(Stage(config, merges=i < config.stages - 1) for i in range(config.stages))
        self.upsampler = build_upsampler(config)

    def forward(self, left: Tensor, right: Tensor, search: int = 0) -> tuple[Tensor, Tensor]:
        """Two views (batch, 3, height, width), RGB in 0 to 1 -> the two enlarged, unclamped.

        `search` is the paper's increment n: matches may lie up to 2n input rows above or below.
        """
        if left.shape != right.shape or left.ndim != 4:
            shapes = f"{tuple(left.shape)} and {tuple(right.shape)}"
            raise SSRTError(f"the views must have one shape, (batch, 3, height, width), not {shapes}")
        views = torch.cat([left, right])
        features = pixels(self.stem(pad_to_windows(views, self.config.window)))
        # The stream that the blocks add to keeps the input's precision under autocast.
        features = features.to(views.dtype).contiguous()
        for stage in self.stages:
            features = stage(features, search)
        base = bicubic(views, self.config.scale)
        detail = self.upsampler(planes(features))[..., : base.shape[-2], : base.shape[-1]]
        left, right = (base + detail).chunk(2)
        return left, right
