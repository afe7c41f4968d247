"""The processes that train together: those that torchrun started, or this one alone."""

import logging
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

import torch
import torch.distributed as distributed

from ssrt.engines.hardware import choose_device
from ssrt.errors import SSRTError

T = TypeVar("T")


@dataclass(frozen=True)
class Processes:
    """One process's rank in distributed training.

    Only the leader, rank 0, reads and writes the run's files.
    """

    device: torch.device
    rank: int = 0
    size: int = 1
    size_here: int = 1
    """The number of processes on this machine."""

    @property
    def leads(self) -> bool:
        return self.rank == 0

    def from_leader(self, work: Callable[[], T]) -> T:
        """Do `work` in the leader, and give every process its result or its `SSRTError`."""
        outcome: list[Any] = [None]
        if self.leads:
            try:
                outcome = [work()]
            except SSRTError as error:
                outcome = [error]
        if self.size > 1:
            distributed.broadcast_object_list(outcome)
        if isinstance(outcome[0], SSRTError):
            raise outcome[0]
        return outcome[0]

    def average(self, tensor: torch.Tensor) -> None:
        """Replace a tensor by its mean over the processes."""
        if self.size > 1:
            distributed.all_reduce(tensor)
            tensor /= self.size

    def total(self, value: float) -> float:
        """Return the sum of every process's `value`."""
        if self.size == 1:
            return value
        values = torch.tensor(value, dtype=torch.float64, device=self.device)
        distributed.all_reduce(values)
        return values.item()


@contextmanager
def join_processes(device: str) -> Iterator[Processes]:
    """Meet the other processes, if there are any. Each takes a GPU of its own, and only the leader logs."""
    chosen = choose_device(device)
    if int(os.environ.get("WORLD_SIZE", 1)) == 1:
        yield Processes(chosen)
        return
    if chosen.type == "cuda":
        chosen = choose_device(f"cuda:{os.environ['LOCAL_RANK']}")
        torch.cuda.set_device(chosen)
    else:
        chosen = torch.device("cpu")
    distributed.init_process_group("nccl" if chosen.type == "cuda" else "gloo")
    size_here = int(os.environ.get("LOCAL_WORLD_SIZE", 1))
    processes = Processes(chosen, distributed.get_rank(), distributed.get_world_size(), size_here)
    if not processes.leads:
        logging.getLogger("ssrt").setLevel(logging.ERROR)
    try:
        yield processes
    finally:
        distributed.destroy_process_group()
