"""The whole network. Features are (2 views, channels, height, width)."""

from functools import cache, partial

import torch
from torch import nn

from ssrt.engines.choice import has_usual_ends
from ssrt.engines.probes import agree, probe_of, probing
from ssrt.engines.torch.table import TABLE as TORCH_TABLE
from ssrt.engines.walk import CPU, Walk
from ssrt.errors import SSRTError
from ssrt.export.attention import Size, Tiles
from ssrt.export.graph import Graph, Value
from ssrt.export.runtime import open_session
from ssrt.export.table import TABLE, Builder, Context, size_of
from ssrt.export.tracing import trace
from ssrt.extras import need
from ssrt.model import SSRT

INPUTS = ["left", "right"]
OUTPUTS = ["left_upscaled", "right_upscaled"]


@torch.no_grad()
def to_onnx(model: SSRT, search: int) -> bytes:
    """Make one file, with the weights in it, that computes model(left, right, search)."""
    need("onnx", "onnx")
    if not _ends_match(model):
        raise SSRTError(
            "the network's own forward, stem or upsampler is edited, and only stages can be traced"
        )
    walk = Walk(model.config, TABLE, CPU, "fp32")
    parts = [each for stage in model.stages for each in walk.stage(stage)]
    walk.report()
    return _build(model, [build or trace(part, model.config, search) for part, build in parts], search)


def _ends_match(model: SSRT) -> bool:
    if not has_usual_ends(model, Walk(model.config, TORCH_TABLE, CPU, "fp32")):
        return False
    with probing(gradients=False):
        probe = probe_of(model, model.stages)
        views = torch.rand(2, 1, 3, 13, 11)
        probe.stages = nn.ModuleList()
        return agree(open_session(_build(probe, [], 0))(*views), [*probe(*views)], "fp32")


def _build(model: SSRT, builders: list[Builder], search: int) -> bytes:
    graph = Graph()
    config = model.config
    views = graph.node("Concat", *(Value(graph, name) for name in INPUTS), axis=0)
    given = size_of(views)
    windows = [(length + (config.window_pixels - 1)) // config.window_pixels for length in given]
    size = Size(*(count * config.window for count in windows))
    padded = _padded(views, given, Size(*(count * config.window_pixels for count in windows)))
    if config.unshuffle > 1:
        # ONNX puts the colour last among a block's channels, where PyTorch puts it first.
        places = config.unshuffle**2
        order = [3 * place + colour for colour in range(3) for place in range(places)]
        padded = padded.then("SpaceToDepth", blocksize=config.unshuffle).then("Gather", order, axis=1)
    features = _convolve(padded, model.stem)
    context = Context(size, cache(partial(Tiles, size, config.window)), search)
    for build in builders:
        features = build(features, context)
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
    """Build the model's `pad_to_windows`."""
    mirrors = (size.height < given.height * 2) & (size.width < given.width * 2)
    for axis, length, whole in zip((2, 3), given, size, strict=True):
        places = whole.places()
        last = length - 1
        views = views.take(places.then("Min", mirrors.then("Where", last * 2 - places, last)), axis)
    return views


def _convolve(features: Value, layer: nn.Conv2d) -> Value:
    return features.then("Conv", layer.weight, layer.bias, pads=[1] * 4)
