"""Which model upscales which file. Only a weights file, or running a model, takes importing torch."""

import hashlib
from functools import cached_property
from typing import TYPE_CHECKING

from ssrt.choices import BICUBIC, SCALES
from ssrt.jobs.request import Request
from ssrt.media.source import Sources
from ssrt.weights.bundled import DEFAULT_MODEL, DEFAULT_SCALE, PHOTO_MODEL, bundled_models, locate

if TYPE_CHECKING:
    from ssrt.upscaler.enlarger import Enlarger


class Models:
    """It has the model that was asked for or, if none was, the bundled one that suits each file."""

    def __init__(self, request: Request) -> None:
        self._request, self._loaded = request, dict[str, "Enlarger"]()
        self.file = (
            None if request.model in (None, BICUBIC, *bundled_models()) else locate(request.model or "", None)
        )
        """This is the weights file, if the model is the user's own."""
        self.scales = self.enlarger(request.model or DEFAULT_MODEL).scales if self.file else SCALES
        self.scale = request.scale or (self.scales[0] if self.file else DEFAULT_SCALE)

    def name(self, sources: Sources) -> str:
        """Choose the model for these files."""
        needs_cleaning = any(source.lossy for source in sources) or self._request.denoise
        return self._request.model or (PHOTO_MODEL if needs_cleaning else DEFAULT_MODEL)

    def remark(self, name: str) -> str:
        """Say why a model is used, if the user may not expect it."""
        is_unasked = name == PHOTO_MODEL and not (self._request.model or self._request.denoise)
        return (
            f"using the {name} model for lossy files; --model {DEFAULT_MODEL} is for sharp, clean ones"
            * is_unasked
        )

    def enlarger(self, name: str) -> "Enlarger":
        """Return a model, which is loaded only once."""
        if name not in self._loaded:
            from ssrt.engines.hardware import use_threads
            from ssrt.upscaler.upscaler import open_model

            asked = self._request
            use_threads(asked.threads)
            self._loaded[name], _ = open_model(
                name, asked.scale, asked.window, asked.engine, asked.device, asked.precision
            )
        return self._loaded[name]

    @cached_property
    def file_digest(self) -> str | None:
        """It stands for the user's own weights in an output's record."""
        return self.fingerprint(str(self.file), self.scales[0])[:16] if self.file else None

    def fingerprint(self, name: str, scale: int) -> str:
        """Return a digest that changes if the weights do."""
        return hashlib.sha256(b"" if name == BICUBIC else locate(name, scale).read_bytes()).hexdigest()
