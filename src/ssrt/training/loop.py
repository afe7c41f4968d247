"""The training loop."""

import logging
import math
import time
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from statistics import fmean

from ssrt.datasets.camera.settings import Camera
from ssrt.datasets.scenes import Scene
from ssrt.engines.choice import precision_for, require_available
from ssrt.engines.walk import CPU
from ssrt.errors import SSRTError, error_context
from ssrt.evaluation.crops import CropSheet
from ssrt.extras import need
from ssrt.model import SSRT
from ssrt.progress import Progress, ignore
from ssrt.training.charts import event_log
from ssrt.training.data.batches import Batches
from ssrt.training.data.degradation import Batch
from ssrt.training.data.files import Files, find_training_files
from ssrt.training.data.store import PictureStore, fill_store
from ssrt.training.graph import read_later
from ssrt.training.initialise import initial_model
from ssrt.training.optimisers import learning_rate
from ssrt.training.processes import Processes
from ssrt.training.recipe import Recipe
from ssrt.training.run import CROPS, Run, claim, open_run, save_run
from ssrt.training.trainer import Trainer
from ssrt.training.validation import merit, validate, validation_scenes

log = logging.getLogger(__name__)

LONGEST_UNSAVED = 600
"""Seconds after which a checkpoint is written even though its step has not come."""


@dataclass(frozen=True)
class Resources:
    """What a run trains on and with, which its recipe does not say."""

    data: Sequence[Path]
    processes: Processes
    validation: Path | None = None
    precision: str = "auto"
    workers: int | None = None
    engine: str = "auto"
    resident: bool | None = None
    """Whether the pictures stay on a GPU. None decides by their size."""
    stop_after: float = math.inf
    """Minutes after which this call ends with a checkpoint."""


def train(recipe: Recipe, folder: Path, resources: Resources, progress: Progress = ignore) -> Run:
    """Train in `folder`, from its checkpoint if it has one, until the recipe's budget is spent."""
    deadline = time.monotonic() + 60 * resources.stop_after
    processes = resources.processes
    precision = precision_for(resources.engine, resources.precision, processes.device, trains=True)
    if recipe.data.batch < processes.size:
        raise SSRTError(f"a batch of {recipe.data.batch} cannot be shared among {processes.size} processes")
    require_available(resources.engine, processes.device, precision)
    checked = processes.from_leader(lambda: _begin(folder, recipe))[0].recipe  # A refusal creates no folder.
    if checked.data.degradation != "sensor" and checked.camera != Camera():
        log.warning("the recipe's [camera] is ignored, since it configures only data.degradation = 'sensor'")
    if checked.synthetic.drawn:
        need("matplotlib", "train")  # The drawings are lettered in its fonts.
    files = find_training_files(resources.data, checked)
    scenes = processes.from_leader(
        lambda: validation_scenes(resources.validation, checked) if resources.validation else []
    )
    with ExitStack() as stack:
        processes.from_leader(lambda: stack.enter_context(claim(folder)))
        # Read the run again under the lock, since another trainer may have gone on meanwhile.
        run, model = processes.from_leader(lambda: _begin(folder, recipe))
        recipe = run.recipe
        with error_context(folder, "cannot be written"):
            folder.mkdir(parents=True, exist_ok=True)
        store = _pictures_of(run, files, folder)
        run.data = run.data or processes.from_leader(lambda: str(store))
        if run.data != str(store):
            raise SSRTError(f"{folder}: this run was started on {run.data}, but the data is now {store}")
        batches = stack.enter_context(closing(_batches(store, run, resources)))
        trainer = Trainer(model, recipe, processes, precision, resources.engine)
        if run.learner:
            trainer.restore(run.learner)
            log.info("%s: resuming after step %d", folder, run.step)
        log.info("training on %s; %s engine, %s, %s", store, trainer.engine, processes.device, precision)
        checkpointer = _Checkpointer(folder, run, trainer, scenes, precision)
        first_scores = processes.from_leader(checkpointer.begin)
        if run.fraction_done < 1:
            if processes.leads:
                checkpointer.add_event = stack.enter_context(event_log(folder, run.step))
            _spend_budget(checkpointer, batches, first_scores, deadline, progress)
    return run


def _pictures_of(run: Run, files: Files, folder: Path) -> PictureStore:
    """Decode the training pictures. A run from the first release gets only those that it took."""
    store = fill_store(files, run.recipe, folder)
    if run.data in (None, str(store)) or run.version > 1:
        return store
    from ssrt.migrations import files_of_the_first_release

    earlier = files_of_the_first_release(files, run.recipe)
    kept = {scene.truth for scene in earlier.scenes}
    if dropped := ", ".join(str(scene.truth[0]) for scene in files.scenes if scene.truth not in kept):
        log.warning("this run began without these pairs, so it goes on without them: %s", dropped)
    return fill_store(earlier, run.recipe, folder) if dropped else store


def _batches(store: PictureStore, run: Run, resources: Resources) -> Generator[Batch, None, None]:
    device = resources.processes.device
    # Apple's GPUs lack some of the operations, and a CPU that trains has no core to spare for a worker.
    maker = device if device.type == "cuda" else CPU
    workers = int(device != CPU) if resources.workers is None else resources.workers
    store.move_to(maker, resources.resident)
    return Batches(store, run.recipe, maker).stream(run.step, workers)


def _begin(folder: Path, recipe: Recipe) -> tuple[Run, SSRT]:
    run = open_run(folder, recipe)
    # A resumed run no longer needs the weights that it was fine-tuned from.
    model = initial_model(replace(run.recipe, weights=None) if run.learner else recipe)
    run.recipe = replace(run.recipe, model=model.config)
    return run, model


@dataclass
class _Checkpointer:
    """The leader's work at a checkpoint."""

    folder: Path
    run: Run
    trainer: Trainer
    scenes: list[Scene]
    precision: str
    add_event: Callable[[dict[str, float]], None] | None = None

    def score(self) -> dict[str, float]:
        """Validate the weights as they are, and draw their crops."""
        if not self.scenes:
            return {}
        sheet = CropSheet(self.folder / CROPS / f"{self.run.step:06}.png", overwrite=True)
        device = self.trainer.processes.device
        scores = validate(self.trainer.result, self.scenes, self.run.recipe, device, self.precision, sheet)
        sheet.write()
        return scores

    def begin(self) -> dict[str, float]:
        """Save the run as it stands, and return the scores of weights that are about to be fine-tuned."""
        scores = self.score() if self.run.step == 0 and self.run.recipe.weights is not None else {}
        self.save(scores)
        return scores

    def record(self, row: dict[str, float]) -> None:
        sound = all(weight.isfinite().all() for weight in self.trainer.model.parameters())
        if not sound or math.isnan(row["loss"]):
            raise self.diverged()
        scores = self.score()
        self.add_row(row | scores)
        self.save(scores)
        first = self.run.metrics[0]
        if self.run.fraction_done == 1 and first["step"] == 0 and scores and merit(scores) < merit(first):
            fall = f"{merit(first) - merit(scores):.3f} {'in LPIPS' if 'lpips' in scores else 'dB'}"
            log.warning("the result scores %s below the weights that it started from", fall)

    def add_row(self, row: dict[str, float]) -> None:
        assert self.add_event is not None
        self.add_event(row)
        self.run.metrics.append(row)
        log.info("%s", "  ".join(f"{name} {value:.6g}" for name, value in row.items()))

    def save(self, scores: dict[str, float]) -> None:
        run = self.run
        if is_best := bool(scores) and (run.best is None or merit(scores) >= run.best):
            run.best = merit(scores)
        run.learner = self.trainer.state()
        save_run(self.folder, run, self.trainer.result, is_best=is_best)

    def diverged(self) -> SSRTError:
        advice = "the last checkpoint is kept; fine-tune its model at a lower rate"
        return SSRTError(f"{self.folder}: training diverged by step {self.run.step}; {advice}")


def _spend_budget(
    checkpointer: _Checkpointer,
    batches: Iterator[Batch],
    first_scores: dict[str, float],
    deadline: float,
    progress: Progress,
) -> None:
    run = checkpointer.run
    trainer = checkpointer.trainer
    processes = checkpointer.trainer.processes
    losses = []
    saved = run.seconds
    start = time.perf_counter() - run.seconds
    stops = False
    while run.fraction_done < 1 and not stops:
        rate = learning_rate(run.recipe.optimiser, run.step, run.fraction_done)
        losses.append(read_later(trainer.learn(next(batches), run.step, rate)))
        # Every process goes by the leader's clock, so that all stop and save together.
        run.step = run.step + 1
        run.seconds = processes.total((time.perf_counter() - start) * processes.leads)
        # The step before is waited for while this one runs, so the device always has work.
        if len(losses) > 1 and math.isnan(losses[-2]()):
            raise checkpointer.diverged()
        if first_scores and run.step == 1 and processes.leads:  # The first loss is the starting weights'.
            checkpointer.add_row({"step": 0, "seconds": 0, "rate": rate, "loss": losses[0]()} | first_scores)
        due = run.step % run.recipe.checkpoint_every == 0 or run.seconds - saved > LONGEST_UNSAVED
        stops = bool(processes.total(time.monotonic() > deadline))
        if due or stops or run.fraction_done == 1:
            loss = fmean(read() for read in losses)
            row = {"step": run.step, "seconds": run.seconds, "rate": rate, "loss": loss}
            processes.from_leader(partial(checkpointer.record, row))
            losses = []
            saved = processes.total((time.perf_counter() - start) * processes.leads)
        progress(run.fraction_done)
