"""The easy call: `ssrt.load`, and the upscaler that it returns."""

import copy
import logging
import os
from functools import partial
from typing import Any, TypeVar

import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from ssrt.choices import BICUBIC, SCALES, Converge, Search, check_finish, check_search
from ssrt.engines import Engine
from ssrt.errors import SSRTError
from ssrt.geometry.shots import Wishes, study_frames
from ssrt.media.layouts import Size
from ssrt.model import SSRT
from ssrt.progress import Progress, ignore
from ssrt.schema import require
from ssrt.upscaler.enlarger import Enlarger, Treatment, require_one_size, searching
from ssrt.upscaler.framing import Framing
from ssrt.upscaler.views import take_apart
from ssrt.weights.bundled import DEFAULT_MODEL, DEFAULT_SCALE, bundled_models
from ssrt.weights.storage import load_weights

log = logging.getLogger(__name__)

Picture = TypeVar("Picture", Image.Image, NDArray[Any], Tensor)


class Upscaler:
    """It enlarges stereo pairs. Make one with `ssrt.load`."""

    def __init__(self, enlarger: Enlarger, scale: float) -> None:
        self._enlarger = enlarger
        self.scale: Any = int(scale) if scale == int(scale) else scale
        self.engine: str = self._engine.name
        self.device: str = str(self._engine.device)
        self.precision: str = self._engine.precision

    @property
    def _engine(self) -> Engine:
        return self._enlarger.engine(Framing(self.scale).network_scale(self._enlarger.scales, (1, 1)))

    def __repr__(self) -> str:
        return f"<Upscaler x{self.scale}: {self.engine} engine, {self.device}, {self.precision}>"

    def __call__(
        self,
        left: Picture,
        right: Picture,
        search: Search = "auto",
        *,
        progress: Progress = ignore,
        size: Size | None = None,
        denoise: float | None = None,
        align: bool = False,
        converge: Converge | None = None,
        match_colour: bool = False,
    ) -> tuple[Picture, Picture]:
        """Enlarge two views of one size. Each comes back as the kind that it was.

        A view is a PIL image, a NumPy array (height, width, 3) or a tensor ([batch,] 3, height, width), of
        uint8, uint16, or floats in 0 to 1. Float tensors come back unclamped. `search` is the paper's
        increment n, with which matches may lie up to 2n rows above or below; `auto` finds out where they
        lie. `progress` is given the share done. The rest are the options of `ssrt upscale`, and a batch is
        aligned as one shot.
        """
        check_search(search)
        check_finish(size=size, denoise=denoise, converge=converge)
        require(callable(progress), "progress", progress, "a function")
        first, second = take_apart(left), take_apart(right)
        require_one_size(first, second)
        arrays = ((each.movedim(0, -1).cpu().numpy() for each in view.colour) for view in (first, second))
        study = study_frames(zip(*arrays, strict=True), Wishes(align, converge, match_colour), one_shot=True)
        if study.unmatched:
            log.warning("the views have too few matching points, so they are left as they are")
        treatment = Treatment(Framing(self.scale, size and (size[0], size[1])), study.shots[0], denoise)
        return self._enlarger.enlarge(first, second, treatment, searching(search), progress)


def _network_at(model: str | SSRT, scale: int) -> SSRT:
    return model if isinstance(model, SSRT) else load_weights(model, scale=scale)


def open_model(
    model: str | os.PathLike[str] | SSRT,
    scale: float | None,
    window: int | None,
    engine: str,
    device: str | torch.device,
    precision: str,
) -> tuple[Enlarger, float]:
    """Return what `load` runs, and the scale with its default filled in."""
    check_finish(scale=scale)
    require(isinstance(model, str | os.PathLike | SSRT), "model", model, "a name, a path or an SSRT module")
    choices = engine, str(device), precision
    if model == BICUBIC:
        return Enlarger(None, SCALES, *choices), scale or DEFAULT_SCALE
    if isinstance(model, str) and model in bundled_models() and window is None:
        return Enlarger(
            partial(_network_at, model), [*bundled_models()[model]], *choices
        ), scale or DEFAULT_SCALE
    whole = int(scale) if scale is not None and scale in SCALES else None
    network = (
        copy.deepcopy(model) if isinstance(model, SSRT) else load_weights(model, scale=whole, window=window)
    )
    if scale is not None and (scale > network.config.scale or whole not in (None, network.config.scale)):
        raise SSRTError(f"this network is for x{network.config.scale}, not x{scale:g}")
    return Enlarger(
        partial(_network_at, network), [network.config.scale], *choices
    ), scale or network.config.scale


def load(
    model: str | os.PathLike[str] | SSRT = DEFAULT_MODEL,
    *,
    scale: float | None = None,
    engine: str = "auto",
    device: str | torch.device = "auto",
    precision: str = "auto",
    window: int | None = None,
) -> Upscaler:
    """Make an upscaler from a bundled model's name, `"bicubic"`, a weights file or an `SSRT` module.

    `scale` is from 1 to 4, and defaults to 4 or the weights' own. `precision` is `fp32`, `bf16` or `int16`,
    and `auto` takes the fastest that the device has. `window` is for the authors' files.
    """
    return Upscaler(*open_model(model, scale, window, engine, device, precision))
