"""The network's arithmetic rearranged for a fast training step, in PyTorch operators or an engine's kernels.

The functions read the model's own modules, so gradients reach its parameters. Features are (views, height,
width, channels) in float32, and `precision` is that of the products.
"""

from ssrt.training.kernels.network import Trainable

__all__ = ["Trainable"]
