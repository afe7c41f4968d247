"""The training loop."""

import logging
import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean

from ssrt.datasets.scenes import Scene
from ssrt.engines.choice import precision_for, require_available
from ssrt.errors import SSRTError, naming
from ssrt.model import SSRT
from ssrt.progress import Progress, ignore
from ssrt.training.charts import event_log
from ssrt.training.data.batches import Batch, Batches, default_workers
from ssrt.training.data.resident import ResidentBatches
from ssrt.training.data.shelf import Shelf, fill_shelf, find_training_files
from ssrt.training.initialise import initial_model
from ssrt.training.learner import Learner
from ssrt.training.optimisers import learning_rate
from ssrt.training.recipe import Recipe
from ssrt.training.run import Run, claim, open_run, save_run
from ssrt.training.team import Team
from ssrt.training.validation import validate, validation_scenes

log = logging.getLogger(__name__)

LONGEST_UNSAVED = 600
"""Seconds after which a checkpoint is written even though its step has not come."""


@dataclass(frozen=True)
class Setting:
    """What a run trains on and with, which its recipe does not say."""

    data: Sequence[Path]
    team: Team
    validation: Path | None = None
    precision: str = "auto"
    workers: int | None = None
    engine: str = "auto"
    resident: bool = False
    """Keep the pictures on the device, and make the batches there."""
    stop_after: float = math.inf
    """Minutes after which this sitting ends with a checkpoint."""


def train(recipe: Recipe, folder: Path, setting: Setting, progress: Progress = ignore) -> Run:
    """Train in `folder`, from its checkpoint if it has one, until the recipe's budget is spent."""
    deadline = time.monotonic() + 60 * setting.stop_after
    team, precision = setting.team, precision_for(setting.engine, setting.precision, setting.team.device)
    if recipe.data.batch < team.size:
        raise SSRTError(f"a batch of {recipe.data.batch} cannot be shared among {team.size} processes")
    run, model = team.from_leader(lambda: _begin(folder, recipe))
    recipe = run.recipe
    require_available(setting.engine, team.device, precision)
    files = find_training_files(setting.data, recipe)
    scenes = team.from_leader(
        lambda: validation_scenes(setting.validation, recipe) if setting.validation else []
    )
    with ExitStack() as stack:
        team.from_leader(lambda: stack.enter_context(claim(folder)))
        with naming(folder, "cannot be written"):
            folder.mkdir(parents=True, exist_ok=True)
        shelf = stack.enter_context(fill_shelf(files, recipe, folder / f".pictures-{team.rank}"))
        run.data = run.data or team.from_leader(lambda: str(shelf))
        if run.data != str(shelf):
            raise SSRTError(f"{folder}: this run was started on {run.data}, but the data is now {shelf}")
        learner = Learner(model, recipe, team, precision, setting.engine)
        if run.learner:
            learner.restore(run.learner)
            log.info("%s: resuming after step %d", folder, run.step)
        log.info("training on %s; %s engine, %s, %s", shelf, learner.engine, team.device, precision)
        keeper = _Keeper(folder, run, learner, scenes, precision)
        team.from_leader(keeper.save)
        if run.share_done < 1:
            if team.leads:
                keeper.add_event = stack.enter_context(event_log(folder, run.step))
            _spend_budget(keeper, _batches(shelf, recipe, setting, run.step), deadline, progress)
    return run


def _batches(shelf: Shelf, recipe: Recipe, setting: Setting, first_step: int) -> Iterator[Batch]:
    team = setting.team
    places = range(team.rank, recipe.data.batch, team.size)
    if setting.resident:
        return ResidentBatches(shelf, recipe, places, team.device).stream(first_step)
    workers = default_workers(team.device, team.size_here) if setting.workers is None else setting.workers
    return Batches(shelf, recipe, places).stream(first_step, workers)


def _begin(folder: Path, recipe: Recipe) -> tuple[Run, SSRT]:
    run = open_run(folder, recipe)
    # A resumed run no longer needs the weights that it was fine-tuned from.
    model = initial_model(replace(run.recipe, weights=None) if run.learner else recipe)
    run.recipe = replace(run.recipe, model=model.config)
    return run, model


@dataclass
class _Keeper:
    """The leader's work at a checkpoint."""

    folder: Path
    run: Run
    learner: Learner
    scenes: list[Scene]
    precision: str
    add_event: Callable[[dict[str, float]], None] | None = None

    def record(self, row: dict[str, float]) -> None:
        row = row | validate(self.learner.result, self.scenes, self.learner.team.device, self.precision)
        sound = all(weight.isfinite().all() for weight in self.learner.model.parameters())
        if not sound or any(map(math.isnan, row.values())):
            raise self.diverged()
        assert self.add_event is not None
        self.add_event(row)
        self.run.metrics.append(row)
        self.save()
        log.info("%s", "  ".join(f"{name} {value:.6g}" for name, value in row.items()))

    def save(self) -> None:
        self.run.learner = self.learner.state()
        save_run(self.folder, self.run, self.learner.result)

    def diverged(self) -> SSRTError:
        advice = "the last checkpoint is kept; fine-tune its model at a lower rate"
        return SSRTError(f"{self.folder}: training diverged by step {self.run.step}; {advice}")


def _spend_budget(keeper: _Keeper, batches: Iterator[Batch], deadline: float, progress: Progress) -> None:
    run, learner, team = keeper.run, keeper.learner, keeper.learner.team
    losses, saved, start = [], run.seconds, time.perf_counter() - run.seconds
    stops = False
    while run.share_done < 1 and not stops:
        rate = learning_rate(run.recipe.optimiser, run.step, run.share_done)
        losses.append(learner.learn(next(batches), run.step, rate))
        # Every process goes by the leader's clock, so that all stop and save together.
        run.step, run.seconds = run.step + 1, team.total((time.perf_counter() - start) * team.leads)
        if math.isnan(losses[-1]):
            raise keeper.diverged()
        due = run.step % run.recipe.checkpoint_every == 0 or run.seconds - saved > LONGEST_UNSAVED
        stops = bool(team.total(time.monotonic() > deadline))
        if due or stops or run.share_done == 1:
            row = {"step": run.step, "seconds": run.seconds, "rate": rate, "loss": fmean(losses)}
            team.from_leader(partial(keeper.record, row))
            losses, saved = [], team.total((time.perf_counter() - start) * team.leads)
        progress(run.share_done)
