"""Which model upscales which file."""

import hashlib
import logging
from collections.abc import Callable

from ssrt.media.source import Sources
from ssrt.upscaler import BICUBIC, Upscaler
from ssrt.weights import DEFAULT_MODEL
from ssrt.weights.bundled import PHOTO_MODEL, locate

log = logging.getLogger(__name__)


class Models:
    """The model that was asked for or, if none was, the bundled one that suits each file. Each loads once."""

    def __init__(self, asked: str | None, load: Callable[[str], Upscaler]) -> None:
        self._asked, self._load = asked, load
        first = DEFAULT_MODEL if asked is None else asked
        self._loaded = {first: load(first)}
        self.first = self._loaded[first]
        """The others have its size and its scale."""
        self.scale = self.first.scale

    def name(self, sources: Sources) -> str:
        """Of the model for these files."""
        if self._asked is not None:
            return self._asked
        return PHOTO_MODEL if any(source.lossy for source in sources) else DEFAULT_MODEL

    def upscaler(self, sources: Sources) -> Upscaler:
        """For these files."""
        if (name := self.name(sources)) not in self._loaded:
            log.info(
                "using the %s model for lossy files; --model %s is for sharp, clean ones", name, DEFAULT_MODEL
            )
            self._loaded[name] = self._load(name)
        return self._loaded[name]

    def fingerprint(self, sources: Sources) -> str:
        """Changes if the weights for these files do."""
        name = self.name(sources)
        weights = b"" if name == BICUBIC else locate(name, self.scale).read_bytes()
        return f"{hashlib.sha256(weights).hexdigest()} x{self.scale}"
