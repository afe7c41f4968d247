"""How much arithmetic a network needs."""

from ssrt.model.config import Config


def count_operations(config: Config, height: int, width: int) -> float:
    """Floating-point operations in the convolutions and products for one pair, at n = 0.

    A multiply-add counts as two, and the paper's upsampler as the 5x5 convolution that it folds into.
    """
    height, width = (side + -side % config.window for side in (height, width))
    channels = config.channels

    # From here on, multiply-adds for one pixel of one view.
    def projection(outputs: int) -> int:
        return (channels + 9) * outputs

    def attention(keys: int) -> int:
        return projection(3 * channels) + 2 * keys * channels + channels * channels

    attentions = {
        "natb": attention(config.neighbourhood**2),
        "tatb": 0 if config.channel_attention == "none" else attention(channels // config.channel_heads),
    }
    feed_forward = projection(2 * config.hidden) + config.hidden * channels
    stage = sum(attentions[block] + feed_forward for block in config.blocks.split("+"))

    matched = channels // 4
    if config.cross_attention == "patch":
        # A cell is four pixels, and one matrix of cosines serves both views.
        borrowing = 9 * matched * (width / 2) / 4 / 2 + 9 * channels
    else:
        borrowing = width * (matched + channels)
    merge = projection(matched) + projection(channels) + borrowing

    stem = 9 * 3 * channels
    upsampler = (25 if config.upsampler == "paper" else 9) * channels * 3 * config.scale**2
    per_pixel = stem + config.stages * stage + len(config.merging_stages) * merge + upsampler
    return 2 * 2 * height * width * per_pixel
