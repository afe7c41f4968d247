"""A forward and backward pass recorded as a CUDA graph.

A pass is thousands of short kernels, and Python takes far longer to launch them than a GPU to run them.
"""

from collections.abc import Callable

import torch
from torch import Tensor

from ssrt.engines.search import locate_search
from ssrt.model import SSRT
from ssrt.training.data.batches import Batch

WARM_UP_PASSES = 2
"""Passes before the recording, in which Triton compiles and PyTorch's libraries choose their kernels."""


class RecordedPass:
    """Replays `backpropagate`, which returns a batch's loss and leaves its gradients in `model`."""

    def __init__(self, backpropagate: Callable[[Batch], Tensor], model: SSRT, example: Batch) -> None:
        self._batch = Batch(*(each.clone() for each in example))
        self._graph = torch.cuda.CUDAGraph()
        device = example.inputs.device
        with torch.cuda.device(device):
            stream = torch.cuda.Stream()
            stream.wait_stream(torch.cuda.current_stream())
            with torch.cuda.stream(stream):
                for _ in range(WARM_UP_PASSES):
                    backpropagate(self._batch)
            torch.cuda.current_stream().wait_stream(stream)
            # Other threads go on pinning batches meanwhile, which the default mode forbids.
            with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
                self._loss = backpropagate(self._batch)
        # The graph reads the merges' search tables by address, so they must outlive their cache.
        self._search_tables = locate_search(0, *model.config.feature_size(*example.inputs.shape[-2:]), device)

    def __call__(self, batch: Batch) -> Tensor:
        """Return the loss for a batch of the example's shape, and overwrite the model's gradients."""
        for recorded, new in zip(self._batch, batch, strict=True):
            recorded.copy_(new)
        self._graph.replay()
        return self._loss
