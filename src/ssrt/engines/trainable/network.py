"""The layers put in order, with stochastic depth and activation checkpointing."""

from collections.abc import Callable, Sequence
from functools import partial

import torch
from torch import Tensor, nn
from torch.utils.checkpoint import checkpoint

from ssrt.engines.hardware import mixed_precision
from ssrt.engines.native.library import Kernels
from ssrt.engines.trainable import native, operators
from ssrt.engines.trainable.upsampler import upsample
from ssrt.model import SSRT
from ssrt.model.layers import planes
from ssrt.model.stage import Stage


def _stage_runner(engine: str, dtype: torch.dtype) -> Callable[[Stage, Tensor], Tensor]:
    if engine == "native":
        return partial(native.run_stage, Kernels("bf16" if dtype == torch.bfloat16 else "fp32"))
    if engine == "triton":
        from ssrt.engines.trainable import triton

        return partial(triton.run_stage, dtype=dtype)
    return partial(operators.run_stage, dtype=dtype)


class Trainable(nn.Module):
    """A model as training runs it. With `recompute`, the backward pass keeps only each stage's input."""

    def __init__(
        self, model: SSRT, dtype: torch.dtype, *, engine: str = "torch", recompute: bool = False
    ) -> None:
        super().__init__()
        self.model, self.dtype, self.recompute = model, dtype, recompute
        self.run_stage = _stage_runner(engine, dtype)

    def forward(self, views: Tensor, factors: Sequence[float]) -> Tensor:
        """(left views + right views, 3, height, width) -> the same enlarged, at n = 0.

        The change that each stage makes is multiplied by its factor, and a factor of 0 skips the stage.
        """
        model, dtype = self.model, self.dtype
        features = model.embed(views)
        for stage, factor in zip(model.stages, factors, strict=True):
            assert isinstance(stage, Stage)
            if factor == 0:
                continue
            if self.recompute:
                changed = checkpoint(self.run_stage, stage, features, use_reentrant=False)
            else:
                changed = self.run_stage(stage, features)
            features = changed if factor == 1 else features.lerp(changed, factor)
        with mixed_precision(views.device, dtype):
            if model.config.upsampler == "paper":
                detail = upsample(model.upsampler, planes(features), model.config.scale)
            else:
                detail = model.upsampler(planes(features))
        return model.add_detail(views, detail)
