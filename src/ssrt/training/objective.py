"""What a run minimises: the terms that its recipe asks for, each with its weight."""

from collections.abc import Callable, Iterator
from functools import cache

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.errors import SSRTError
from ssrt.evaluation.lpips import LEAST_SIDE
from ssrt.training import losses
from ssrt.training.critic import Critic
from ssrt.training.data.degradation import Batch
from ssrt.training.network import Trainable
from ssrt.training.recipe import Recipe
from ssrt.training.step_values import CRITIC_MARGIN, StepValues
from ssrt.weights.storage import load_nearest_scale


class Objective:
    """The loss, with the networks that it needs: a teacher, and a critic."""

    def __init__(self, recipe: Recipe, device: torch.device, precision: str, engine: str = "auto") -> None:
        self._settings = settings = recipe.loss
        self._scale = recipe.model.scale
        self.teacher = self.critic = None
        if settings.teacher:
            model = load_nearest_scale(settings.teacher, self._scale).to(device).requires_grad_(False)
            if model.config.scale < self._scale:
                raise SSRTError(
                    f"{settings.teacher}: a teacher for x{model.config.scale} cannot teach x{self._scale}"
                )
            self.teacher = Trainable(model, precision, engine=engine)
        if settings.perceptual:
            if min(recipe.truth_size) < LEAST_SIDE:
                raise SSRTError(f"LPIPS needs patches of at least {LEAST_SIDE} pixels a side, once enlarged")
            with torch.random.fork_rng(devices=[]):
                torch.default_generator.manual_seed(recipe.seed)
                self.critic = Critic(settings, device, precision)

    def __call__(
        self, network: Callable[[Tensor], Tensor], batch: Batch, values: StepValues, weight: float
    ) -> Tensor:
        """Run the network on a batch, and return the loss times `weight`."""
        settings = self._settings
        inputs, truth = batch.inputs.flatten(0, 1), batch.truth.flatten(0, 1)
        if self.teacher:
            taught = self.teacher(inputs).clamp(0, 1)
            if taught.shape != truth.shape:
                taught = F.interpolate(taught, truth.shape[2:], mode="bicubic", antialias=True)
            truth = truth.lerp(taught, settings.taught)
        results, instability = self._run(network, batch.inputs, values)
        if settings.texture:
            truth = truth + losses.input_texture(inputs, results.detach(), truth, settings.texture / 255)
        terms = [*instability, *self._terms(results, truth, batch.matches)]
        if self.critic:
            seen = (_critics_part(each, values.critic_corner) for each in (results, truth))
            terms.append(self.critic(*seen, values.warmth, weight))
        return weight * sum(terms, 0 * results[0, 0, 0, 0])

    def _run(
        self, network: Callable[[Tensor], Tensor], views: Tensor, values: StepValues
    ) -> tuple[Tensor, list[Tensor]]:
        """Return the results, and the cost of their change under noise if the recipe has one."""
        if not self._settings.stability:
            return network(views.flatten(0, 1)), []
        both = torch.cat([views, views + values.disturbed_eye * values.noise], dim=1)
        results, disturbed = network(both.flatten(0, 1)).unflatten(0, (2, -1)).chunk(2, dim=1)
        # Only the disturbed view pays, so that drawing on the other view costs nothing.
        change = 2 * (values.disturbed_eye * (disturbed - results).abs()).mean()
        return results.flatten(0, 1), [self._settings.stability * change]

    def _terms(self, results: Tensor, truth: Tensor, matches: Tensor) -> Iterator[Tensor]:
        scale = self._scale
        error = results - truth
        fine = cache(lambda: losses.fine_part(error, scale))
        surplus = cache(lambda: losses.local_spectra(results) - losses.local_spectra(truth))
        terms: dict[str, Callable[[], Tensor]] = {
            "absolute": lambda: error.abs().mean(),
            "squared": lambda: losses.root_mean_square(error),
            "coarse": lambda: F.avg_pool2d(error, scale).abs().mean(),
            "spectral": lambda: losses.spectral_error(error),
            "colour": lambda: losses.colour_error(error, scale),
            "stray_colour": lambda: losses.stray_colour(results, truth, scale),
            "agreement": lambda: losses.disagreement(fine(), matches),
            "excess_power": lambda: F.relu(surplus()).mean(),
            "missing_power": lambda: F.relu(-surplus()).mean(),
            "grid": lambda: losses.grid_error(fine(), scale),
        }
        return (weight * term() for name, term in terms.items() if (weight := getattr(self._settings, name)))


def _critics_part(pictures: Tensor, corner: Tensor) -> Tensor:
    """Take one view of each pair, and crop it at a corner that is given as two fractions."""
    pairs = len(pictures) // 2
    pictures = pictures[pairs // 2 : pairs // 2 + pairs]
    for axis, fraction in zip((2, 3), corner, strict=True):
        margin = min(CRITIC_MARGIN, pictures.shape[axis] - LEAST_SIDE)
        kept = torch.arange(pictures.shape[axis] - margin, device=pictures.device)
        pictures = pictures.index_select(axis, kept + (fraction * margin).round().long())
    return pictures
