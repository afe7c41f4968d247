"""The losses for a natural look: LPIPS, and two discriminators whose strength is set against it."""

from collections.abc import Sequence
from itertools import pairwise

import torch
import torch.nn.functional as F
from torch import Tensor, nn
from torch.nn.utils.parametrizations import spectral_norm

from ssrt.engines.hardware import mixed_precision
from ssrt.evaluation.lpips import LPIPS
from ssrt.training.recipe import Loss

FEATURE_WIDTHS = (128, 256, 512, 512)
"""The channels of the levels of VGG16 that are judged, which are all but the first."""
RATIO_FORGETTING = 0.05


def _layer(inputs: int, outputs: int, side: int) -> nn.Module:
    """Make a convolution with its activation. One with a side of 4 halves the picture."""
    convolution = nn.Conv2d(inputs, outputs, side, 2 if side == 4 else 1, padding=min(side // 2, 1))
    return nn.Sequential(spectral_norm(convolution), nn.LeakyReLU(0.2))


class PixelDiscriminator(nn.Module):
    """Judges patches of three sizes, by their pixels and their amplified fine detail, and so sees grids."""

    def __init__(self) -> None:
        super().__init__()
        widths = (32, 64, 128, 256)
        self.stem = _layer(8, widths[0], 3)
        self.halvings = nn.ModuleList(_layer(before, after, 4) for before, after in pairwise(widths))
        self.heads = nn.ModuleList(
            nn.Sequential(_layer(each, each, 3), nn.Conv2d(each, 1, 1)) for each in widths[1:]
        )

    def forward(self, pictures: Tensor) -> list[Tensor]:
        fine = pictures - F.avg_pool2d(pictures, 3, 1, 1, count_include_pad=False)
        planes = F.pad(
            torch.cat([4 * pictures - 2, 40 * fine], dim=1), (0, 0, 0, 0, 0, 2)
        )  # For tensor cores.
        features = self.stem(planes.contiguous(memory_format=torch.channels_last))
        logits = []
        for halving, head in zip(self.halvings, self.heads, strict=True):
            features = halving(features)
            logits.append(head(features))
        return logits


class FeatureDiscriminator(nn.Module):
    """Judges VGG16's features, and so learns in a few hundred steps."""

    def __init__(self) -> None:
        super().__init__()
        self.heads = nn.ModuleList(
            nn.Sequential(
                _layer(each, 128, 1), _layer(128, 128, 4), _layer(128, 128, 3), nn.Conv2d(128, 1, 1)
            )
            for each in FEATURE_WIDTHS
        )

    def forward(self, levels: Sequence[Tensor]) -> list[Tensor]:
        return [
            head(level * level.shape[1] ** 0.5)
            for head, level in zip(self.heads, levels[1:], strict=True)
            if min(level.shape[2:]) > 1
        ]


def _as_if_real(logits: Sequence[Tensor], sign: int = 1) -> Tensor:
    """Return the logistic loss of calling pictures real or, with a sign of -1, made."""
    return torch.stack([F.softplus(-sign * each.float()).mean() for each in logits]).sum()


class Critic(nn.Module):
    """LPIPS and the discriminators. Its state holds what is learnt, and not VGG16."""

    ratios: Tensor
    """For the pixels and each level: the running ratio of LPIPS's gradient's length to a discriminator's."""

    def __init__(self, settings: Loss, device: torch.device, precision: str) -> None:
        super().__init__()
        self.on_pixels = PixelDiscriminator() if settings.pixel_discriminator else None
        self.on_features = FeatureDiscriminator() if settings.feature_discriminator else None
        self.register_buffer("ratios", torch.zeros(1 + len(FEATURE_WIDTHS)))
        self.to(device)
        self._frozen = (LPIPS().to(device),)
        self._settings = settings
        self._precision = precision

    def forward(self, results: Tensor, truth: Tensor, warmth: Tensor, weight: float) -> Tensor:
        """Return the weighted LPIPS, whose gradient also holds the discriminators' advice, times `warmth`.

        The discriminators' own gradients, times `weight`, are added to their parameters'.
        """
        (lpips,), settings = self._frozen, self._settings
        pictures = results.detach().requires_grad_()
        with mixed_precision(results.device, self._precision), nn.utils.parametrize.cached():
            found, wanted = lpips.levels(pictures), lpips.levels(truth)
            distance = settings.perceptual * lpips.distance(found, wanted).mean()
            by_features, by_pixels = (
                (judge(made), judge(real)) if judge else None
                for judge, made, real in (
                    (self.on_features, found, wanted),
                    (self.on_pixels, pictures, truth),
                )
            )
        at_levels = list(torch.autograd.grad(distance, found))
        if by_features:
            judged = range(1, 1 + len(by_features[0]))
            advice = torch.autograd.grad(
                _as_if_real(by_features[0]), found[1 : judged.stop], retain_graph=True
            )
            for level, each in zip(judged, advice, strict=True):
                at_levels[level] = self._add(
                    level, at_levels[level], each, warmth * settings.feature_discriminator
                )
        (gradient,) = torch.autograd.grad(found, pictures, at_levels)
        if by_pixels:
            (each,) = torch.autograd.grad(_as_if_real(by_pixels[0]), pictures, retain_graph=True)
            gradient = self._add(0, gradient, each, warmth * settings.pixel_discriminator)
        if losses := [
            _as_if_real(made, -1) + _as_if_real(real) for made, real in filter(None, (by_features, by_pixels))
        ]:
            (weight * torch.stack(losses).sum()).backward(inputs=list(self.parameters()))
        return distance.detach() + ((results - results.detach()) * gradient).sum()

    def _add(self, place: int, gradient: Tensor, advice: Tensor, share: Tensor) -> Tensor:
        """Add a discriminator's gradient to LPIPS's, at a share of its length."""
        lengths = [torch.linalg.vector_norm(each, dtype=torch.float32) for each in (gradient, advice)]
        ratio = lengths[0] / lengths[1].clamp(min=1e-20)
        running = self.ratios[place]
        running.copy_(
            torch.where(running > 0, running.lerp(ratio, RATIO_FORGETTING).minimum(3 * ratio), ratio)
        )
        return gradient + advice * (share * running)
