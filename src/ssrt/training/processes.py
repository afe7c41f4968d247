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

    def add_up(self, tensor: torch.Tensor) -> None:
        """Replace a tensor by its sum over the processes."""
        if self.size > 1:
            distributed.all_reduce(tensor)

    def total(self, value: float) -> float:
        """Return the sum of every process's `value`, without waiting for any GPU."""
        self.add_up(values := torch.tensor(value, dtype=torch.float64))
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
    distributed.init_process_group("cpu:gloo,cuda:nccl" if chosen.type == "cuda" else "gloo")
    processes = Processes(chosen, distributed.get_rank(), distributed.get_world_size())
    if not processes.leads:
        logging.getLogger("ssrt").setLevel(logging.ERROR)
    try:
        yield processes
    finally:
        distributed.destroy_process_group()
