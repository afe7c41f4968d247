"""The network as an ONNX graph for any height and width, and onnxruntime as a peer to time it in.

The graph is built, not traced: the model's padding and tiling branch on the size, which a trace would fix.
"""
