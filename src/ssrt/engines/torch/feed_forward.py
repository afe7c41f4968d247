"""The gated feed-forward, with its norm and its residual."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.engines.bands import band_height, bands
from ssrt.engines.torch.convolution import FoldedProjection, fold_output
from ssrt.model.stage import TransformerBlock

VECTOR = 16
"""The hidden width is padded with zeros to whole AVX-512 vectors (the paper's 170 becomes 176)."""


class FeedForward:
    """target = source + gamma * ffn(norm(source)). Gate and value are projected apart, so each is dense."""

    def __init__(self, block: TransformerBlock, dtype: torch.dtype) -> None:
        layer, norm = block.feed_forward, block.feed_forward_norm
        hidden = layer.output.in_features
        padding = -hidden % VECTOR
        self.gate, self.value = (
            FoldedProjection(layer.project, dtype, norm=norm, keep=half, padding=padding)
            for half in (slice(hidden), slice(hidden, None))
        )
        self.output = fold_output(layer.output, block.gamma, dtype, padding)

    def __call__(self, source: Tensor, target: Tensor) -> None:
        height, width, _ = source.shape
        for band in bands(0, height, band_height(source.device, width * self.gate.bytes_per_pixel)):
            rows, inner = self.gate.read(source, band)
            gated = F.gelu(self.gate.apply(rows)[inner]).mul_(self.value.apply(rows)[inner])
            torch.add(source[band], self.output(gated), out=target[band])
