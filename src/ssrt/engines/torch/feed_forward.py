"""The gated feed-forward, with its norm and its residual."""

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.engines.bands import band_height, bands
from ssrt.engines.folding import fold_input, fold_output
from ssrt.engines.hardware import DTYPES
from ssrt.engines.parts import Branch
from ssrt.engines.torch.convolution import Convolution, FoldedProjection

VECTOR = 16
"""The hidden width is padded with zeros to whole AVX-512 vectors (the paper's 170 becomes 176)."""


class FeedForward:
    """target = source + gamma * ffn(norm(source)). Gate and value are projected apart, so each is dense."""

    def __init__(self, branch: Branch, precision: str) -> None:
        hidden = branch.layer.output.in_features
        weights = fold_input(branch)
        dtype = DTYPES[precision]
        padding = -hidden % VECTOR
        self.gate, self.value = (
            FoldedProjection(weights, dtype, normalises=True, keep=half, padding=padding)
            for half in (slice(hidden), slice(hidden, None))
        )
        self.output = Convolution(*fold_output(branch, padding), dtype)

    def __call__(self, source: Tensor, target: Tensor) -> None:
        height, width, _ = source.shape
        for band in bands(0, height, band_height(source.device, width * self.gate.bytes_per_pixel)):
            rows, inner = self.gate.read(source, band)
            gated = F.gelu(self.gate.apply(rows)[inner]).mul_(self.value.apply(rows)[inner])
            torch.add(source[band], self.output(gated), out=target[band])
