"""Importing onnxruntime, with its reporting off."""

import os
from typing import Any

import torch

from ssrt.extras import need

os.environ["ORT_DISABLE_TELEMETRY"] = "1"  # Whatever imports onnxruntime after this module reports nothing.


def runtime_and_options() -> tuple[Any, Any]:
    """Return the module, and options for a quiet session on as many CPU threads as PyTorch uses."""
    runtime = need("onnxruntime", "onnx")
    options = runtime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    options.log_severity_level = 4
    return runtime, options
