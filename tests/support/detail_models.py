"""Stand-ins for single-view upscalers."""

import onnx
import torch
import torch.nn.functional as F
from onnx import TensorProto, helper

from ssrt.detail.filters import blur


class Inventor:
    """Bicubic interpolation, too bright, plus a texture that is new at every call. It counts its pixels."""

    def __init__(self, scale=4):
        self.scale = scale
        self.pixels = 0
        self._generator = torch.Generator().manual_seed(0)

    def __call__(self, tile):
        self.pixels += tile[0, 0].numel()
        enlarged = F.interpolate(tile, scale_factor=self.scale, mode="bicubic") + 0.05
        return enlarged + 0.15 * blur(torch.randn(enlarged[0, :1].shape, generator=self._generator), 0.8)


def write_onnx(
    path, scale=4, channels=3, side=None, gain=1.0, dtype=TensorProto.FLOAT, block=1, channels_last=False
):
    """Nearest-neighbour enlargement, times `gain`, of pictures whose sides are multiples of `block`."""
    constants = [
        helper.make_tensor(
            "scales", TensorProto.FLOAT, [4], [1, scale, scale, 1] if channels_last else [1, 1, scale, scale]
        ),
        helper.make_tensor("gain", dtype, [], [gain]),
    ]
    nodes = [
        helper.make_node("SpaceToDepth", ["input"], ["blocks"], blocksize=block),
        helper.make_node("DepthToSpace", ["blocks"], ["whole"], blocksize=block),
        helper.make_node("Resize", ["whole" if block > 1 else "input", "", "scales"], ["large"]),
        helper.make_node("Mul", ["large", "gain"], ["output"]),
    ]
    size = [side or "height", side or "width"]
    given = helper.make_tensor_value_info(
        "input", dtype, [1, *size, channels] if channels_last else [1, channels, *size]
    )
    result = helper.make_tensor_value_info("output", dtype, [None] * 4)
    graph = helper.make_graph(nodes[2 * (block == 1) :], "nearest", [given], [result], constants)
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), path)
    return path
