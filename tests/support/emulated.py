"""The native kernels in a Python for another processor, which qemu runs, called from the tests' own.

Only the kernels are emulated. Each call sends the memory of its tensors there, and copies it back.
"""

import importlib.util
import math
import pickle
import subprocess
import sys
from functools import partial
from types import SimpleNamespace

NAME = "ssrt.engines.native._kernels"
FORMATS = {"torch.float32": "f", "torch.int32": "i", "torch.int64": "q"}


def load_kernels(path):
    spec = importlib.util.spec_from_file_location(NAME, path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module


def emulated_kernels(python, path):
    """Return what stands in for the module at `path`."""
    import torch

    command = ["qemu-aarch64", python, "-I", __file__, path]
    server = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE)

    def call(index, kernel, *arguments):
        memories = {}

        def plain(value):
            if isinstance(value, tuple | list):
                return tuple(map(plain, value))
            if not isinstance(value, torch.Tensor):
                return value
            assert value.is_contiguous()
            storage = value.untyped_storage()
            memories[storage.data_ptr()] = torch.empty(0, dtype=torch.uint8).set_(storage).numpy()
            return [storage.data_ptr(), FORMATS[str(value.dtype)], value.storage_offset(), tuple(value.shape)]

        request = index, kernel, plain(arguments), {key: bytearray(each) for key, each in memories.items()}
        pickle.dump(request, server.stdin)
        server.stdin.flush()
        for key, content in pickle.load(server.stdout).items():
            memoryview(memories[key])[:] = content

    sets = [
        SimpleNamespace(**facts, **{name: partial(call, index, name) for name in names})
        for index, (facts, names) in enumerate(pickle.load(server.stdout))
    ]
    return SimpleNamespace(available=lambda: sets, __spec__=None)


def serve(path):
    sets, facts = load_kernels(path).available(), ("name", "lanes", "precision")

    def answer(value):
        pickle.dump(value, sys.stdout.buffer)
        sys.stdout.buffer.flush()

    def arrays(memories, value):
        if isinstance(value, list):
            key, form, offset, shape = value
            values = memoryview(memories[key]).cast(form)[offset : offset + math.prod(shape)]
            return values.cast("B").cast(form, shape)
        return tuple(arrays(memories, each) for each in value) if isinstance(value, tuple) else value

    answer(
        [
            ({name: getattr(each, name) for name in facts}, set(dir(each)) - {*facts, *dir(object)})
            for each in sets
        ]
    )
    while sys.stdin.buffer.peek(1):
        index, kernel, arguments, memories = pickle.load(sys.stdin.buffer)
        getattr(sets[index], kernel)(*arrays(memories, arguments))
        answer(memories)


if __name__ == "__main__":
    serve(sys.argv[1])
