"""The paper's upsampler as one convolution, through which gradients still reach its own weights."""

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssrt.engines.folding import fold_upsampler


def upsample(upsampler: nn.Sequential, features: Tensor, scale: int) -> Tensor:
    """upsampler(features), for (views, channels, height, width)."""
    with torch.autocast(features.device.type, enabled=False):
        weight, bias = fold_upsampler(upsampler, scale)
    inner = F.pixel_shuffle(F.conv2d(features, weight, bias, padding="same"), scale)
    # The chain's inner zero padding changes the outermost pixels, which depend on three lines of features.
    top, bottom = upsampler(torch.cat([features[:, :, :3], features[:, :, -3:]])).chunk(2)
    left, right = upsampler(torch.cat([features[..., :3], features[..., -3:]])).chunk(2)
    inner[:, :, :scale], inner[:, :, -scale:] = top[:, :, :scale], bottom[:, :, -scale:]
    inner[..., :scale], inner[..., -scale:] = left[..., :scale], right[..., -scale:]
    return inner
