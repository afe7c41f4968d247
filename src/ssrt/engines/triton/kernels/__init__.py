"""Each module has the forward and the backward kernel of one operator, and registers it with PyTorch.

Tensors are (views, height, width, channels), in float32 or bf16. Sums are always in float32.
"""
