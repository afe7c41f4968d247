"""The format that `torch.save` wrote until PyTorch 1.6, and that trainers of ESRGAN models still ask for.

A file is five pickles, and then each storage's length and bytes. Only dictionaries and tensors are built.
"""

import pickle
from collections import OrderedDict
from typing import IO, Any

import numpy as np
import torch
from torch import Tensor

STORAGES = {
    "FloatStorage": torch.float32,
    "HalfStorage": torch.float16,
    "BFloat16Storage": torch.bfloat16,
    "DoubleStorage": torch.float64,
    "LongStorage": torch.int64,
    "IntStorage": torch.int32,
    "ByteStorage": torch.uint8,
    "BoolStorage": torch.bool,
}


class _TensorUnpickler(pickle.Unpickler):
    """Reads one pickle. Its storages are left empty, and noted in `storages`."""

    def __init__(self, file: IO[bytes], storages: dict[str, Tensor], size: int) -> None:
        super().__init__(file, encoding="utf-8")
        self._storages = storages
        self._room = size

    def find_class(self, module: str, name: str) -> Any:
        if module in ("torch", "torch.cuda") and name in STORAGES:
            return STORAGES[name]
        match f"{module}.{name}":
            case "collections.OrderedDict":
                return OrderedDict
            case "torch._utils._rebuild_tensor" | "torch._utils._rebuild_tensor_v2":
                return lambda storage, offset, size, stride, *_: torch.as_strided(
                    storage, size, stride, offset
                )
            case "torch._utils._rebuild_parameter":
                return lambda tensor, *_: tensor
        raise pickle.UnpicklingError(f"{module}.{name} is not allowed")

    def persistent_load(self, identity: Any) -> Tensor:
        kind, dtype, key, _, count, view = identity
        if key not in self._storages:
            self._room -= count * dtype.itemsize
            if kind != "storage" or view is not None or self._room < 0:
                raise ValueError("the storages do not fit the file")
            self._storages[key] = torch.zeros(count, dtype=dtype, device="cpu")
        return self._storages[key]


def load_old(file: IO[bytes], size: int) -> Any:
    """Read a file of `size` bytes from its start."""
    storages: dict[str, Tensor] = {}
    _magic, _protocol, _system, content, keys = (
        _TensorUnpickler(file, storages, size).load() for _ in range(5)
    )
    if sorted(keys) != sorted(storages):
        raise ValueError("the storages are not those listed")
    for storage in map(storages.__getitem__, keys):
        stored = file.read(8 + storage.nbytes)
        if len(stored) != 8 + storage.nbytes or int.from_bytes(stored[:8], "little") != len(storage):
            raise ValueError("a storage is cut off")
        storage.view(torch.uint8).numpy()[:] = np.frombuffer(stored, np.uint8)[8:]
    return content
