"""An engine as a list of layers, each of which works through one view's features in bands of rows.

Features are (height, width, channels) in float32. Only three such arrays are ever whole: one for each view,
and a spare that the next layer writes to.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import torch
from torch import Tensor

from ssrt.engines.bands import band_height, bands, with_halo
from ssrt.engines.search import Candidates, Plan, list_candidates
from ssrt.model import SSRT
from ssrt.model.layers import pixels, planes
from ssrt.model.network import pad_to_windows
from ssrt.progress import Progress

Layer = Callable[[Tensor, Tensor], None]
"""Reads one view's features from its first argument, and writes the new ones to its second."""

Merge = Callable[[Tensor, Tensor, Tensor, list[Candidates]], None]
"""Given left, right and spare features, writes the new left ones to the spare and the right ones in place."""


class Step(NamedTuple):
    """What an engine makes of a stage."""

    layers: list[Layer]
    merge: Merge | None


def allocate(device: torch.device, *shape: int) -> Tensor:
    """A large float32 array. NumPy asks Linux for huge pages, which saves a fault every 4 KB."""
    if device.type != "cpu":
        return torch.empty(shape, dtype=torch.float32, device=device)
    count, line = int(np.prod(shape)), 16
    values = torch.from_numpy(np.empty(count + line, np.float32))
    return values[-values.data_ptr() // 4 % line :][:count].view(shape)


class Pipeline(ABC):
    """See `Engine`. In bf16, the stem, the residual stream and matching stay in float32."""

    name: str
    steps: list[Step]

    def __init__(self, snapshot: SSRT, device: torch.device, precision: str) -> None:
        self.config, self.scale, self.stem = snapshot.config, snapshot.config.scale, snapshot.stem
        self.device, self.precision = device, precision

    @abstractmethod
    def upsample(self, features: Tensor, view: Tensor, enlarged: Tensor) -> None:
        """Fill `enlarged` from a view, (3, height, width), and its last features."""

    def __call__(self, views: Tensor, search: Plan, progress: Progress) -> Tensor:
        """See `Engine`."""
        with torch.no_grad(), torch.autocast(self.device.type, enabled=False):
            features = self._features(views, search, progress)
            enlarged = allocate(self.device, 2, 3, *(self.scale * side for side in views.shape[-2:]))
            for view, picture in zip(views, enlarged, strict=True):
                self.upsample(features.pop(0), view.contiguous(), picture)
        progress(1.0)
        return enlarged

    def _embed(self, view: Tensor) -> Tensor:
        padded = pixels(pad_to_windows(view[None], self.config.window))[0].contiguous()
        height, width, _ = padded.shape
        features = allocate(self.device, height, width, self.config.channels)
        for band in bands(0, height, band_height(self.device, features[0].nbytes)):
            rows, inner = with_halo(padded, band, 1)
            features[band] = pixels(self.stem(planes(rows[None])))[0, inner]
        return features

    def _features(self, views: Tensor, search: Plan, progress: Progress) -> list[Tensor]:
        features = [self._embed(view) for view in views]
        height, width, channels = features[0].shape
        spare = allocate(self.device, height, width, channels)
        candidates = list_candidates(search, height, width, self.device)
        done, total = 0, 1 + 2 * sum(len(step.layers) for step in self.steps)
        for layers, merge in self.steps:
            for view in (0, 1):
                for layer in layers:
                    layer(features[view], spare)
                    features[view], spare = spare, features[view]
                    done += 1
                    progress(done / total)
            if merge is not None:
                merge(features[0], features[1], spare, candidates)
                features[0], spare = spare, features[0]
        return features
