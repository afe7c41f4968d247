"""Running an exported graph in onnxruntime."""

import os
from collections.abc import Callable
from importlib.util import find_spec

import torch
from torch import Tensor

from ssrt.extras import need

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Whatever imports onnxruntime after this module reports nothing.


def is_installed() -> bool:
    """Tell whether the `onnx` extra is installed."""
    return bool(find_spec("onnx") and find_spec("onnxruntime"))


def open_session(model: bytes) -> Callable[..., list[Tensor]]:
    """Return the graph as a function of its inputs, which runs on as many CPU threads as PyTorch uses."""
    runtime = need("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 4
    session = runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def run(*inputs: Tensor) -> list[Tensor]:
        given = {each.name: value.numpy() for each, value in zip(session.get_inputs(), inputs, strict=True)}
        return [torch.from_numpy(each) for each in session.run(None, given)]

    return run
