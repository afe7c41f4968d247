"""The `torch` engine: the network's arithmetic rearranged for speed, in PyTorch operators alone.

Bands of rows are thin enough for a layer's wide temporaries to stay in the cache.
"""
