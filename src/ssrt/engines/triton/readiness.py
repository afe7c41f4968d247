"""Whether the kernels can run a network here, and whether they then give the right numbers."""

import logging
import os
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import cache, partial
from importlib.util import find_spec

import torch
from torch import Tensor

from ssrt.engines.hardware import DTYPES, has_bf16
from ssrt.engines.search import list_candidates
from ssrt.model import Config
from ssrt.model.merge import best_matches, other_views
from ssrt.model.stage import Stage, TransformerBlock

log = logging.getLogger(__name__)

LARGEST_NEIGHBOURHOOD, WIDEST_HEAD = 9, 128

TOLERANCE = {"fp32": 0.01, "bf16": 0.1}
"""As a share of the right result's norm. PyTorch's own float32 convolutions round to TF32 on a GPU."""

Function = Callable[[Tensor], Tensor]


def obstacle(config: Config, device: torch.device, precision: str) -> str | None:
    """Why the engine cannot run such a network, or None if it can."""
    if find_spec("triton") is None:
        return "Triton is not installed; PyTorch's CUDA build for Linux brings it"
    if device.type != "cuda" and (device.type, os.environ.get("TRITON_INTERPRET")) != ("cpu", "1"):
        return "it needs an NVIDIA GPU, or TRITON_INTERPRET=1 for a slow trial on the CPU"
    if device.type == "cuda" and precision == "bf16" and not has_bf16(device):
        return "this GPU has no bf16"
    if config.channel_attention in ("fixed", "global") or config.cross_attention == "pixel":
        return "it has no kernels for single-grid, global or pixel-wise attention"
    if config.neighbourhood > LARGEST_NEIGHBOURHOOD or config.channels // config.channel_heads > WIDEST_HEAD:
        return (
            f"it takes neighbourhoods up to {LARGEST_NEIGHBOURHOOD} and heads of up to {WIDEST_HEAD} channels"
        )
    return None


@cache
def passes_self_check(config: Config, device: torch.device, precision: str, *, gradients: bool) -> bool:
    """Compare each kernel, as such a network needs it, with PyTorch on a tiny input. A failure is logged."""
    try:
        with (
            torch.inference_mode(False),
            torch.set_grad_enabled(gradients),
            torch.autocast(device.type, enabled=False),
            torch.random.fork_rng(devices=[]),
            torch.device("cpu"),
        ):
            torch.default_generator.manual_seed(0)
            wrong = [
                name
                for name, source, ours, plain in _cases(config, device, DTYPES[precision])
                if not _agree(source.to(device).requires_grad_(gradients), ours, plain, TOLERANCE[precision])
            ]
        reason = wrong and f"their {' and '.join(wrong)} differs from PyTorch's"
    except Exception as error:  # Triton, its compilers and the driver each have their own.
        reason = f"{type(error).__name__}: {' '.join(str(error).split())[:300]}"
    if reason:
        log.warning("the Triton kernels fail here, so the torch engine is used (%s)", reason)
    return not reason


def _cases(
    config: Config, device: torch.device, dtype: torch.dtype
) -> Iterator[tuple[str, Tensor, Function, Function]]:
    from ssrt.engines.triton import branches
    from ssrt.engines.triton.kernels.match import match

    def change(layer: Function) -> Function:
        return lambda source: layer(source) - source

    features = torch.randn(1, config.window, 2 * config.window, config.channels)
    for block in Stage(replace(config, initial_gain=1.0), merges=False).to(device).blocks:
        assert isinstance(block, TransformerBlock)
        if block.attention is not None:
            yield "attention", features, change(branches.attention(block, dtype)), change(block.attend)
    assert isinstance(block, TransformerBlock)
    yield "feed-forward", features, change(branches.feed_forward(block, dtype)), change(block.feed)

    def ours(cells: Tensor, where: tuple[object, ...]) -> Tensor:
        doubled = cells.repeat_interleave(2, dim=1)
        return match(doubled, other_views(doubled), *where)[0]

    matching = partial(ours, where=list_candidates(0, 6, 10, device)[0])
    cells = torch.randn(2, 3, 5, config.channels // 4)
    yield "matching", cells, matching, lambda source: best_matches(source, other_views(source))[0]


def _agree(source: Tensor, ours: Function, plain: Function, tolerance: float) -> bool:
    pairs = [(ours(source), plain(source))]
    if source.requires_grad:
        direction = torch.randn(pairs[0][1].shape).to(source.device)
        found, right = (torch.autograd.grad(each, source, direction)[0] for each in pairs[0])
        pairs.append((found, right))
    return all((found - right).norm() <= tolerance * right.norm() for found, right in pairs)
