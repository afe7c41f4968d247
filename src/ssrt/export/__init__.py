"""The network as an ONNX graph for any height and width, and onnxruntime to check and time it in.

The paper's layers are built by hand, since their padding and tiling branch on the size, which
`torch.onnx.export` would fix. Any other layer is traced by that.
"""
