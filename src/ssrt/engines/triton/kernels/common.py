"""What the kernels share."""

from contextlib import nullcontext
from typing import Any, TypeAlias

import torch
import triton
import triton.language as tl

INTERPRETED = tl.constexpr(triton.knobs.runtime.interpret)

inlined = (lambda function: function) if INTERPRETED else triton.jit
"""The decorator for functions that kernels call.

Under `triton.jit`, the interpreter would patch the whole language again at each call.
"""

# Triton's compiler evaluates annotations, and takes only its own names.
Pointer: TypeAlias = tl.tensor
Block: TypeAlias = tl.tensor
Index: TypeAlias = tl.tensor


def launch(kernel: Any, grid: tuple[int, ...], *arguments: Any, **settings: int) -> None:
    """Run a kernel on the device of its first argument."""
    with torch.cuda.device(arguments[0].device) if arguments[0].is_cuda else nullcontext():
        kernel[grid](*arguments, **settings)


def block_for(width: int) -> int:
    """Round a width up to a block's side: a power of two, and at least the 16 that a product needs."""
    return max(16, 1 << (width - 1).bit_length())


@inlined
def dot(a: Block, b: Block, dtype: tl.constexpr) -> Block:
    """a b, from operands rounded to `dtype`. Float32 is exact, not TF32."""
    a, b = a.to(dtype), b.to(dtype)
    if INTERPRETED:  # The interpreter's bf16 products are wrong.
        a, b = a.to(tl.float32), b.to(tl.float32)
    return tl.dot(a, b, input_precision="ieee")


@inlined
def read(pointers: Block, mask: Block) -> Block:
    """Load as float32, with zero outside the mask."""
    return tl.load(pointers, mask, other=0.0).to(tl.float32)


@inlined
def inverse_length(squares: Block) -> Block:
    """Return what `F.normalize` multiplies by."""
    return 1 / tl.sqrt(tl.maximum(squares, 1e-24))
