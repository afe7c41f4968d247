"""Compile each kernel for the compute capability in sys.argv[1], and print its shared memory."""

import sys

import torch
import triton
from triton.backends.compiler import GPUTarget
from triton.compiler import ASTSource

from ssrt.engines.search import locate_search
from ssrt.engines.triton.branches import WIDEST_HEAD
from ssrt.engines.triton.kernels import channel, depthwise, match, neighbourhood, standardise, transfer

TYPES = {torch.float32: "*fp32", torch.bfloat16: "*bf16", torch.int32: "*i32", torch.int64: "*i64"}


def compile_instead(kernel, grid, *arguments, **settings):
    options = {name: settings.pop(name) for name in list(settings) if name.startswith("num_")}
    types = [TYPES[each.dtype] if isinstance(each, torch.Tensor) else "i32" for each in arguments]
    signature = dict(zip(kernel.arg_names, types + ["constexpr"] * len(settings), strict=True))
    # As at a launch, a number that is 1 becomes a constant.
    ones = {
        name: 1
        for name, each in zip(kernel.arg_names, arguments, strict=False)
        if type(each) is int and each == 1
    }
    signature, settings = signature | dict.fromkeys(ones, "constexpr"), settings | ones
    target = GPUTarget("cuda", int(sys.argv[1]), 32)
    compiled = triton.compile(
        ASTSource(kernel, signature, constexprs=settings), target=target, options=options
    )
    assert compiled.asm["cubin"]
    print(f"{kernel.fn.__module__}.{kernel.fn.__name__}", compiled.metadata.shared, flush=True)


def main():
    for module in (channel, depthwise, match, neighbourhood, standardise, transfer):
        module.launch = compile_instead
    where = locate_search(1, 16, 16, torch.device("cpu")).candidates[0]
    # The paper's network, and the widest heads in the precision that takes most room.
    for dtype, channels in ((torch.bfloat16, 64), (torch.float32, 4 * WIDEST_HEAD)):
        qkv = torch.zeros(1, 16, 16, 3 * channels, dtype=dtype, requires_grad=True)
        cells, heads = torch.zeros(1, 16, 8, channels // 4, requires_grad=True), channels // 32
        for result in (
            *(depthwise.depthwise(qkv, torch.zeros(10, 3 * channels), gated) for gated in (False, True)),
            neighbourhood.neighbourhood(qkv, torch.zeros(heads, 17, 17), torch.ones(heads))[0],
            channel.dual_window(qkv, torch.ones(4), 16),
            match.match(cells, cells, *where)[0],
            standardise.standardise(torch.zeros(1, 4, 4, channels, requires_grad=True), dtype),
            transfer.transfer(qkv[..., :channels], torch.zeros(1, 8, 8, 9), torch.zeros(1, 8, 8, 9).long()),
        ):
            result.sum().backward()


if __name__ == "__main__":
    main()
