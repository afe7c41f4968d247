"""Running an exported graph in onnxruntime."""

from collections.abc import Callable
from importlib.util import find_spec

import torch
from torch import Tensor

from ssrt.engines.onnx_runtime import runtime_and_options


def is_installed() -> bool:
    """Tell whether the `onnx` extra is installed."""
    return bool(find_spec("onnx") and find_spec("onnxruntime"))


def open_session(model: bytes) -> Callable[..., list[Tensor]]:
    """Return the graph as a function of its inputs, which runs on as many CPU threads as PyTorch uses."""
    runtime, options = runtime_and_options()
    session = runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"])

    def run(*inputs: Tensor) -> list[Tensor]:
        given = {each.name: value.numpy() for each, value in zip(session.get_inputs(), inputs, strict=True)}
        return [torch.from_numpy(each) for each in session.run(None, given)]

    return run
