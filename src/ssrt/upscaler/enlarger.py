"""One model at each of its scales, and the way of a pair through it."""

from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, NamedTuple

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.choices import Search
from ssrt.engines import Engine, create_engine
from ssrt.engines.bicubic import BicubicEngine
from ssrt.engines.choice import check_engine, precision_for
from ssrt.engines.hardware import choose_device
from ssrt.engines.search import Guide, SearchPlan
from ssrt.errors import SSRTError
from ssrt.geometry.colour import apply_curves
from ssrt.geometry.shots import Shot
from ssrt.model import SSRT
from ssrt.progress import Progress, ignore, part
from ssrt.upscaler.finishing import resample, restore_grain, with_bars
from ssrt.upscaler.framing import Framing
from ssrt.upscaler.guide import estimate_guide
from ssrt.upscaler.memory import require_memory
from ssrt.upscaler.views import View

FindSearch = Callable[[Tensor], SearchPlan]
"""It says where to look for the matches of a pair, (2, 3, height, width)."""


def searching(search: Search) -> FindSearch:
    """Return the search that `--search` asks for."""
    return estimate_guide if search == "auto" else lambda _: int(search)


class Treatment(NamedTuple):
    """All that is done to a pair besides running the network."""

    framing: Framing
    shot: Shot = Shot()
    denoise: float | None = None

    @property
    def kept(self) -> tuple[float, float]:
        """A crop keeps these shares of the width and the height."""
        return tuple(self.shot.correction.kept.tolist()) if self.shot.correction else (1, 1)


class Enlarger:
    """Each scale's engine is prepared when it is first needed. Only the way to make them is pickled."""

    def __init__(
        self,
        networks: Callable[[int], SSRT] | None,
        scales: Sequence[int],
        engine: str,
        device: str,
        precision: str,
    ) -> None:
        self.scales, self._networks, self._choices = scales, networks, (engine, device, precision)
        self._engines: dict[int, Engine] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_engines": {}}

    def engine(self, scale: int) -> Engine:
        """Return the engine for one of `scales`. With no networks, it is bicubic."""
        if scale not in self._engines:
            engine, device, precision = self._choices
            if self._networks:
                self._engines[scale] = create_engine(self._networks(scale), engine, device, precision)
            else:
                check_engine(engine)
                precision_for("auto", precision, chosen := choose_device(device))
                self._engines[scale] = BicubicEngine(scale, chosen, "fp32")
        return self._engines[scale]

    def enlarge(
        self, first: View, second: View, treatment: Treatment, search: FindSearch, progress: Progress = ignore
    ) -> tuple[Any, Any]:
        """Enlarge two views, and give each back as the kind that it was."""
        require_one_size(first, second)
        framing, (batch, _, height, width) = treatment.framing, first.colour.shape
        engine = self.engine(framing.network_scale(self.scales, (width, height), treatment.kept))
        size, frame = (
            each((width, height), treatment.kept) for each in (framing.picture_size, framing.stored_size)
        )
        require_memory(engine, width, height, batch, frame)
        finish = partial(resample, size=size, correction=treatment.shot.correction)
        has_alpha = first.alpha is not None or second.alpha is not None
        results, plan = [], None
        for index, pair in enumerate(torch.stack([first.colour, second.colour], dim=1)):
            if treatment.shot.curves is not None:
                matched = apply_curves(pair.movedim(1, -1).cpu().numpy(), treatment.shot.curves)
                pair = torch.from_numpy(matched).movedim(-1, 1)
            pair = pair.to(engine.device)
            plan = search(pair) if engine.model and engine.model.config.merging_stages else 0
            enlarged = _enlarge_colour(engine, pair, plan, part(progress, index, batch + has_alpha))
            if not enlarged.sum().isfinite():
                raise SSRTError("the network's result is not finite, so its weights must be damaged")
            if engine.model and treatment.denoise not in (None, 1):
                restore_grain(enlarged, pair, 1 - (treatment.denoise or 0))
            results.append(with_bars(finish(enlarged), frame, 0))
            del enlarged
        colours = results[0][:, None] if batch == 1 else torch.stack(results, dim=1)
        alphas: Sequence[Tensor | None] = [None, None]
        if has_alpha:
            opaque = torch.ones_like(first.colour[:1, :1])
            given = torch.cat([opaque if view.alpha is None else view.alpha for view in (first, second)])
            enlarged = _enlarge_alpha(engine, given.to(engine.device), plan or 0, part(progress, 1, 2))
            alphas = with_bars(finish(enlarged), frame, 1).chunk(2)
        return first.restore(colours[0], alphas[0]), second.restore(colours[1], alphas[1])


def _enlarge_colour(engine: Engine, pair: Tensor, search: SearchPlan, progress: Progress) -> Tensor:
    """With `--search auto`, a view beside a blank one is paired with itself, which scores higher."""
    if isinstance(search, Guide):
        blank = (pair.amin(dim=(2, 3)) == pair.amax(dim=(2, 3))).all(dim=1)
        if blank.sum() == 1:
            enlarged = engine(pair[~blank].repeat(2, 1, 1, 1), search, progress)
            return torch.where(blank.view(2, 1, 1, 1), pair[..., :1, :1], enlarged)
    return engine(pair, search, progress)


def _enlarge_alpha(engine: Engine, alphas: Tensor, search: SearchPlan, progress: Progress) -> Tensor:
    """Enlarge (2, 1, height, width) as a grey pair, but keep each value between those around it.

    That leaves solid areas exactly solid, and clear ones exactly clear.
    """
    most, least = (
        sign * F.interpolate(F.max_pool2d(sign * alphas, 3, stride=1, padding=1), scale_factor=engine.scale)
        for sign in (1, -1)
    )
    if not torch.equal(least, most):
        return (
            engine(alphas.expand(-1, 3, -1, -1), search, progress)
            .mean(dim=1, keepdim=True)
            .clamp_(least, most)
        )
    progress(1.0)
    return most


def require_one_size(first: View, second: View) -> None:
    """Refuse views that differ in size."""

    def describe(view: View) -> str:
        batch, _, height, width = view.colour.shape
        return f"{width}x{height}" if batch == 1 else f"a batch of {batch} at {width}x{height}"

    if first.colour.shape != second.colour.shape:
        raise SSRTError(f"left is {describe(first)} but right is {describe(second)}; crop them to one size")
