"""The whole network. Features are (2 views, channels, height, width)."""

import torch
from torch import Tensor, nn

from ssrt.engines.folding import fold_projection
from ssrt.engines.onnx.attention import Size, Tiles, window_attention
from ssrt.engines.onnx.graph import Graph, Value
from ssrt.engines.onnx.merge import borrow_patches, borrow_pixels
from ssrt.model import SSRT
from ssrt.model.channel import ChannelAttention
from ssrt.model.layers import Projection
from ssrt.model.merge import CrossMerge, PixelMerge
from ssrt.model.neighbourhood import NeighbourhoodAttention
from ssrt.model.stage import Stage, TransformerBlock

INPUTS, OUTPUTS = ["left", "right"], ["left_upscaled", "right_upscaled"]


@torch.no_grad()
def to_onnx(model: SSRT, search: int) -> bytes:
    """One file, with the weights in it, that computes model(left, right, search)."""
    graph, config = Graph(), model.config
    views = graph.node("Concat", *(Value(graph, name) for name in INPUTS), axis=0)
    given = Size(*(views.then("Shape", start=axis, end=axis + 1) for axis in (2, 3)))
    size = Size(*((length + (config.window - 1)) // config.window * config.window for length in given))
    features, tiles = _convolve(_padded(views, given, size), model.stem), Tiles(size, config)
    for stage in model.stages:
        assert isinstance(stage, Stage)
        for block in stage.blocks:
            assert isinstance(block, TransformerBlock)
            features = _feed(block, _attend(block, features, tiles))
        if stage.merge is not None:
            features = _merge(stage.merge, features, size, search)
    for layer in model.upsampler:
        if isinstance(layer, nn.Conv2d):
            features = _convolve(features, layer)
        else:
            features = features.then("DepthToSpace", blocksize=layer.upscale_factor, mode="CRD")
    detail = features.then("Slice", [0, 0], graph.node("Concat", *given, axis=0) * config.scale, [2, 3])
    result = views.then("Resize", None, [1.0, 1.0, config.scale, config.scale], mode="cubic") + detail
    outputs = {name: result.cut(view, view + 1, 0) for view, name in enumerate(OUTPUTS)}
    return graph.to_bytes(INPUTS, outputs, {"scale": str(config.scale), "search": str(search)})


def _padded(views: Value, given: Size, size: Size) -> Value:
    """The model's `pad_to_windows`."""
    mirrors = (size.height < given.height * 2) & (size.width < given.width * 2)
    for axis, length, whole in zip((2, 3), given, size, strict=True):
        places, last = whole.places(), length - 1
        views = views.take(places.then("Min", mirrors.then("Where", last * 2 - places, last)), axis)
    return views


def _convolve(features: Value, layer: nn.Conv2d) -> Value:
    return features.then("Conv", layer.weight, layer.bias, pads=[1] * 4)


def _project(features: Value, projection: Projection, norm: nn.LayerNorm | None = None) -> Value:
    if norm is not None:
        centred = features - features.then("ReduceMean", [1])
        features = centred / ((centred * centred).then("ReduceMean", [1]) + norm.eps).then("Sqrt")
    weight, bias, kernel, offset = fold_projection(projection, norm)
    mixed = features.then("Conv", weight[..., None, None], bias)
    return mixed.then("Conv", kernel, offset, pads=[1] * 4, group=len(bias))


def _output(features: Value, output: nn.Linear, gain: Tensor) -> Value:
    return features.then("Conv", (output.weight * gain[:, None])[..., None, None], output.bias * gain)


def _attend(block: TransformerBlock, features: Value, tiles: Tiles) -> Value:
    if (layer := block.attention) is None:
        return features
    qkv = _project(features, layer.project, block.attention_norm)
    if isinstance(layer, NeighbourhoodAttention):
        attended = tiles.attend(layer, qkv)
    elif isinstance(layer, ChannelAttention):
        half, side = 3 * len(block.beta) // 2, layer.window
        fixed = window_attention(qkv.cut(0, half, 1), layer.fixed_temperature, tiles.size, side)
        shifted = window_attention(
            qkv.cut(half, None, 1), layer.shifted_temperature, tiles.size, side, side // 2
        )
        attended = fixed.then("Concat", shifted, axis=1)
    else:
        attended = window_attention(qkv, layer.temperature, tiles.size, layer.window)
    return features + _output(attended, layer.output, block.beta)


def _feed(block: TransformerBlock, features: Value) -> Value:
    layer, hidden = block.feed_forward, block.feed_forward.output.in_features
    halves = _project(features, layer.project, block.feed_forward_norm)
    gate, value = halves.cut(0, hidden, 1), halves.cut(hidden, None, 1)
    return features + _output(
        gate * ((gate / 2**0.5).then("Erf") + 1.0) * 0.5 * value, layer.output, block.gamma
    )


def _merge(layer: CrossMerge, features: Value, size: Size, search: int) -> Value:
    match, value, borrow = _project(features, layer.match), _project(features, layer.value), borrow_pixels
    if not isinstance(layer, PixelMerge):
        match, borrow = match.then("AveragePool", kernel_shape=[2, 2], strides=[2, 2]), borrow_patches
    borrowed = borrow(match.permuted(0, 2, 3, 1), value.permuted(0, 2, 3, 1), size, search, len(layer.beta))
    return features + borrowed.permuted(0, 3, 1, 2) * torch.stack([layer.beta, layer.gamma])[..., None, None]
