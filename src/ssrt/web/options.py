"""From what the page asks for to a request."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, replace
from functools import lru_cache
from typing import Any

from ssrt.choices import BICUBIC, SCALES
from ssrt.jobs.models import Models
from ssrt.jobs.request import Request
from ssrt.schema import from_mapping, require
from ssrt.weights.bundled import DEFAULT_MODEL, FAST_MODEL, PHOTO_MODEL

_SET_BY_THE_COMMAND = {"engine", "device", "precision", "threads", "window", "overwrite"}


@dataclass(frozen=True)
class ModelChoice:
    """An entry of the page's list of models. `model` is what `--model` takes, or None to go by the file."""

    title: str
    model: str | None
    scales: tuple[int, ...] = SCALES


class Options:
    """The options that `ssrt ui` was started with, and the models that were used last."""

    def __init__(self, started: Request) -> None:
        self._started = started
        self._cached = lru_cache(maxsize=4)(lambda request, _: Models(request))
        given = Models(started)
        own = [ModelChoice(given.file.name, started.model, tuple(given.scales))] if given.file else []
        self.detail = given.detail_file and {"title": given.detail_file.stem, "digest": given.detail_digest}
        """The detail model on offer. Settings name it by its digest, which no other model can pass for."""
        self.models = [
            *own,
            ModelChoice("Automatic", None),
            ModelChoice("Photo: for what cameras save", PHOTO_MODEL),
            ModelChoice("Clean: for sharp, lossless pictures", DEFAULT_MODEL),
            ModelChoice("Bicubic: no network", BICUBIC),
            ModelChoice("Fast: for long videos", FAST_MODEL),
        ]

    def request(self, settings: Mapping[str, Any]) -> Request:
        """Check the page's settings, which may name no files but those given to the command."""
        model = settings.get("model")
        require(model in [each.model for each in self.models], "the model", model, "one of the page's")
        detail = settings.get("detail")
        offered = self.detail and self.detail["digest"]
        require(
            detail in (None, offered), "the detail model", detail, "the one that the page was started with"
        )
        fixed = {name: value for name, value in asdict(self._started).items() if name in _SET_BY_THE_COMMAND}
        window = self._started.window if model == self._started.model else None
        return from_mapping(
            Request, {**settings, **fixed, "window": window, "detail": detail and self._started.detail}
        )

    def models_for(self, request: Request, purpose: str = "jobs") -> Models:
        """Return the models for a request. Each `purpose` has its own, since each has a thread of its own."""
        names = "model", "scale", "denoise", "window", "detail", "detail_strength"
        chosen = {name: getattr(request, name) for name in names}
        return self._cached(replace(self._started, **chosen), purpose)
