"""Exporting a part that runs as it is written, through `torch.onnx.export`."""

import logging
import warnings
from functools import partial
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.overrides import TorchFunctionMode

from ssrt.engines.parts import Part
from ssrt.engines.probes import agree, probing
from ssrt.errors import SSRTError
from ssrt.export.graph import OPSET, Value
from ssrt.export.table import Builder, Context, run_alone
from ssrt.extras import need
from ssrt.model import Config


class _WithoutBags(TorchFunctionMode):
    """Replaces the merge's `embedding_bag`, which the exporter would turn into a loop over every cell."""

    def __torch_function__(self, function: Any, _: Any, arguments: Any = (), keywords: Any = None) -> Any:
        keywords = keywords or {}
        if function is F.embedding_bag and keywords["per_sample_weights"] is not None:
            places, rows = arguments
            return (rows[places] * keywords["per_sample_weights"][..., None]).sum(dim=1)
        return function(*arguments, **keywords)


class _AtSearch(nn.Module):
    def __init__(self, part: Part, search: int) -> None:
        super().__init__()
        self.part = part
        self.search = search

    def forward(self, features: Tensor) -> Tensor:
        with _WithoutBags():
            return self.part(features, self.search)


def _include(model: Any, features: Value, context: Context) -> Value:
    return features.graph.include(model, features.permuted(0, 2, 3, 1)).permuted(0, 3, 1, 2)


def trace(part: Part, config: Config, search: int) -> Builder:
    """Trace a part for any number of windows. One that comes out wrong at another size is refused."""
    need("onnxscript", "onnx")
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    sides = {axis: config.window * torch.export.Dim(name) for axis, name in ((1, "down"), (2, "across"))}
    with probing(gradients=False), warnings.catch_warnings(action="ignore"):
        example, *others = (
            torch.randn(2, config.window * down, config.window * across, config.channels)
            for down, across in ((4, 6), (1, 2), (5, 3))
        )
        try:
            traced = torch.onnx.export(
                _AtSearch(part, search).eval(),
                (example,),
                dynamic_shapes=[sides],
                opset_version=OPSET,
                verbose=False,
            )
            assert traced is not None
            build = partial(_include, traced.model_proto)
            if all(agree([run_alone(build, part, x, search)], [part(x, search)], "fp32") for x in others):
                return build
            reason = "its graph gives other results at another size"
        except Exception as error:  # PyTorch's exporter and onnxruntime raise many types.
            reason = " ".join(str(error.__cause__ or error).split())[:300]
    raise SSRTError(f"{part.name} cannot be exported for any height and width ({reason})")
