"""Single-view upscalers as baselines, which enlarge each eye by itself."""

from collections.abc import Callable
from pathlib import Path

import torch
from torch import Tensor

from ssrt.choices import SOLE_ENGINES, Search
from ssrt.detail.models import load_detail_model
from ssrt.detail.tiles import HALO, cover
from ssrt.engines.hardware import choose_device, choose_precision
from ssrt.errors import ForeignWeights, SSRTError
from ssrt.progress import Progress, ignore
from ssrt.upscaler.upscaler import Upscaler

TILE_SIDE = 768
"""Larger inputs are enlarged in tiles. Those of the paper's test sets at x4 are not."""


class SingleView:
    """A model that `--detail` takes, in an upscaler's place."""

    def __init__(self, path: str, scale: int | None, device: str, precision: str) -> None:
        chosen = choose_device(device)
        # Published scores are in float32, and some of these networks lose by bf16.
        self.precision = choose_precision(
            "fp32" if precision in ("auto", *SOLE_ENGINES) else precision, chosen
        )
        self._model = load_detail_model(path, chosen, self.precision)
        self.scale = self._model.scale
        self.parameters = self._model.parameters
        if scale not in (None, self.scale):
            raise SSRTError(f"{path}: this model is for x{self.scale}, not x{scale}")

    def __call__(
        self, left: Tensor, right: Tensor, search: Search = 0, *, progress: Progress = ignore
    ) -> tuple[Tensor, Tensor]:
        """Enlarge two (3, height, width) in 0 to 1."""
        results = self._enlarge(left), self._enlarge(right)
        progress(1)
        return results

    def _enlarge(self, view: Tensor) -> Tensor:
        height, width = view.shape[1:]
        side = min(self._model.fixed_size) - 2 * HALO if self._model.fixed_size else TILE_SIDE
        result = view.new_zeros(3, self.scale * height, self.scale * width)
        for tile in cover(
            torch.ones(-(-height // side), -(-width // side), dtype=torch.bool), side, 1, height, width
        ):
            tile.cut(result, self.scale).addcmul_(self._model(tile.cut(view)), tile.weights(self.scale))
        return result


def stereo_or_single_view(
    name: str, stereo: Callable[[], Upscaler], single: Callable[[], SingleView]
) -> Upscaler | SingleView:
    """Open a model as an SSRT network or, if its file holds another kind, as a single-view one."""
    if Path(name).suffix.lower() == ".onnx":
        return single()
    try:
        return stereo()
    except ForeignWeights as foreign:
        try:
            return single()
        except SSRTError as error:
            raise SSRTError(f"{foreign}; as a baseline: {error.problem}") from error
