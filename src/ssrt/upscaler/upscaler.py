"""The easy call: `ssrt.load`, and the upscaler that it returns."""

import os
from collections.abc import Callable
from functools import partial
from numbers import Integral
from typing import Any, Literal, TypeVar

import torch
import torch.nn.functional as F
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from ssrt.engines import Engine, create_engine
from ssrt.engines.base import BicubicEngine
from ssrt.engines.choice import check_engine
from ssrt.engines.hardware import choose_device
from ssrt.engines.search import SearchPlan
from ssrt.errors import SSRTError
from ssrt.model import SSRT
from ssrt.model.config import SCALES
from ssrt.progress import Progress, ignore, part
from ssrt.schema import require
from ssrt.upscaler.alignment import estimate_guide
from ssrt.upscaler.memory import require_memory
from ssrt.upscaler.views import View, take_apart
from ssrt.weights import DEFAULT_MODEL, DEFAULT_SCALE, load_weights

BICUBIC = "bicubic"
MAX_SEARCH = 64

Search = int | Literal["auto"]
Picture = TypeVar("Picture", Image.Image, NDArray[Any], Tensor)


def check_search(search: Search) -> None:
    """Refuse what is neither `auto` nor an increment."""
    in_range = search == "auto" or (isinstance(search, Integral) and 0 <= search <= MAX_SEARCH)
    require(in_range, "search", search, f"'auto' or a whole number from 0 to {MAX_SEARCH}")


class Upscaler:
    """Enlarges stereo pairs. Make one with `ssrt.load`."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.scale: int = engine.scale
        self.engine: str = engine.name
        self.device: str = str(engine.device)
        self.precision: str = engine.precision

    def __repr__(self) -> str:
        return f"<Upscaler x{self.scale}: {self.engine} engine, {self.device}, {self.precision}>"

    def __call__(
        self, left: Picture, right: Picture, search: Search = "auto", *, progress: Progress = ignore
    ) -> tuple[Picture, Picture]:
        """Enlarge two views of one size. Each comes back as the kind that it was.

        A view is a PIL image, a NumPy array (height, width, 3) or a tensor ([batch,] 3, height, width), of
        uint8, uint16, or floats in 0 to 1. Float tensors come back unclamped. `search` is the paper's
        increment n, with which matches may lie up to 2n rows above or below; `auto` finds out where they
        lie. `progress` is given the share done.
        """
        check_search(search)
        return self._enlarge(
            take_apart(left), take_apart(right), partial(self._plan, search=search), progress
        )

    def _enlarge(
        self, first: View, second: View, plan: Callable[[Tensor], SearchPlan], progress: Progress
    ) -> tuple[Any, Any]:
        if first.colour.shape != second.colour.shape:
            sizes = f"left is {_describe(first.colour)} but right is {_describe(second.colour)}"
            raise SSRTError(f"{sizes}; crop them to one size")
        device, (batch, _, height, width) = self._engine.device, first.colour.shape
        require_memory(self._engine, width, height, batch)
        pairs = torch.stack([first.colour.to(device), second.colour.to(device)], dim=1)
        has_alpha = first.alpha is not None or second.alpha is not None
        passes = len(pairs) + has_alpha
        plans = [plan(pair) for pair in pairs]
        results = [self._engine(pair, plans[i], part(progress, i, passes)) for i, pair in enumerate(pairs)]
        colours = results[0][:, None] if len(results) == 1 else torch.stack(results, dim=1)
        alphas: list[Tensor | None] = [None, None]
        if has_alpha:
            opaque = torch.ones_like(first.colour[:1, :1])
            given = torch.cat([opaque if view.alpha is None else view.alpha for view in (first, second)])
            alphas = [*self._enlarge_alpha(given.to(device), plans[0], part(progress, 1, 2)).chunk(2)]
        return first.restore(colours[0], alphas[0]), second.restore(colours[1], alphas[1])

    def _plan(self, pair: Tensor, search: Search) -> SearchPlan:
        if search != "auto":
            return int(search)
        model = self._engine.model
        return estimate_guide(pair) if model and model.config.merging_stages else 0

    def _enlarge_alpha(self, alphas: Tensor, search: SearchPlan, progress: Progress) -> Tensor:
        """Enlarge (2, 1, height, width) as a grey pair, but keep each value between those around it.

        That leaves solid areas exactly solid, and clear ones exactly clear.
        """
        most, least = (
            sign * F.interpolate(F.max_pool2d(sign * alphas, 3, stride=1, padding=1), scale_factor=self.scale)
            for sign in (1, -1)
        )
        if not torch.equal(least, most):
            grey = self._engine(alphas.expand(-1, 3, -1, -1), search, progress)
            return grey.mean(dim=1, keepdim=True).clamp_(least, most)
        progress(1.0)
        return most


def _describe(colour: Tensor) -> str:
    batch, _, height, width = colour.shape
    return f"{width}x{height}" if batch == 1 else f"a batch of {batch} at {width}x{height}"


def load(
    model: str | os.PathLike[str] | SSRT = DEFAULT_MODEL,
    *,
    scale: int | None = None,
    engine: str = "auto",
    device: str | torch.device = "auto",
    precision: str = "auto",
    window: int | None = None,
) -> Upscaler:
    """Make an upscaler from a bundled model's name, `"bicubic"`, a weights file or an `SSRT` module.

    `scale` defaults to 4, or to the weights' own. `precision` is `fp32` or `bf16`, and `auto` takes bf16
    where the device has instructions for it. `window` is for the authors' files (see `load_weights`).
    """
    if model == BICUBIC:
        check_engine(engine)
        require(scale in (None, *SCALES), "scale", scale, "2, 3 or 4")
        return Upscaler(BicubicEngine(scale or DEFAULT_SCALE, choose_device(device), "fp32"))
    if not isinstance(model, SSRT):
        model = load_weights(model, scale=scale, window=window)
    elif scale not in (None, model.config.scale):
        raise SSRTError(f"this network is for x{model.config.scale}, not x{scale}")
    return Upscaler(create_engine(model, engine, device, precision))
