"""Recipes: everything that decides what a training run learns."""

import math
from dataclasses import dataclass, field
from typing import Literal

from ssrt.datasets.camera.settings import Camera
from ssrt.model import Config
from ssrt.schema import check_types, require

VERSION = 1

FREE_TO_CHANGE = ("micro_batch", "activation_checkpointing")
"""Settings that trade memory for time and change only rounding, so a resumed run may have others."""


def _require_range(settings: object, names: str, least: float, below: float = math.inf) -> None:
    rule = f"at least {least}" + (f" and below {below}" if below < math.inf else "")
    for name in names.split():
        value = getattr(settings, name)
        require(value is None or least <= value < below, name, value, rule)


def _require_share(settings: object, names: str) -> None:
    for name in names.split():
        require(0 <= getattr(settings, name) <= 1, name, getattr(settings, name), "from 0 to 1")


@dataclass(frozen=True, kw_only=True)
class Data:
    """What a batch holds."""

    batch: int = 32
    """Pairs in a step, over all processes."""
    height: int = 48
    """The height of an input patch."""
    width: int = 96
    """The width of an input patch."""
    degradation: Literal["bicubic", "camera", "sensor"] = "bicubic"
    """Inputs are made by MATLAB's downscale, with a few fixed flaws besides, or by the recipe's `camera`."""
    alone: float = 0.0
    """The share of pairs in which a view is paired with itself, as a mono picture is."""
    grey: float = 0.0
    """The share of pairs that are turned to black and white."""
    overexposed: float = 0.0
    """The share of pairs that are brightened. The `sensor`'s lens gets their light before it is clipped."""
    mismatched: float = 0.0
    """The share of pairs in which one view has another white balance, or is unrelated or blank."""
    sharpen: float = 0.0
    """The amount of an unsharp mask that the truth gets once its inputs are made."""
    halve_middlebury: bool = False
    """Shrink `im0` and `im1` pairs to half their size first, as the paper does."""
    shrunk_copy: float = 0.0
    """Also train on a copy of each picture at this share of its size. A photograph's copy is transposed."""
    overlap: bool = False
    """Cut the right patch where it best overlaps the left one, not from the same columns."""
    jitter: int = 0
    """Move the right patch sideways by up to this many input pixels, in sub-pixel steps."""
    candidates: int = 1
    """Each pair is the most detailed of so many patches, since little is learnt from a blank one."""
    uses: int = 1
    """Each batch that the CPU makes is used so many times, up to 4, and flipped another way each time."""
    flips: bool = True
    """Flip half the pairs upside down, and mirror half, which also swaps their views."""
    shuffle_colours: bool = True
    mixup: float = 0.0
    """The probability that a step blends each of its pairs with another."""
    mixup_alpha: float = 0.6
    """Each pair's share of its blend is drawn from Beta(alpha, alpha)."""

    def __post_init__(self) -> None:
        check_types(self)
        _require_range(self, "batch height width candidates", 1)
        _require_range(self, "uses", 1, 5)
        _require_range(self, "jitter sharpen", 0)
        _require_range(self, "mixup_alpha", 0.01)
        _require_share(self, "mixup alone grey overexposed mismatched shrunk_copy")

    @property
    def takes_given_inputs(self) -> bool:
        """Tell whether a scene's own `lr_xS` views are used. `camera` always makes its own."""
        return self.degradation != "camera"


@dataclass(frozen=True, kw_only=True)
class Synthetic:
    """Pairs made from single photographs. Each draws its values up to these; lengths are input pixels."""

    share: float = 0.0
    """The share of pairs that are made so."""
    drawn: float = 0.0
    """The share of their pictures that are drawings of shapes and lettering, in place of photographs."""
    layers: int = 2
    """Shapes cut from other photographs, which float in front of the background and occlude it."""
    disparity: float = 6.0
    """Each layer has one, of either sign."""
    row_offset: float = 0.5
    exposure: float = 0.05
    """The views' relative difference in brightness."""

    def __post_init__(self) -> None:
        check_types(self)
        _require_share(self, "share")
        _require_range(self, "layers disparity row_offset", 0, 1000)
        _require_range(self, "exposure drawn", 0, 1)


@dataclass(frozen=True, kw_only=True)
class Optimiser:
    """How the weights move. The rate rises over the warm-up, holds, then falls along a cosine."""

    name: Literal["adamw", "muon"] = "adamw"
    """`muon` takes the 1x1 convolutions, and leaves the rest to AdamW."""
    rate: float = 2e-3
    adamw_share: float = 1.0
    """AdamW takes this share of the rate. Beside Muon it holds the gains, which are easily shaken."""
    final_rate: float = 1e-6
    warmup_steps: int = 0
    hold: float = 0.0
    """The share of the run for which the rate stays at `rate`. With 1 it never falls."""
    schedule_from: float = 0.0
    """The share of the schedule that an earlier run has done. This run's budget covers the rest."""
    beta1: float = 0.9
    beta2: float = 0.9
    weight_decay: float = 1e-4
    """Biases and other vectors do not decay."""

    def __post_init__(self) -> None:
        check_types(self)
        _require_range(self, "rate adamw_share final_rate warmup_steps weight_decay", 0)
        _require_range(self, "beta1 beta2", 0, 1)
        _require_share(self, "hold schedule_from")


@dataclass(frozen=True, kw_only=True)
class Loss:
    """These are added to the mean absolute error."""

    spectral: float = 0.0
    """This is the weight of the error's mean amplitude over all spatial frequencies."""
    colour: float = 0.0
    """The weight of the error in hue and saturation, averaged over each input pixel."""
    perceptual: float = 0.0
    """This is the weight of LPIPS, which needs the `lpips` extra and downloads VGG16."""
    perceptual_side: int | None = None
    """LPIPS sees only a square of so many pixels from one view, which moves with each step."""
    grid: float = 0.0
    """This is the weight of any error that repeats with every input pixel, which LPIPS rewards."""
    adversarial: float = 0.0
    """This is the weight of a discriminator's verdict. It learns beside the network."""
    discriminator_rate: float = 2e-4
    teacher: str | None = None
    """This model's results, by a bundled name or a path, are mixed into the truth."""
    taught: float = 0.5
    """They have this share."""

    def __post_init__(self) -> None:
        check_types(self)
        _require_range(self, "spectral colour perceptual grid adversarial discriminator_rate", 0)
        _require_range(self, "perceptual_side", 16)
        _require_share(self, "taught")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A training run."""

    version: int = VERSION
    """The version of the recipe format."""
    seed: int = 0
    steps: int = 200_000
    minutes: float | None = None
    """Train for this long, in place of `steps`."""
    checkpoint_every: int = 1000
    """Steps between checkpoints, each of which is validated."""
    start: Literal["paper", "quick"] = "paper"
    """`quick` starts from weights that suit a short run, with the merges wide open."""
    weights: str | None = None
    """Fine-tune these, in place of `start`. The network is theirs, but for `model.scale`."""
    deepen_to: int | None = None
    """Give `weights` this many stages if they have fewer. The new ones change nothing until they learn."""
    widen_to: int | None = None
    """Give `weights` this many channels if they have fewer. They compute the same until they learn."""
    stochastic_depth: float = 0.0
    """The probability that a step skips a stage, with its merge."""
    average: float = 0.0
    """The decay of a running average of the weights, which is then what is validated and saved."""
    activation_checkpointing: bool = False
    """Keep only each stage's input for the backward pass, and compute the rest again."""
    micro_batch: int | None = None
    """The most pairs in one pass; a step accumulates the gradients of its passes. None suits the device."""
    model: Config = field(default_factory=Config)
    data: Data = field(default_factory=Data)
    synthetic: Synthetic = field(default_factory=Synthetic)
    camera: Camera = field(default_factory=Camera)
    loss: Loss = field(default_factory=Loss)
    optimiser: Optimiser = field(default_factory=Optimiser)

    def __post_init__(self) -> None:
        check_types(self)
        require(self.version == VERSION, "version", self.version, f"{VERSION} in this release of ssrt")
        _require_range(self, "seed", 0, 2**63)
        _require_range(self, "steps checkpoint_every micro_batch deepen_to widen_to", 1)
        _require_range(self, "stochastic_depth average", 0, 1)
        require(self.minutes is None or 0 < self.minutes < math.inf, "minutes", self.minutes, "above 0")

    def share_done(self, step: int, seconds: float) -> float:
        """Return how much of the run's budget so many steps and seconds are."""
        return min(1.0, step / self.steps if self.minutes is None else seconds / 60 / self.minutes)
