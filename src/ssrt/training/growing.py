"""Turning trained weights into those of another network, which gives nearly the same results at first."""

import copy
from dataclasses import replace

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssrt.engines.folding import fold_upsampler
from ssrt.model import SSRT, Config
from ssrt.model.layers import GatedFeedForward
from ssrt.model.neighbourhood import NeighbourhoodAttention
from ssrt.model.network import bicubic
from ssrt.model.stage import Stage, TransformerBlock
from ssrt.training.widening import widen

FAINT = 0.1
"""A new merge is a copy of the nearest, with its gains times this. At zero, it would hardly learn."""
TOLERATED_ERROR = 0.02
"""The mean error on a smooth, grey picture above which a network has lost its way."""
NEW_UNITS = 0.7
"""The spread of a new hidden unit's input weights, beside that of the trained ones."""
NEW_NEIGHBOURS = 2
"""How far below the trained ones' mean a new neighbour's logit starts."""


@torch.no_grad()
def grow(source: SSRT, config: Config) -> tuple[SSRT, dict[str, int]]:
    """Return a network of `config`, and the sizes of those of its weights that `source` cannot supply."""
    if config.stages > source.config.stages and config.stages % source.config.stages == 0:
        source = deepen(source, config.stages)
    if config.channels > source.config.channels and config.channels % source.config.channels == 0:
        source = widen(source, config.channels)
    model = SSRT(config)
    trained = source.state_dict() | _larger_layers(source, model)
    if config.channels == source.config.channels:
        trained |= _new_merges(source, model)
        if (config.shuffle, config.upsampler) != (source.config.shuffle, source.config.upsampler):
            _resample_upsampler(source, model)
            trained |= model.upsampler.state_dict(prefix="upsampler.")
        if config.unshuffle > source.config.unshuffle:  # The stem sees the mean of each 2x2 pixels.
            trained["stem.weight"] = source.stem.weight.repeat_interleave(4, dim=1) / 4
    own = model.state_dict()
    kept = {name: trained[name] for name in own if name in trained and trained[name].shape == own[name].shape}
    model.load_state_dict(kept, strict=False)
    new = {name: own[name].numel() for name in own if name not in kept}
    _silence_new_layers(model, new)
    if new:
        _turn_down_wrong_detail(model)
    return model, new


def _silence_new_layers(model: SSRT, new: dict[str, int]) -> None:
    """Give each mostly new layer a gain of zero, so that it adds no noise before it has learnt."""
    layers = dict(model.named_modules())
    for place, layer in layers.items():
        parent, _, role = place.rpartition(".")
        sizes = {name: weight.numel() for name, weight in layer.named_parameters(prefix=place)}
        if 2 * sum(new.get(name, 0) for name in sizes) <= sum(sizes.values()):
            continue
        if isinstance(block := layers[parent], TransformerBlock) and role in ("attention", "feed_forward"):
            (block.beta if role == "attention" else block.gamma).zero_()
        elif role == "merge":
            for name, gain in layer.named_parameters(recurse=False):
                gain.mul_(name not in ("beta", "gamma"))


def _turn_down_wrong_detail(model: SSRT) -> None:
    """Start near bicubic if, without the layers that it has lost, the network does far worse than that."""
    scale = model.config.scale
    truth = bicubic(0.25 + torch.rand(1, 1, 4, 4) / 2, 8 * scale).expand(-1, 3, -1, -1)
    view = F.interpolate(truth, 32, mode="bicubic", antialias=True)
    if (error := F.l1_loss(model(view, view)[0], truth)) > TOLERATED_ERROR:
        for weight in [layer for layer in model.upsampler if isinstance(layer, nn.Conv2d)][-1].parameters():
            weight.mul_(TOLERATED_ERROR / 5 / error)


def deepen(source: SSRT, stages: int) -> SSRT:
    """Return the same function with a multiple of the stages: copies with zero gains follow each old one.

    Unless the merges are evenly spaced, they move by a stage or so.
    """
    copies = stages // source.config.stages
    merges = [stage.merge for stage in source.stages if stage.merge is not None]
    model = SSRT(replace(source.config, stages=stages, merges=len(merges)))
    model.stem = source.stem
    model.upsampler = source.upsampler
    for index, stage in enumerate(model.stages):
        old = source.stages[index // copies]
        assert isinstance(old, Stage)
        stage.blocks = blocks = copy.deepcopy(old.blocks)
        if stage.merge is not None:
            stage.merge = merges.pop(0)
        for name, weight in blocks.named_parameters():
            if index % copies and name.endswith(("beta", "gamma")):
                weight.detach().zero_()
    return model


def _larger_layers(source: SSRT, model: SSRT) -> dict[str, Tensor]:
    """Return weights for the feed-forwards that are wider, and the neighbourhoods that are larger."""
    targets = dict(model.named_modules())
    weights = {}
    for place, old in source.named_modules():
        new = targets.get(place)
        if isinstance(old, GatedFeedForward) and isinstance(new, GatedFeedForward):
            if (more := new.output.in_features - old.output.in_features) > 0:
                weights[f"{place}.output.weight"] = F.pad(old.output.weight, (0, more))
                for name, weight in old.project.named_parameters(prefix=f"{place}.project"):
                    added = NEW_UNITS * weight.std() * torch.randn(2, more, *weight.shape[1:])
                    weights[name] = torch.cat([weight.unflatten(0, (2, -1)), added], dim=1).flatten(0, 1)
        elif isinstance(old, NeighbourhoodAttention) and isinstance(new, NeighbourhoodAttention):
            side = new.position_bias.shape[-1]
            if side > old.position_bias.shape[-1]:
                weights[f"{place}.position_bias"] = _wider_biases(old, side)
    return weights


def _wider_biases(attention: NeighbourhoodAttention, side: int) -> Tensor:
    """Surround the biases of an inner pixel's neighbours with ones that give new neighbours little weight."""
    reach = attention.position_bias.shape[-1] // 4
    inner = attention.position_bias[:, reach : 3 * reach + 1, reach : 3 * reach + 1]
    temperature = attention.temperature[:, None, None]
    low = inner.mean(
        dim=(1, 2), keepdim=True
    ) - NEW_NEIGHBOURS * temperature.sign() / temperature.abs().clamp(min=1)
    return F.pad(inner - low, [side // 2 - reach] * 4) + low


def _new_merges(source: SSRT, model: SSRT) -> dict[str, Tensor]:
    """Return weights for the merges that `source` lacks."""
    trained = source.config.merging_stages
    weights = {}
    for stage in set(model.config.merging_stages) - set(trained) if trained else ():
        nearest = source.stages[min((abs(each - stage), each) for each in trained)[1]].merge
        assert isinstance(nearest, nn.Module)
        for name, weight in nearest.state_dict(prefix=f"stages.{stage}.merge.").items():
            weights[name] = weight * (FAINT if name.endswith(("beta", "gamma")) else 1)
    return weights


def _resample_upsampler(source: SSRT, model: SSRT) -> None:
    """Interpolate the upsampler's 3x3 kernels, one for each sub-pixel position, to a new scale or kind."""
    before, after = source.config.shuffle, model.config.shuffle
    weight, bias = fold_upsampler(source.upsampler, before)
    margin = weight.shape[-1] // 2 - 1

    def resampled(values: Tensor) -> Tensor:
        places = values.reshape(3, before, before, -1).permute(0, 3, 1, 2)
        places = F.interpolate(places, size=after, mode="bicubic", antialias=True)
        return places.permute(0, 2, 3, 1).reshape(-1, *values.shape[1:])

    _set_upsampler(model, resampled(F.pad(weight, [-margin] * 4)), resampled(bias))


def _set_upsampler(model: SSRT, weight: Tensor, bias: Tensor) -> None:
    """Make the upsampler compute one 3x3 convolution and a shuffle. Its spare channels start small."""
    first, *later = (layer for layer in model.upsampler if isinstance(layer, nn.Conv2d))
    assert first.bias is not None
    if len(later) == 2:  # Of two shuffles, the first places the 2x2 blocks and the second their pixels.
        weight, bias = (
            each.unflatten(0, (3, 2, 2, 2, 2)).movedim((2, 4), (1, 2)).flatten(0, 4)
            for each in (weight, bias)
        )
    for layer in (first, *later):
        layer.weight.mul_(0.2)
        zero_biases(layer)
    # Larger values between the layers make a step in the last one count for less.
    gain = 4 if later else 1
    first.weight[: len(weight)], first.bias[: len(bias)] = gain * weight, gain * bias
    for layer, used in zip(reversed(later), (3, 12), strict=False):
        layer.weight[:used] = 0
        layer.weight[:used, :used, 1, 1] = torch.eye(used) / (gain if layer is later[-1] else 1)


def zero_biases(module: nn.Module) -> None:
    for name, weight in module.named_parameters():
        if name.endswith("bias"):
            weight.zero_()
