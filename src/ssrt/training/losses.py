"""What a run minimises: the mean absolute error, and whichever other terms its recipe asks for."""

from collections.abc import Callable
from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor, nn

from ssrt.engines.hardware import mixed_precision
from ssrt.evaluation.lpips import LPIPS
from ssrt.model.network import bicubic
from ssrt.training.processes import Processes
from ssrt.training.recipe import Recipe
from ssrt.training.rng import Purpose, seeded_rng

STABILITY_NOISE = 3 / 255
"""The standard deviation of the noise in stability training (Zheng et al., 2016)."""
GUESSED_COSINE, PREDICTED_COSINE = 0.35, 0.65
"""Typical similarities of a network's detail to the ground truth's: in foliage, and on outlines."""


def make_discriminator() -> nn.Module:
    """Make a PatchGAN discriminator, which judges each patch of about 70 pixels."""
    layers = [nn.Conv2d(before, after, 4, 2, 1) for before, after in ((3, 32), (32, 64), (64, 128))]
    normed = [
        nn.utils.parametrizations.spectral_norm(each) for each in (*layers, nn.Conv2d(128, 128, 3, padding=1))
    ]
    return nn.Sequential(
        *(part for each in normed for part in (each, nn.LeakyReLU(0.2))), nn.Conv2d(128, 1, 3, padding=1)
    )


def spectral_error(error: Tensor) -> Tensor:
    """Measure the error's mean amplitude over spatial frequencies, among which fine ones are the most."""
    return torch.fft.rfft2(error.float(), norm="ortho").abs().mean()


def _local_mean(pictures: Tensor, scale: int, side: int) -> Tensor:
    """Average over a square of `side` input pixels around each input pixel."""
    return F.avg_pool2d(F.avg_pool2d(pictures, scale), side, 1, side // 2, count_include_pad=False)


def _chroma(pictures: Tensor, scale: int) -> Tensor:
    """Average over each input pixel, and remove the brightness."""
    means = F.avg_pool2d(pictures, scale)
    return means - means.mean(dim=1, keepdim=True)


def colour_error(error: Tensor, scale: int) -> Tensor:
    """Measure the error in hue and saturation, averaged over each input pixel: blotches and casts."""
    return _chroma(error, scale).abs().mean()


def stray_colour(results: Tensor, truth: Tensor, scale: int) -> Tensor:
    """Measure how much more a result's colour stands out from its surroundings than the truth's does.

    Too little colour costs nothing, so a network that is unsure of a small patch learns to leave it out.
    """

    def colour_contrast(pictures: Tensor) -> Tensor:
        chroma = _chroma(pictures, scale)
        return (chroma - _local_mean(chroma, scale=1, side=11)).abs()

    return F.relu(colour_contrast(results) - colour_contrast(truth)).mean()


def _guessed_share(drawn: Tensor, missing: Tensor, scale: int) -> Tensor:
    """Rate each input pixel from 0, where the drawn detail resembles the missing detail, to 1."""
    product, drawn_power, missing_power = (
        _local_mean(each, scale, 5) for each in (drawn * missing, drawn.square(), missing.square())
    )
    cosine = product / (drawn_power * missing_power).sqrt().clamp(min=1e-8)
    return ((PREDICTED_COSINE - cosine) / (PREDICTED_COSINE - GUESSED_COSINE)).clamp(0, 1)


def input_texture(inputs: Tensor, results: Tensor, truth: Tensor, limit: float) -> Tensor:
    """Return what to add to the ground truth so that a network keeps some of its input's own texture.

    L1 alone paints foliage and water in flat strokes. Adding the input's difference in brightness from the
    result makes training settle halfway between the two. Nothing is added where the network predicts the
    detail, so outlines stay sharp. The difference is capped at `limit`, and at the local error, so that
    smooth areas stay free of noise.
    """
    scale = truth.shape[-1] // inputs.shape[-1]
    enlarged = bicubic(inputs.mean(dim=1, keepdim=True), scale)
    drawn, missing = (each.mean(dim=1, keepdim=True) - enlarged for each in (results, truth))
    local_error = _local_mean((missing - drawn).square(), scale, 3).sqrt()
    cap, share = (
        F.interpolate(each, scale_factor=scale, mode="bilinear")
        for each in (local_error.clamp(1e-4, limit), _guessed_share(drawn, missing, scale))
    )
    return -share * cap * torch.tanh(drawn / cap)


def grid_error(error: Tensor, scale: int) -> Tensor:
    """Measure how each picture's mean error differs between the places within an input pixel."""
    means = F.pixel_unshuffle(error.unsqueeze(2), scale).mean(dim=(-2, -1))
    return (means - means.mean(dim=2, keepdim=True)).abs().mean()


class Objective:
    """The loss, with the networks that it needs: LPIPS, and a discriminator that it trains."""

    def __init__(self, recipe: Recipe, processes: Processes, precision: str) -> None:
        self._settings = recipe.loss
        self._processes = processes
        self._precision = precision
        self._seed = recipe.seed
        self._scale = recipe.model.scale
        device = processes.device
        self._lpips = LPIPS().to(device) if recipe.loss.perceptual else None
        self._discriminator = None
        if recipe.loss.adversarial:
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(recipe.seed)
                self._discriminator = make_discriminator().to(device)
            self._optimiser = torch.optim.Adam(
                self._discriminator.parameters(), recipe.loss.discriminator_rate, (0.9, 0.99)
            )

    @property
    def is_fixed(self) -> bool:
        """Tell whether the loss is the same function at every step, with no network of its own."""
        return self._lpips is None and self._discriminator is None and not self._settings.stability

    def of_network(
        self, network: Callable[[Tensor], Tensor], views: Tensor, truth: Tensor, weight: float, step: int
    ) -> Tensor:
        """Run the network on (2 views, pairs, 3, height, width), and return the loss times `weight`."""
        inputs, truth = views.flatten(0, 1), truth.flatten(0, 1)
        if not self._settings.stability:
            return self(inputs, network(inputs), truth, weight, step)
        # All pairs share the noise, so that the loss does not depend on how the batch is divided.
        noise = seeded_rng(self._seed, Purpose.NOISE, step).normal(0, STABILITY_NOISE, views.shape[2:])
        # The views take turns, so that drawing on the other view costs nothing.
        noisy, eye = views.clone(), step % 2
        noisy[eye] += torch.from_numpy(noise).float().to(views)
        both = torch.cat([views, noisy], dim=1)
        results, disturbed = network(both.flatten(0, 1)).unflatten(0, (2, -1)).chunk(2, dim=1)
        loss = self(inputs, results.flatten(0, 1), truth, weight, step)
        return loss + weight * self._settings.stability * F.l1_loss(disturbed[eye], results[eye])

    def __call__(self, inputs: Tensor, results: Tensor, truth: Tensor, weight: float, step: int) -> Tensor:
        """Return the loss for one pass, times `weight`."""
        if self._settings.texture:
            truth = truth + input_texture(inputs, results.detach(), truth, self._settings.texture / 255)
        loss = F.l1_loss(results, truth)
        if self._settings.colour:
            loss = loss + self._settings.colour * colour_error(results - truth, self._scale)
        if self._settings.stray_colour:
            loss = loss + self._settings.stray_colour * stray_colour(results, truth, self._scale)
        if self._settings.spectral:
            loss = loss + self._settings.spectral * spectral_error(results - truth)
        if self._settings.grid:
            loss = loss + self._settings.grid * grid_error(results - truth, self._scale)
        with mixed_precision(results.device, self._precision):
            if self._lpips:
                seen = (self._square(each, step) for each in (results, truth))
                loss = loss + self._settings.perceptual * self._lpips(*seen).mean()
            if judge := self._discriminator:
                real, made = (
                    judge.requires_grad_(True)(torch.cat([truth, results.detach()]) - 0.5).float().chunk(2)
                )
                (weight * (F.softplus(-real) + F.softplus(made)).mean()).backward()
                verdict = judge.requires_grad_(False)(results - 0.5).float()
                loss = loss + self._settings.adversarial * F.softplus(-verdict).mean()
        return weight * loss

    def _square(self, pictures: Tensor, step: int) -> Tensor:
        """Cut out what LPIPS sees of the left and right views in this step."""
        if (side := self._settings.perceptual_side) is None:
            return pictures
        random = seeded_rng(self._seed, Purpose.SQUARE, step)
        top, first = (random.integers(max(length - side, 0) + 1) for length in pictures.shape[-2:])
        return pictures.chunk(2)[random.integers(2)][..., top : top + side, first : first + side]

    def step(self) -> None:
        """Take the discriminator's optimiser step."""
        if self._discriminator:
            for weight in self._discriminator.parameters():
                assert weight.grad is not None
                self._processes.average(weight.grad)
            self._optimiser.step()
            self._optimiser.zero_grad()

    def state(self) -> list[dict[str, Any]] | None:
        """Return the discriminator's state, for a checkpoint."""
        return (
            [self._discriminator.state_dict(), self._optimiser.state_dict()] if self._discriminator else None
        )

    def restore(self, state: list[dict[str, Any]] | None) -> None:
        """Load what `state` returned."""
        if self._discriminator and state:
            self._discriminator.load_state_dict(state[0])
            self._optimiser.load_state_dict(state[1])
