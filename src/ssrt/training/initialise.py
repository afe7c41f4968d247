"""The weights that a run starts from."""

import torch
from torch import nn

from ssrt.model import SSRT
from ssrt.model.merge import CrossMerge
from ssrt.model.neighbourhood import NeighbourhoodAttention
from ssrt.training.recipe import Recipe


def initial_model(recipe: Recipe) -> SSRT:
    """A fresh network that depends only on the recipe."""
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.default_generator.manual_seed(recipe.seed)
        model = SSRT(recipe.model)
        if recipe.start == "quick":
            _start_quickly(model)
    return model


def _start_quickly(model: SSRT) -> None:
    """Skip what a short run would spend its first steps on, or never find. docs/training.md has the gains."""
    # Begin close to bicubic.
    last = [layer for layer in model.upsampler if isinstance(layer, nn.Conv2d)][-1]
    last.weight.mul_(0.1)
    _zero_biases(last)

    # Features begin as local contrast, not as brightness, which would dominate every norm and cosine.
    stem = model.stem.weight
    stem.sub_(0.9 * stem.mean(dim=(2, 3), keepdim=True)).mul_(3)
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
