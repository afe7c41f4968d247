"""The weights that a run starts from."""

import copy
import logging
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import nn

from ssrt.errors import SSRTError
from ssrt.model import SSRT
from ssrt.model.merge import CrossMerge
from ssrt.model.neighbourhood import NeighbourhoodAttention
from ssrt.model.stage import Stage
from ssrt.training.recipe import Recipe
from ssrt.training.widening import widen
from ssrt.weights.bundled import bundled_models
from ssrt.weights.storage import load_weights

log = logging.getLogger(__name__)


def initial_model(recipe: Recipe) -> SSRT:
    """Return a fresh network, or one to fine-tune. The result depends only on the recipe."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(recipe.seed)
        if recipe.weights is not None:
            deep = deepen(_take_over(recipe.weights, recipe), recipe.deepen_to or 0)
            return widen(deep, recipe.widen_to or 0)
        model = SSRT(recipe.model)
        if recipe.start == "quick":
            _start_quickly(model)
    return model


def _take_over(weights: str, recipe: Recipe) -> SSRT:
    scale = recipe.model.scale
    source = load_weights(weights, scale=scale if scale in bundled_models().get(weights, {}) else None)
    model = SSRT(replace(source.config, scale=scale))
    if model.config != recipe.model:
        log.info("%s: training this network, in place of the recipe's", weights)
    if source.config.scale != scale:
        resamples = model.config.upsampler == "direct"
        fate = "is resampled" if resamples else "starts afresh"
        log.info("%s: these weights are for x%d, so the upsampler %s", weights, source.config.scale, fate)
        if resamples:
            _resample_upsampler(source, model)
        else:
            _start_near_bicubic(model)
        source.upsampler = model.upsampler
    model.load_state_dict(source.state_dict())
    return model


def deepen(source: SSRT, stages: int) -> SSRT:
    """Return the same function with `stages` stages: copies with zero gains follow each old one."""
    before = source.config.stages
    if stages <= before:
        return source
    if stages % before:
        raise SSRTError(f"deepen_to must be a multiple of the weights' {before} stages, not {stages}")
    merges = [stage.merge for stage in source.stages if stage.merge is not None]
    model = SSRT(replace(source.config, stages=stages, merges=len(merges)))
    copies = stages // before
    if [index // copies for index in model.config.merging_stages] != source.config.merging_stages or any(
        (index + 1) % copies for index in model.config.merging_stages
    ):
        raise SSRTError("deepen_to needs weights whose merges are evenly spaced")
    model.stem = source.stem
    model.upsampler = source.upsampler
    for index, stage in enumerate(model.stages):
        old = source.stages[index // copies]
        assert isinstance(old, Stage)
        stage.blocks = blocks = copy.deepcopy(old.blocks)
        if stage.merge is not None and old.merge is not None:
            stage.merge = old.merge
        for name, weight in blocks.named_parameters():
            if index % copies and name.endswith(("beta", "gamma")):
                weight.detach().zero_()
    return model


def _resample_upsampler(source: SSRT, model: SSRT) -> None:
    """Interpolate a direct upsampler's kernels, one for each sub-pixel position, to a new scale."""
    before, after = source.config.shuffle, model.config.shuffle
    for old, new in zip(source.upsampler.parameters(), model.upsampler.parameters(), strict=True):
        places = old.view(3, before, before, -1).permute(0, 3, 1, 2)
        places = F.interpolate(places, size=after, mode="bicubic", antialias=True)
        new.copy_(places.permute(0, 2, 3, 1).reshape_as(new))


def _start_near_bicubic(model: SSRT) -> None:
    last = [layer for layer in model.upsampler if isinstance(layer, nn.Conv2d)][-1]
    last.weight.mul_(0.1)
    _zero_biases(last)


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
            _zero_biases(merge)
            for projection in (merge.match, merge.value):
                nn.init.dirac_(projection.depthwise.weight, groups=projection.depthwise.groups)


def _zero_biases(module: nn.Module) -> None:
    for name, weight in module.named_parameters():
        if name.endswith("bias"):
            weight.zero_()
