"""The `torch` engine: the network's arithmetic rearranged for speed, in PyTorch operators alone.

Each layer takes one view's features, (height, width, channels) in float32, and works through them in
bands of rows, so that its wide temporaries stay in the cache. No result depends on the bands.
"""

from ssrt.engines.torch.engine import TorchEngine

__all__ = ["TorchEngine"]
