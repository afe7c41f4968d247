"""Running an exported network in onnxruntime."""

import os
from collections.abc import Callable
from importlib.util import find_spec

import torch
from torch import Tensor

from ssrt.engines.onnx.network import INPUTS
from ssrt.media.extras import need


def is_installed() -> bool:
    """Whether the `onnx` extra is."""
    return bool(find_spec("onnx") and find_spec("onnxruntime"))


def open_session(model: bytes) -> Callable[[Tensor, Tensor], list[Tensor]]:
    """From two views (1, 3, height, width) to the two enlarged, on as many CPU threads as PyTorch uses."""
    os.environ["ORT_DISABLE_TELEMETRY"] = "1"
    runtime = need("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def run(left: Tensor, right: Tensor) -> list[Tensor]:
        results = session.run(None, dict(zip(INPUTS, (left.numpy(), right.numpy()), strict=True)))
        return [torch.from_numpy(each) for each in results]

    return run
