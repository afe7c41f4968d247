"""The things in the page's queue, as they are stored."""

import secrets
import time
from dataclasses import dataclass, field
from typing import Any, Literal

VERSION = 1

State = Literal[
    "reading", "unclear", "refused", "skipped", "ready", "waiting", "running", "done", "failed", "cancelled"
]


def new_id() -> str:
    """Make a name for a folder, an item or a result."""
    return secrets.token_hex(6)


@dataclass
class Result:
    """Its files lie in `results/ID`. The ID follows from what made it, so a job that is repeated resumes."""

    id: str
    label: str
    files: list[str]
    reading: str
    """The item was read like this. See `Item.reading`."""
    settings: dict[str, Any]
    notes: list[str] = field(default_factory=list)
    is_whole: bool = True
    to_views: list[Any] | None = None
    """Each eye's matrix leads from the result's picture to the input's. A video has no such pictures."""
    made: float = field(default_factory=time.time)


@dataclass
class Item:
    """It is one file, or a left and a right one. Each lies in `files/ID`, under its own name."""

    files: list[str]
    folders: list[str]
    """The user's files lay in these, within what was dropped."""
    id: str = field(default_factory=new_id)
    added: float = field(default_factory=time.time)
    layout: str = "auto"
    swap: bool = False
    converge: float | None = None
    """The user set this depth by hand."""
    state: State = "reading"
    message: str = ""
    facts: dict[str, Any] = field(default_factory=dict)
    results: list[Result] = field(default_factory=list)
    job: dict[str, Any] | None = None
    """A waiting or running job has these settings, whatever is chosen later."""

    @property
    def reading(self) -> str:
        """It changes whenever the views do."""
        return " ".join([*(file.split("/")[1] for file in self.files), self.layout, str(self.swap)])
