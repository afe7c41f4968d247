"""`ssrt.load`, and the upscaler that it returns."""

import copy
import os
from collections.abc import Iterable, Sequence
from typing import Any, TypeVar

import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from ssrt.choices import BICUBIC, SCALES, Converge, Search, check_detail, check_processing, check_search
from ssrt.detail.models import DetailSource
from ssrt.detail.transfer import DetailTransfer
from ssrt.engines import Engine, create_engine
from ssrt.engines.bicubic import BicubicEngine
from ssrt.engines.choice import check_engine, precision_for
from ssrt.engines.hardware import choose_device
from ssrt.errors import SSRTError
from ssrt.geometry.shots import AlignOptions, estimate_alignment
from ssrt.media.layouts import Pixels, Size
from ssrt.model import SSRT
from ssrt.notices import inform, warn
from ssrt.progress import Progress, ignore
from ssrt.schema import require
from ssrt.upscaler.memory import fits_in_memory
from ssrt.upscaler.processing import Processing
from ssrt.upscaler.sizing import Sizing
from ssrt.upscaler.step import Step, require_one_size
from ssrt.upscaler.views import to_tensors, to_unit
from ssrt.weights.bundled import DEFAULT_MODEL, DEFAULT_SCALE, bundled_models, model_for_view
from ssrt.weights.storage import load_weights

Picture = TypeVar("Picture", Image.Image, NDArray[Any], Tensor)


class Upscaler:
    """A model, ready to enlarge stereo pairs. Make one with `ssrt.load`."""

    def __init__(
        self,
        model: str | SSRT,
        network_scales: Sequence[int],
        scale: float,
        engine: str,
        device: str,
        precision: str,
        detail: DetailTransfer | None,
    ) -> None:
        self.scale: Any = int(scale) if scale == int(scale) else scale
        self.network_scales = network_scales
        self._model = model
        """A network, a bundled model's name, or `bicubic`."""
        self._engine_options = engine, device, precision
        self.detail = detail
        self._engines: dict[tuple[str | SSRT, int, str], Engine] = {}
        self._is_too_large = dict[tuple[Engine, Size, Size], bool]()
        """What was found of each size on a GPU, so that a video never changes its device."""

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_engines": {}, "_is_too_large": {}}

    def engine_for(self, sizing: Sizing, view: Size = (1, 1), kept: tuple[float, float] = (1, 1)) -> Engine:
        """Return the engine of the cheapest network that is large enough. Each is prepared on first use."""
        scale = sizing.network_scale(self.network_scales, view, kept)
        model = model_for_view(self._model, scale, view) if isinstance(self._model, str) else self._model
        if not sizing.needs_network(view, kept):
            model, scale = BICUBIC, 1
        name, device, precision = self._engine_options
        engine = self._engine(model, scale, device)
        if engine.device.type == "cpu" or device != "auto" or name == "triton" or precision == "fp16":
            return engine
        if (
            case := (engine, sizing.network_input(view, kept), sizing.stored_size(view, kept))
        ) not in self._is_too_large:
            self._is_too_large[case] = not fits_in_memory(*case)
            if self._is_too_large[case]:
                inform(f"using the CPU, since a {view[0]}x{view[1]} pair does not fit in the GPU's memory")
        return self._engine(model, scale, "cpu") if self._is_too_large[case] else engine

    def _engine(self, model: str | SSRT, scale: int, device: str) -> Engine:
        if (model, scale, device) not in self._engines:
            self._engines[model, scale, device] = self._create_engine(model, scale, device)
        return self._engines[model, scale, device]

    def _create_engine(self, model: str | SSRT, scale: int, device: str) -> Engine:
        engine, _, precision = self._engine_options
        if model == BICUBIC:
            check_engine(engine)
            precision_for("auto", precision, chosen := choose_device(device))
            return BicubicEngine(scale, chosen, "fp32")
        network = model if isinstance(model, SSRT) else load_weights(model, scale=scale)
        return create_engine(network, engine, device, precision)

    @property
    def engine(self) -> str:
        return self.engine_for(Sizing(self.scale)).name

    @property
    def device(self) -> str:
        return str(self.engine_for(Sizing(self.scale)).device)

    @property
    def precision(self) -> str:
        return self.engine_for(Sizing(self.scale)).precision

    def prepare(
        self, frames: Iterable[tuple[Pixels, Pixels]], processing: Processing, *, is_video: bool = False
    ) -> Step:
        """Estimate the alignment of a photo or a video once, and return the step that upscales each frame."""
        aspect = processing.sizing.shown_aspect
        alignment = estimate_alignment(frames, processing.alignment, aspect, one_shot=not is_video)
        return Step(self.engine_for, processing, alignment, self.detail, is_video=is_video)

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
        increment n, with which matches may lie up to 2n rows above or below; `auto` finds out where they lie.
        `progress` is given the fraction done. The rest are the options of `ssrt upscale`, and a batch is
        aligned as one shot.
        """
        check_search(search)
        check_processing(size=size, denoise=denoise, converge=converge)
        require(callable(progress), "progress", progress, "a function")
        first, second = to_tensors(left), to_tensors(right)
        require_one_size(first, second)
        arrays = (
            (to_unit(each).movedim(0, -1).cpu().numpy() for each in view.samples) for view in (first, second)
        )
        sizing = Sizing(self.scale, size and (size[0], size[1]))
        processing = Processing(sizing, AlignOptions(align, converge, match_colour), denoise, search)
        step = self.prepare(zip(*arrays, strict=True), processing)
        if step.alignment.unmatched:
            warn("the views have too few matching points, so they are left as they are")
        return step.upscale(first, second, 0, progress)


def open_model(
    model: str | os.PathLike[str] | SSRT,
    scale: float | None,
    window: int | None,
    engine: str,
    device: str | torch.device,
    precision: str,
    detail: DetailTransfer | None = None,
) -> Upscaler:
    """Do what `load` does, but leave each engine to be prepared when it is first needed."""
    check_processing(scale=scale)
    require(isinstance(model, str | os.PathLike | SSRT), "model", model, "a name, a path or an SSRT module")
    options = engine, str(device), precision, detail
    if model == BICUBIC:
        return Upscaler(BICUBIC, SCALES, scale or DEFAULT_SCALE, *options)
    if isinstance(model, str) and DEFAULT_SCALE in bundled_models().get(model, {}) and window is None:
        return Upscaler(model, [*bundled_models()[model]], scale or DEFAULT_SCALE, *options)
    whole = int(scale) if scale is not None and scale in SCALES else None
    network = (
        copy.deepcopy(model) if isinstance(model, SSRT) else load_weights(model, scale=whole, window=window)
    )
    own_scale = network.config.scale
    if scale is not None and (scale > own_scale or whole not in (None, own_scale)):
        raise SSRTError(f"this network is for x{own_scale}, not x{scale:g}")
    return Upscaler(network, [own_scale], scale or own_scale, *options)


def load(
    model: str | os.PathLike[str] | SSRT = DEFAULT_MODEL,
    *,
    scale: float | None = None,
    engine: str = "auto",
    device: str | torch.device = "auto",
    precision: str = "auto",
    window: int | None = None,
    detail: DetailSource | None = None,
    detail_strength: float = 1,
) -> Upscaler:
    """Make an upscaler from a bundled model's name, `"bicubic"`, a weights file or an `SSRT` module.

    `scale` is from 1 to 4, and defaults to 4 or the weights' own. `precision` is `fp32`, `bf16`, `fp16`,
    `int16` or `int8`, and `auto` takes the device's fastest. `window` is for the authors' files. `detail` is
    a single-view upscaler whose fine detail both eyes get: a `.pth`, `.safetensors` or `.onnx` file, or a
    function of (1, 3, height, width).
    """
    check_detail(detail, detail_strength)
    transfer = None if detail is None else DetailTransfer(detail, detail_strength, str(device), precision)
    upscaler = open_model(model, scale, window, engine, device, precision, transfer)
    upscaler.engine_for(Sizing(upscaler.scale))  # An engine that cannot run is refused now.
    return upscaler
