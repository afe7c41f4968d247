"""How much arithmetic a network needs."""

import torch
from torch import nn
from torch.utils.flop_counter import FlopCounterMode

from ssrt.model.channel import ChannelAttention, SingleGridAttention
from ssrt.model.config import Config
from ssrt.model.merge import CrossMerge, PixelMerge
from ssrt.model.neighbourhood import NeighbourhoodAttention
from ssrt.model.variants import ATTENTIONS, FEED_FORWARDS, MERGES


def count_operations(config: Config, height: int, width: int) -> float:
    """Count the floating-point operations in the convolutions and products for one pair, at n = 0.

    A multiply-add counts as two, and the paper's upsampler as the 5x5 convolution that it folds into.
    """
    height, width = config.feature_size(height, width)
    channels = config.channels
    matched = config.channels // 4

    # From here on, everything is multiply-adds for one pixel of one view. These layers are counted by hand,
    # since their code does more or less than the arithmetic needs.
    between_weights: dict[type, float] = {
        NeighbourhoodAttention: 2 * config.neighbourhood**2 * channels,
        ChannelAttention: 2 * channels // config.channel_heads * channels,
        SingleGridAttention: 2 * channels // config.channel_heads * channels,
        # A cell is four pixels, and one matrix of cosines serves both views.
        CrossMerge: 9 * matched * (width / 2) / 4 / 2 + 9 * channels,
        PixelMerge: width * (matched + channels),
    }

    def cost(layer: nn.Module | None, *arguments: int) -> float:
        if layer is None:
            return 0
        if type(layer) in between_weights:
            products = (each for each in layer.modules() if isinstance(each, nn.Linear | nn.Conv2d))
            return between_weights[type(layer)] + sum(each.weight.numel() for each in products)
        with torch.no_grad(), FlopCounterMode(display=False) as counter:
            layer(torch.zeros(2, config.window, width, channels), *arguments)
        return counter.get_total_flops() / (2 * 2 * config.window * width)

    with torch.random.fork_rng(devices=[]):
        feed_forward = cost(FEED_FORWARDS[config.feed_forward_kind](config))
        stage = sum(cost(ATTENTIONS[name](config)) + feed_forward for name in config.blocks.split("+"))
        merge = cost(MERGES[config.cross_attention](config), 0)
    stem = 9 * 3 * config.unshuffle**2 * channels
    upsampler = (25 if config.upsampler == "paper" else 9) * channels * 3 * config.shuffle**2
    per_pixel = stem + config.stages * stage + len(config.merging_stages) * merge + upsampler
    return 2 * 2 * height * width * per_pixel
