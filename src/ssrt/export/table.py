"""The layers that are built by hand. Features are (2 views, channels, height, width)."""

from collections.abc import Callable
from functools import partial
from typing import NamedTuple

import torch
from torch import Tensor

from ssrt.engines.folding import ProjectionWeights, fold_input, fold_output, fold_projection
from ssrt.engines.parts import Branch, Part, Searching
from ssrt.engines.walk import Table
from ssrt.export.attention import Size, Tiles, window_attention
from ssrt.export.graph import Graph, Value
from ssrt.export.merge import borrow_patches, borrow_pixels
from ssrt.export.runtime import open_session
from ssrt.model.channel import ChannelAttention, SingleGridAttention
from ssrt.model.layers import GatedFeedForward, pixels, planes
from ssrt.model.merge import CrossMerge, PixelMerge
from ssrt.model.neighbourhood import NeighbourhoodAttention


class Context(NamedTuple):
    """What all layers of a graph share."""

    size: Size
    tiles: Callable[[int], Tiles]
    """Returns the tiles for a neighbourhood's side."""
    search: int


Builder = Callable[[Value, Context], Value]


def _project(features: Value, weights: ProjectionWeights) -> Value:
    mixed = features.then("Conv", weights.weight[..., None, None], weights.bias)
    return mixed.then("Conv", weights.kernel, weights.offset, pads=[1] * 4, group=len(weights.bias))


def _branch(core: Callable[[Branch, Value, Context], Value], branch: Branch, _: str) -> Builder:
    def build(features: Value, context: Context) -> Value:
        centred = features - features.then("ReduceMean", [1])
        normalised = centred / ((centred * centred).then("ReduceMean", [1]) + branch.norm.eps).then("Sqrt")
        weight, bias = fold_output(branch)
        result = core(branch, _project(normalised, fold_input(branch)), context)
        return features + result.then("Conv", weight[..., None, None], bias)

    return build


def _gate(branch: Branch, halves: Value, context: Context) -> Value:
    hidden = branch.layer.output.in_features
    gate, value = halves.cut(0, hidden, 1), halves.cut(hidden, None, 1)
    return gate * ((gate / 2**0.5).then("Erf") + 1.0) * 0.5 * value


def _neighbourhood(branch: Branch, qkv: Value, context: Context) -> Value:
    return context.tiles((branch.layer.position_bias.shape[-1] + 1) // 2).attend(branch.layer, qkv)


def _dual_window(branch: Branch, qkv: Value, context: Context) -> Value:
    layer = branch.layer
    half = 3 * len(branch.gain) // 2
    side = branch.layer.window
    fixed = window_attention(qkv.cut(0, half, 1), layer.fixed_temperature, context.size, side)
    shifted = window_attention(
        qkv.cut(half, None, 1), layer.shifted_temperature, context.size, side, side // 2
    )
    return fixed.then("Concat", shifted, axis=1)


def _single_grid(branch: Branch, qkv: Value, context: Context) -> Value:
    return window_attention(qkv, branch.layer.temperature, context.size, branch.layer.window)


def _merge(borrow: Callable[[Value, Value, Size, int, int], Value], part: Searching, _: str) -> Builder:
    def build(features: Value, context: Context) -> Value:
        layer = part.layer
        match, value = (_project(features, fold_projection(each)) for each in (layer.match, layer.value))
        borrowed = borrow(match, value.permuted(0, 2, 3, 1), context.size, context.search, len(layer.beta))
        return (
            features + borrowed.permuted(0, 3, 1, 2) * torch.stack([layer.beta, layer.gamma])[..., None, None]
        )

    return build


def size_of(features: Value) -> Size:
    """Read the height and the width in the graph."""
    return Size(*(features.then("Shape", start=axis, end=axis + 1) for axis in (2, 3)))


def run_alone(build: Builder, part: Part, features: Tensor, search: int) -> Tensor:
    """Run one layer in onnxruntime, as the part's `forward` would be run."""
    source = Value(graph := Graph(), "features")
    size = size_of(source)
    result = build(source, Context(size, partial(Tiles, size, 2), search))
    session = open_session(graph.to_bytes(["features"], {"result": result}, {}, (2, features.shape[-1])))
    return pixels(session(planes(features).contiguous())[0])


TABLE = Table(
    "ONNX",
    {
        GatedFeedForward: partial(_branch, _gate),
        NeighbourhoodAttention: partial(_branch, _neighbourhood),
        ChannelAttention: partial(_branch, _dual_window),
        SingleGridAttention: partial(_branch, _single_grid),
        CrossMerge: partial(_merge, borrow_patches),
        PixelMerge: partial(_merge, borrow_pixels),
    },
    run_alone,
)
