"""The weights that a run starts from."""

import logging
import re
from dataclasses import replace

import torch
from torch import nn

from ssrt.model import SSRT, Config
from ssrt.model.merge import CrossMerge
from ssrt.model.neighbourhood import NeighbourhoodAttention
from ssrt.training.growing import grow, zero_biases
from ssrt.training.recipe import Recipe
from ssrt.weights.storage import load_nearest_scale

log = logging.getLogger(__name__)


def initial_model(recipe: Recipe) -> SSRT:
    """Return a fresh network, or one to fine-tune. The result depends only on the recipe."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(recipe.seed)
        if recipe.weights is not None:
            return _take_over(recipe.weights, recipe)
        model = SSRT(recipe.model)
        if recipe.start == "quick":
            _start_quickly(model)
    return model


def _take_over(weights: str, recipe: Recipe) -> SSRT:
    source = load_nearest_scale(weights, recipe.model.scale)
    before = source.config
    model, new = grow(source, recipe.applied_to(before))
    if recipe.model != Config(scale=recipe.model.scale):
        _announce(weights, "its network replaces the recipe's", recipe.model, model.config)
    _announce(weights, "the recipe changes", replace(before, scale=model.config.scale), model.config)
    if before.scale != model.config.scale:
        log.info("%s: these weights are for x%d, so the upsampler is resampled", weights, before.scale)
    if new:
        layers = dict.fromkeys(re.sub(r"\b\d+\b", "*", name) for name in new)
        log.info("%s: %s parameters are new: %s", weights, f"{sum(new.values()):,}", ", ".join(layers))
    return model


def _announce(weights: str, event: str, before: Config, after: Config) -> None:
    values = ((key, old, getattr(after, key)) for key, old in vars(before).items())
    if differences := [f"{key} from {old!r} to {new!r}" for key, old, new in values if old != new]:
        log.info("%s: %s: %s", weights, event, ", ".join(differences))


def _start_near_bicubic(model: SSRT) -> None:
    last = [layer for layer in model.upsampler if isinstance(layer, nn.Conv2d)][-1]
    last.weight.mul_(0.1)
    zero_biases(last)


def _start_quickly(model: SSRT) -> None:
    """Skip what a short run would spend its first steps on, or never find."""
    _start_near_bicubic(model)

    # Features begin as local contrast, not as brightness, which would dominate every norm and cosine.
    stem = model.stem.weight
    by_colour = stem.view(len(stem), 3, -1)
    by_colour.sub_(0.9 * by_colour.mean(dim=2, keepdim=True)).mul_(3)
    assert model.stem.bias is not None
    model.stem.bias.copy_(-0.45 * stem.sum(dim=(1, 2, 3)))

    # Cosines times 1 can only blur a neighbourhood; selecting from it takes a larger factor.
    for attention in model.modules():
        if isinstance(attention, NeighbourhoodAttention):
            attention.temperature.fill_(5)

    # Merges begin wide open, matching and passing on unblurred features. From small gains and random
    # kernels, the network learns to do without the other view before that view is of any use.
    for merge in model.modules():
        if isinstance(merge, CrossMerge):
            merge.beta.fill_(1)
            merge.gamma.fill_(1)
            zero_biases(merge)
            for projection in (merge.match, merge.value):
                nn.init.dirac_(projection.depthwise.weight, groups=projection.depthwise.groups)
