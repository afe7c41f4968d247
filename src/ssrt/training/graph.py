"""Keeping a GPU from waiting for the host.

A step is thousands of short kernels, and Python takes far longer to launch them than a GPU to run them.
"""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor


class RecordedStep:
    """Takes the first step as usual, records it as a CUDA graph, and replays that for the others.

    `step` must launch the same kernels whatever its tensors hold, and update all of its state in place.
    """

    def __init__(self, step: Callable[[Sequence[Tensor]], Tensor], device: torch.device) -> None:
        self._step = step
        self._device = device
        self._graph = torch.cuda.CUDAGraph()
        self._inputs: list[Tensor] = []

    def __call__(self, inputs: Sequence[Tensor]) -> Tensor:
        """Take a step on tensors of the first step's shapes, which may be on the CPU."""
        with torch.cuda.device(self._device):
            if not self._inputs:
                return self._begin(inputs)
            for recorded, new in zip(self._inputs, inputs, strict=True):
                recorded.copy_(new.pin_memory() if new.is_cpu and new.numel() else new, non_blocking=True)
            self._graph.replay()
            return self._result.clone()

    def _begin(self, inputs: Sequence[Tensor]) -> Tensor:
        self._inputs = [each.to(self._device).clone(memory_format=torch.contiguous_format) for each in inputs]
        stream = torch.cuda.Stream()
        stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(stream):  # Triton compiles, and the optimisers make their state.
            first = self._step(self._inputs)
        torch.cuda.current_stream().wait_stream(stream)
        with torch.cuda.graph(self._graph, stream=stream, capture_error_mode="thread_local"):
            self._result = self._step(self._inputs)
        return first


def read_later(value: Tensor) -> Callable[[], float]:
    """Start copying a number from its device. Reading it then waits for no work that was queued since."""
    if not value.is_cuda:
        return value.item
    copied, event = value.to("cpu", non_blocking=True), torch.cuda.Event()
    event.record(torch.cuda.current_stream(value.device))

    def read() -> float:
        event.synchronize()
        return copied.item()

    return read
