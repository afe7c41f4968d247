"""A run's models. Only a model's file, or running a model, imports torch."""

import hashlib
import math
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from ssrt.choices import BICUBIC, NEAREST_FLOATS, SCALES
from ssrt.inputs.stereo_input import StereoInput
from ssrt.jobs.request import Request
from ssrt.weights.bundled import (
    DEFAULT_MODEL,
    DEFAULT_SCALE,
    LARGE_MODEL_BYTES,
    LARGE_MODEL_PIXELS,
    LARGE_MODELS,
    PHOTO_MODEL,
    SMALL_MODEL,
    bundled_models,
    locate,
)

if TYPE_CHECKING:
    from ssrt.detail.transfer import DetailTransfer
    from ssrt.upscaler.upscaler import Upscaler


def fingerprint(model: str, scale: int) -> str:
    """Return a digest of a model's weights."""
    return hashlib.sha256(b"" if model == BICUBIC else locate(model, scale).read_bytes()).hexdigest()


def detail_digest(path: Path) -> str:
    """Return the digest that stands for a detail model. An ONNX file may keep its weights in `NAME.data`."""
    parts = filter(Path.is_file, [path, Path(f"{path}.data")])
    return hashlib.sha256(b"".join(map(Path.read_bytes, parts))).hexdigest()[:16]


def _open_detail(request: Request) -> "DetailTransfer | None":
    if request.detail is None:
        return None
    from ssrt.detail.transfer import DetailTransfer
    from ssrt.engines.hardware import use_threads

    use_threads(request.threads)
    return DetailTransfer(request.detail, request.detail_strength, request.device, request.precision)


class Models:
    """The model that a request names or, if it names none, the bundled ones. Each is loaded once."""

    def __init__(self, request: Request, detail: "DetailTransfer | None" = None) -> None:
        self._request = request
        self._loaded: dict[str, Upscaler] = {}
        name = request.model or DEFAULT_MODEL
        self.file = None if name in (BICUBIC, *bundled_models()) else locate(name, None)
        """The weights file, if the model is the user's own."""
        self.detail_file = Path(request.detail) if request.detail else None
        self._detail = detail or _open_detail(request)
        self.scales = (
            self.upscaler(name).network_scales if self.file else [*bundled_models().get(name, SCALES)]
        )
        self.scale = request.scale or max(self.scales)
        self.scales_freely = not self.file and DEFAULT_SCALE in self.scales
        """Whether the default scale may be any that suits the input, and not only the weights' own."""

    @cached_property
    def on_gpu(self) -> bool:
        """Whether the networks run on a GPU."""
        request = self._request
        if request.device == "cpu" or request.engine == "native" or request.precision in NEAREST_FLOATS:
            return False
        from ssrt.engines.hardware import choose_device

        return choose_device(request.device).type != "cpu"

    @cached_property
    def gpu_bytes(self) -> float:
        """The memory of an NVIDIA GPU in this machine. A cluster's, or Apple's, is taken to be enough."""
        import torch

        from ssrt.engines.hardware import choose_device

        if not torch.cuda.is_available() or (device := choose_device(self._request.device)).type != "cuda":
            return math.inf
        return torch.cuda.get_device_properties(device).total_memory

    def choose(self, stereo_input: StereoInput) -> str:
        """Return the model that the request names, or else the best that a user would wait for."""
        if self._request.model:
            return self._request.model
        small = PHOTO_MODEL if self._request.denoise or stereo_input.is_degraded else SMALL_MODEL
        first = stereo_input.first
        pixels = math.prod(first.view_size)
        is_quick = not first.video and pixels <= LARGE_MODEL_PIXELS
        is_large = is_quick or (self.on_gpu and pixels * LARGE_MODEL_BYTES < self.gpu_bytes)
        return LARGE_MODELS[small] if is_large else small

    def upscaler(self, name: str) -> "Upscaler":
        """Load a model, or return the one loaded earlier."""
        if name not in self._loaded:
            from ssrt.engines.hardware import use_threads
            from ssrt.upscaler.upscaler import open_model

            request = self._request
            use_threads(request.threads)
            self._loaded[name] = open_model(
                name,
                request.scale,
                request.window,
                request.engine,
                request.device,
                request.precision,
                self._detail,
            )
        return self._loaded[name]

    @cached_property
    def file_digest(self) -> str | None:
        """The digest that stands for the user's own weights in an output's record."""
        return fingerprint(str(self.file), self.scales[0])[:16] if self.file else None

    @cached_property
    def detail_digest(self) -> str | None:
        return detail_digest(self.detail_file) if self.detail_file else None
