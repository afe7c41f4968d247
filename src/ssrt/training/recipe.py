"""Recipes: everything that decides what a training run learns, read from TOML."""

import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

from ssrt.errors import SSRTError, naming
from ssrt.model import Config
from ssrt.schema import check_types, from_mapping, require

VERSION = 1


@dataclass(frozen=True, kw_only=True)
class Data:
    """What a batch holds."""

    batch: int = 32
    """Pairs in a step."""
    height: int = 48
    """The height of an input patch."""
    width: int = 96
    """The width of an input patch."""
    single_share: float = 0.0
    """The share of pairs that are made from a single photograph."""
    overlap: bool = False
    """Cut the right patch where it best overlaps the left one, not from the same columns."""
    jitter: int = 0
    """Move the right patch sideways by up to this many input pixels, in sub-pixel steps."""

    def __post_init__(self) -> None:
        check_types(self)
        for name in ("batch", "height", "width"):
            require(getattr(self, name) > 0, name, getattr(self, name), "at least 1")
        require(0 <= self.single_share <= 1, "single_share", self.single_share, "from 0 to 1")
        require(self.jitter >= 0, "jitter", self.jitter, "at least 0")


@dataclass(frozen=True, kw_only=True)
class Optimiser:
    """How the weights move. The rate rises over the warm-up, then falls along a cosine."""

    name: Literal["adamw", "muon"] = "adamw"
    """`muon` takes the 1x1 convolutions, at the same rate, and leaves the rest to AdamW."""
    rate: float = 2e-3
    final_rate: float = 1e-6
    warmup_steps: int = 0
    beta1: float = 0.9
    beta2: float = 0.9
    weight_decay: float = 1e-4
    """Biases and other vectors do not decay."""

    def __post_init__(self) -> None:
        check_types(self)
        for name in ("rate", "final_rate", "warmup_steps", "weight_decay"):
            require(getattr(self, name) >= 0, name, getattr(self, name), "at least 0")
        for name in ("beta1", "beta2"):
            require(0 <= getattr(self, name) < 1, name, getattr(self, name), "at least 0 and below 1")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A training run. The defaults are the paper's."""

    version: int = VERSION
    """The version of the recipe format."""
    seed: int = 0
    steps: int = 200_000
    checkpoint_every: int = 1000
    """Steps between checkpoints, each of which is validated."""
    start: Literal["paper", "quick"] = "paper"
    """`quick` starts from weights that suit a short run, with the merges wide open."""
    model: Config = field(default_factory=Config)
    data: Data = field(default_factory=Data)
    optimiser: Optimiser = field(default_factory=Optimiser)

    def __post_init__(self) -> None:
        check_types(self)
        require(self.version == VERSION, "version", self.version, f"{VERSION} in this release of ssrt")
        require(self.seed >= 0, "seed", self.seed, "at least 0")
        for name in ("steps", "checkpoint_every"):
            require(getattr(self, name) > 0, name, getattr(self, name), "at least 1")


def read_recipe(name: str) -> Recipe:
    """Read a bundled recipe by its name, or a TOML file."""
    bundled = {path.stem: path for path in sorted(Path(__file__).with_name("recipes").glob("*.toml"))}
    path = bundled.get(name, Path(name))
    if not path.exists():
        raise SSRTError(f"{name}: no such file, nor a bundled recipe ({', '.join(bundled)})")
    with naming(path):
        try:
            values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
        except (tomllib.TOMLDecodeError, UnicodeDecodeError) as error:
            raise SSRTError(f"not valid TOML in UTF-8 ({error})") from error
        if not values:
            raise SSRTError("the recipe is empty")
        return from_mapping(Recipe, values)
