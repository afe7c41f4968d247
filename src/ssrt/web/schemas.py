"""The page's data: the settings that it sends, and the queue's items as they are stored."""

import hashlib
import json
import secrets
import time
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from ssrt.jobs.request import VIDEO_OPTIONS

Settings = dict[str, Any]
"""Fields of `Request`, which checks them. Those at their defaults are left out."""

State = Literal[
    "reading", "unclear", "refused", "skipped", "ready", "waiting", "running", "done", "failed", "cancelled"
]


def new_id() -> str:
    """Make a name for a folder, an item or a result."""
    return secrets.token_hex(6)


class _Strict(BaseModel):
    model_config = ConfigDict(extra="forbid")


class Selection(_Strict):
    """The items that a button acts on, by their IDs, and the settings chosen for all."""

    items: list[str] = []
    settings: Settings = {}


class PreviewQuery(_Strict):
    at: float = Field(ge=0, le=1, description="The fraction of a video's length")
    settings: Settings


class TileQuery(PreviewQuery):
    middle: tuple[int, int]
    width: int = Field(ge=1, le=512)
    height: int = Field(ge=1, le=512)


class Result(_Strict):
    """One job's files, in `results/ID`. The ID follows from the settings, so a repeated job resumes."""

    id: str
    label: str
    files: list[str]
    reading: str
    """The item's `reading` when the result was made."""
    settings: Settings
    notes: list[str] = []
    is_whole: bool = True
    to_views: list[Any] | None = None
    """For a photo: each eye's matrix from the result's coordinates to the input's."""
    made: float = Field(default_factory=time.time)


class QueueItem(_Strict):
    """One uploaded file, or a left and a right one. Each lies in `files/ID`, under its own name."""

    version: Literal[1] = 1
    files: list[str]
    folders: list[str]
    """The folders that the files were in, within what the user dropped."""
    id: str = Field(default_factory=new_id)
    added: float = Field(default_factory=time.time)
    layout: str = "auto"
    swap: bool = False
    converge: float | None = None
    """The depth that the user set by hand."""
    state: State = "reading"
    message: str = ""
    facts: dict[str, Any] = {}
    results: list[Result] = []
    job: Settings | None = None
    """The settings of a waiting or running job, which later choices do not change."""

    @property
    def reading(self) -> str:
        """A text that changes whenever the item's views do: with its files, its layout or its eye order."""
        return " ".join([*(file.split("/")[1] for file in self.files), self.layout, str(self.swap)])

    def set_state(self, state: State, message: str = "", job: Settings | None = None) -> None:
        self.state = state
        self.message = message
        self.job = job

    def own_settings(self, chosen: Settings) -> Settings:
        """Add this item's depth and eye order to the settings that were chosen for all."""
        ignored = () if self.facts.get("video") else VIDEO_OPTIONS
        settings = chosen | {"swap": self.swap or None}
        if self.converge is not None:
            settings |= {"converge": self.converge, "align": settings.get("align") is not False}
        return {name: value for name, value in settings.items() if value is not None and name not in ignored}

    def result_id(self, settings: Settings) -> str:
        digest = hashlib.sha256(json.dumps([self.reading, settings], sort_keys=True).encode())
        return f"{self.id}-{digest.hexdigest()[:10]}"
