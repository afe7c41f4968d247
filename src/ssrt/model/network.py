"""The whole network (section 4.1 and Algorithm 1)."""

from numbers import Integral

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssrt.errors import SSRTError
from ssrt.model.config import Config
from ssrt.model.layers import pixels, planes
from ssrt.model.stage import Stage
from ssrt.schema import require


def pad_to_windows(pictures: Tensor, window: int) -> Tensor:
    """Extend (batch, 3, height, width) right and down to whole windows: mirrored, if it is large enough."""
    height, width = pictures.shape[-2:]
    down = -height % window
    right = -width % window
    if down == right == 0:
        return pictures
    return F.pad(pictures, (0, right, 0, down), "reflect" if down < height and right < width else "replicate")


def bicubic(pictures: Tensor, scale: int) -> Tensor:
    """PyTorch's bicubic enlargement of (batch, 3, height, width), to which the network adds detail."""
    return F.interpolate(pictures, scale_factor=scale, mode="bicubic", align_corners=False)


def build_upsampler(config: Config) -> nn.Sequential:
    """(batch, channels, height, width) -> (batch, 3, scale x height, scale x width), with no activation."""
    channels = config.channels
    scale = config.shuffle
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
        self.stem = nn.Conv2d(3 * config.unshuffle**2, config.channels, 3, padding=1)
        merging = config.merging_stages
        self.stages = nn.ModuleList(Stage(config, merges=index in merging) for index in range(config.stages))
        self.upsampler = build_upsampler(config)

    def forward(self, left: Tensor, right: Tensor, search: int = 0) -> tuple[Tensor, Tensor]:
        """Two views (batch, 3, height, width), RGB in 0 to 1 -> the two enlarged, unclamped.

        `search` is the paper's increment n: matches may lie up to 2n rows of features above or below.
        """
        if left.shape != right.shape or left.ndim != 4:
            shapes = f"{tuple(left.shape)} and {tuple(right.shape)}"
            raise SSRTError(f"the views must have one shape, (batch, 3, height, width), not {shapes}")
        require(isinstance(search, Integral) and search >= 0, "search", search, "a whole number from 0")
        views = torch.cat([left, right])
        features = self.embed(views)
        for stage in self.stages:
            features = stage(features, search)
        left, right = self.add_detail(views, self.upsampler(planes(features))).chunk(2)
        return left, right

    def embed(self, views: Tensor) -> Tensor:
        """(views, 3, height, width) -> (views, height, width, channels), padded to whole windows."""
        padded = pad_to_windows(views, self.config.window_pixels)
        if self.config.unshuffle > 1:
            padded = F.pixel_unshuffle(padded, self.config.unshuffle)
        features = pixels(self.stem(padded))
        # The stream that the blocks add to keeps the input's precision under autocast.
        return features.to(views.dtype).contiguous()

    def add_detail(self, views: Tensor, detail: Tensor) -> Tensor:
        """Return the bicubic enlargement of `views`, plus the upsampler's `detail` without its padding."""
        base = bicubic(views, self.config.scale)
        return base + detail[..., : base.shape[-2], : base.shape[-1]]
