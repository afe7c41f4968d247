"""Recipes: everything that decides what a training run learns."""

import math
from dataclasses import dataclass, field, replace
from typing import Literal

from ssrt.datasets.camera.settings import Camera
from ssrt.model import Config
from ssrt.schema import check_types, require

VERSION = 2

FREE_TO_CHANGE = ("micro_batch", "activation_checkpointing", "start", "layers")
"""Settings that change nothing but rounding once a run has begun, so a resumed run may have others."""


def _require_range(settings: object, names: str, least: float, below: float = math.inf) -> None:
    rule = f"at least {least}" + (f" and below {below}" if below < math.inf else "")
    for name in names.split():
        value = getattr(settings, name)
        require(value is None or least <= value < below, name, value, rule)


def _require_fraction(settings: object, names: str) -> None:
    for name in names.split():
        require(0 <= getattr(settings, name) <= 1, name, getattr(settings, name), "from 0 to 1")


@dataclass(frozen=True, kw_only=True)
class Data:
    """What a batch holds."""

    batch: int = 32
    """The batch size: pairs in a step, over all processes."""
    height: int = 48
    """The height of an input patch."""
    width: int = 96
    """The width of an input patch."""
    degradation: Literal["bicubic", "sensor"] = "bicubic"
    """How inputs are made: MATLAB's downscale, or the `sensor` of `[camera]`."""
    alone: float = 0.0
    """The fraction of pairs in which a view is paired with itself, as a mono picture is."""
    grey: float = 0.0
    """The fraction of pairs that are turned to black and white."""
    overexposed: float = 0.0
    """The fraction of pairs that are brightened.

    The `sensor`'s lens gets their light before it is clipped.
    """
    mismatched: float = 0.0
    """The fraction of pairs in which one view has another white balance, or is unrelated or blank."""
    sharpen: float = 0.0
    """The amount of an unsharp mask that the ground truth gets once its inputs are made."""
    halve_middlebury: bool = False
    """Shrink `im0` and `im1` pairs to half their size first, as the paper does."""
    sizes: tuple[float, ...] = (1.0,)
    """Train on a copy of each picture at each of these fractions of its size.

    Every other copy of a single photograph is transposed.
    """
    overlap: bool = False
    """Cut the right patch where it best overlaps the left one, not from the same columns."""
    jitter: int = 0
    """Move the right patch sideways by up to this many input pixels, in sub-pixel steps."""
    candidates: int = 1
    """The number of random patches from which the most detailed is taken, since blank ones teach little."""
    flips: bool = True
    """Flip half the pairs upside down, and mirror half, which also swaps their views."""
    shuffle_colours: bool = True
    """Put red, green and blue in a random order."""
    mixup: float = 0.0
    """The probability that a step blends each of its pairs with another."""
    mixup_alpha: float = 0.6
    """The parameter of the Beta(alpha, alpha) distribution that mixup's blending weights come from."""

    def __post_init__(self) -> None:
        check_types(self)
        _require_range(self, "batch height width candidates", 1)
        are_fractions = bool(self.sizes) and all(0 < each <= 1 for each in self.sizes)
        require(are_fractions, "sizes", self.sizes, "a list of numbers above 0 and at most 1")
        _require_range(self, "jitter sharpen", 0)
        _require_range(self, "mixup_alpha", 0.01)
        _require_fraction(self, "mixup alone grey overexposed mismatched")


@dataclass(frozen=True, kw_only=True)
class Synthetic:
    """Pairs made from single photographs. Values are sampled up to these limits; lengths are input pixels."""

    share: float = 0.0
    """The fraction of pairs that are synthetic."""
    drawn: float = 0.0
    """The fraction of their source pictures that are drawings of shapes and lettering."""
    speckled: float = 0.0
    """The fraction of their layers that get specks, like sunlit leaves too small to resolve."""
    layers: int = 2
    """Shapes cut from other photographs, which float in front of the background and occlude it."""
    disparity: float = 6.0
    """The largest disparity of a layer, of either sign."""
    slant: float = 0.0
    """The largest change in a layer's disparity for each pixel down. Across, it is 0.6 of that."""
    row_offset: float = 0.5
    """The largest vertical offset between the views."""
    exposure: float = 0.05
    """The views' relative difference in brightness."""

    def __post_init__(self) -> None:
        check_types(self)
        _require_fraction(self, "share")
        _require_range(self, "layers disparity row_offset", 0, 1000)
        _require_range(self, "exposure drawn speckled slant", 0, 1)


@dataclass(frozen=True, kw_only=True)
class Optimiser:
    """The optimiser. The learning rate rises over the warm-up, holds, then falls along a cosine."""

    name: Literal["adamw", "muon"] = "adamw"
    """With `muon`, Muon takes the 1x1 convolutions and AdamW the rest."""
    rate: float = 2e-3
    """The peak learning rate."""
    adamw_share: float = 1.0
    """AdamW's fraction of the learning rate. Beside Muon, AdamW holds the gains, which are easily upset."""
    depthwise_share: float | None = None
    """The fraction for the depthwise convolutions, in place of `adamw_share`."""
    attention_share: float | None = None
    """The fraction for the attentions' temperatures and position biases."""
    upsampler_share: float | None = None
    """The fraction for the upsampler."""
    normalised: bool = False
    """Scale each step's gradient to a length of 1, so that no batch can wreck the run."""
    final_rate: float = 1e-6
    """The learning rate at the end."""
    warmup_steps: int = 0
    """The steps of linear warm-up."""
    hold: float = 0.0
    """The fraction of the run for which the learning rate stays at its peak. With 1 it never falls.

    Below 0, the run begins partway down the cosine.
    """
    momentum: float = 0.95
    """Muon's momentum."""
    beta1: float = 0.9
    """AdamW's first beta."""
    beta2: float = 0.9
    """AdamW's second beta."""
    weight_decay: float = 1e-4
    """Weight decay, which biases and other vectors do not get."""

    def __post_init__(self) -> None:
        check_types(self)
        _require_range(self, "rate adamw_share final_rate warmup_steps weight_decay", 0)
        _require_range(self, "depthwise_share attention_share upsampler_share", 0)
        _require_range(self, "beta1 beta2 momentum", 0, 1)
        require(-math.inf < self.hold <= 1, "hold", self.hold, "at most 1")


@dataclass(frozen=True, kw_only=True)
class Loss:
    """The terms of the loss, each with its weight."""

    absolute: float = 1.0
    """The weight of the mean absolute error (L1)."""
    squared: float = 0.0
    """The weight of each picture's root-mean-square error, which is what PSNR measures."""
    coarse: float = 0.0
    """The weight of the error averaged over each input pixel, which keeps invented detail to the input."""
    spectral: float = 0.0
    """The weight of the error's mean amplitude over all spatial frequencies, which favours fine detail."""
    colour: float = 0.0
    """The weight of the error in hue and saturation, averaged over each input pixel."""
    stray_colour: float = 0.0
    """The weight of small patches of colour that the ground truth lacks."""
    texture: float = 0.0
    """The levels, of 255, of the input's own texture to keep where the ground truth cannot be predicted."""
    stability: float = 0.0
    """The weight of a result's change when its own view gets 3 levels of noise. Doubles the work."""
    agreement: float = 0.0
    """The weight of the difference between the two views' fine errors, where they show the same place.

    Synthetic layers then lie at whole pixels with no slant, so that those places are known.
    """
    excess_power: float = 0.0
    """The weight of amplitude in 16x16 local spectra that the ground truth lacks, such as a weave."""
    missing_power: float = 0.0
    """The weight of amplitude in those spectra that the result lacks."""
    grid: float = 0.0
    """The weight of any error that repeats with every input pixel, a pattern that LPIPS rewards."""
    perceptual: float = 0.0
    """The weight of LPIPS, which needs the `lpips` extra and downloads VGG16."""
    pixel_discriminator: float = 0.0
    """The strength of a GAN loss on pixels, as a fraction of the length of LPIPS's gradient."""
    feature_discriminator: float = 0.0
    """The strength of a GAN loss on VGG16's features, as such a fraction."""
    discriminator_rate: float = 2e-4
    """The discriminators' peak learning rate."""
    teacher: str | None = None
    """Distillation: a model, by bundled name or path, whose results are mixed into the ground truth."""
    taught: float = 0.5
    """The distillation weight: the teacher's fraction of the target."""

    def __post_init__(self) -> None:
        check_types(self)
        _require_range(self, " ".join(name for name in vars(self) if name != "teacher"), 0)
        has_reference = self.perceptual > 0 or not (self.pixel_discriminator or self.feature_discriminator)
        require(has_reference, "perceptual", self.perceptual, "above 0 beside a discriminator")
        _require_fraction(self, "taught")


@dataclass(frozen=True, kw_only=True)
class Recipe:
    """A training run."""

    version: int = VERSION
    """The version of the recipe format."""
    seed: int = 0
    """The seed of the starting weights and of every batch."""
    steps: int = 200_000
    """The budget, in optimiser steps."""
    minutes: float | None = None
    """A budget in minutes, in place of `steps`."""
    checkpoint_every: int = 1000
    """Steps between checkpoints, each of which is validated."""
    start: Literal["paper", "quick"] = "paper"
    """The initialisation. `quick` suits a short run, and starts with the merges wide open."""
    weights: str | None = None
    """Weights to fine-tune, by bundled name or path. They decide the network, but for `model.scale`."""
    model_changes: tuple[str, ...] = ()
    """The `[model]` keys that override `weights`. By default, those for blocks that your own files set."""
    grow: bool = False
    """Grow `weights` into the whole network of `[model]`, which at first gives nearly their results."""
    layers: str | None = None
    """A Python file whose classes `[model]` may name. **It is imported, so its code runs.**"""
    stochastic_depth: float = 0.0
    """The probability that a step skips a stage, with its merge."""
    average: float = 0.0
    """The decay of an exponential moving average (EMA) of the weights, which is then validated and saved."""
    activation_checkpointing: bool | None = None
    """Keep only each stage's input for the backward pass. By default, where a GPU's memory needs that."""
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
        known = set(self.model_changes) <= vars(self.model).keys()
        require(known, "model_changes", self.model_changes, "keys of [model]")
        _require_range(self, "seed", 0, 2**63)
        _require_range(self, "steps checkpoint_every micro_batch", 1)
        _require_range(self, "stochastic_depth average", 0, 1)
        require(self.minutes is None or 0 < self.minutes < math.inf, "minutes", self.minutes, "above 0")

    def applied_to(self, trained: Config) -> Config:
        """Return the network that this recipe makes of a trained one."""
        changes = {key: getattr(self.model, key) for key in ("scale", *self.model_changes)}
        if self.model.stages != trained.stages and "stages" in changes:
            changes.setdefault("merges", min(len(trained.merging_stages), self.model.stages - 1))
        if "channels" in changes:
            copies = max(self.model.channels // trained.channels, 1)
            changes.setdefault("channel_heads", copies * trained.channel_heads)
        return self.model if self.grow else replace(trained, **changes)

    @property
    def truth_size(self) -> tuple[int, int]:
        """The height and the width of a patch of ground truth."""
        return self.model.scale * self.data.height, self.model.scale * self.data.width

    def fraction_done(self, step: int, seconds: float) -> float:
        """Return the fraction of the run's budget that the given steps and seconds make up."""
        return min(1.0, step / self.steps if self.minutes is None else seconds / 60 / self.minutes)
