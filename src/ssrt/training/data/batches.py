"""Training batches, made many at a time on the device. Each depends only on the seed and its step."""

from collections import deque
from collections.abc import Generator, Iterator
from concurrent.futures import ThreadPoolExecutor
from itertools import count, islice

import numpy as np
import torch
from torch import Tensor

from ssrt.datasets.camera.filters import like
from ssrt.training.data.degradation import Batch, example, photograph
from ssrt.training.data.patches import augment, choose_patches, cut_pairs
from ssrt.training.data.store import PictureStore
from ssrt.training.data.synthetic import synthesise
from ssrt.training.recipe import Recipe
from ssrt.training.rng import Purpose, seeded_rng

CPU_CHUNK_PIXELS = 200_000
"""The ground truth of one view in a chunk of batches on a CPU. More would fall out of the cache."""
GPU_BYTES_PER_PIXEL = 4000
"""A chunk on a GPU has a pixel for so many bytes of memory, and takes about 5% of that while it is made."""
CAMERAS = 32
"""The simulated cameras in a chunk. Pairs share them, since a GPU would idle through one pair at a time."""
MOST_WORKERS = 4


class Batches:
    """A run's whole batches. Every process makes them all, so that the number of processes changes none."""

    def __init__(self, store: PictureStore, recipe: Recipe, device: torch.device) -> None:
        self._store = store
        self._recipe = recipe
        self._device = device
        pixels = CPU_CHUNK_PIXELS
        if device.type == "cuda":
            pixels = torch.cuda.get_device_properties(device).total_memory // GPU_BYTES_PER_PIXEL
        height, width = recipe.truth_size
        self.chunk_steps = min(max(pixels // (height * width * recipe.data.batch), 1), 64)

    def stream(self, first_step: int, workers: int = 0) -> Generator[Batch, None, None]:
        """Yield the batches from `first_step` on. `workers` other threads make the coming chunks."""
        first, done = divmod(first_step, self.chunk_steps)
        batches = iter(self.chunk(first)[done:])
        yield next(batches)  # The first step records a CUDA graph, and no other thread may work meanwhile.
        numbers = count(first + 1)
        if not workers:
            yield from batches
            yield from (batch for number in numbers for batch in self.chunk(number))
        workers = min(workers, MOST_WORKERS)
        side = torch.cuda.Stream(self._device) if self._device.type == "cuda" else None
        with ThreadPoolExecutor(workers) as pool:
            coming = deque(pool.submit(self._chunk_on, side, number) for number in islice(numbers, workers))
            for number in numbers:
                yield from batches
                batches = iter(coming.popleft().result())
                coming.append(pool.submit(self._chunk_on, side, number))

    def _chunk_on(self, stream: torch.cuda.Stream | None, number: int) -> list[Batch]:
        """Make a chunk on another stream than the training's, so that neither waits for the other."""
        if stream is None:
            return self.chunk(number)
        with torch.cuda.device(self._device), torch.cuda.stream(stream):
            batches = self.chunk(number)
        stream.synchronize()
        for whole in batches[0][:2] if batches[0].matches.numel() == 0 else batches[0]:
            whole.record_stream(torch.cuda.default_stream(self._device))
        return batches

    def chunk(self, number: int) -> list[Batch]:
        """Make the batches of `chunk_steps` steps."""
        data = self._recipe.data
        random = seeded_rng(self._recipe.seed, Purpose.PAIRS, number)
        size = self.chunk_steps * data.batch
        parts = zip(*self._examples(size, random), strict=True)
        order = self._put(random.permutation(size))
        made = Batch(*(torch.cat(each, dim=1).index_select(1, order) for each in parts))
        if data.mixup:
            made = self._mixed(made, random)
        return [Batch(*each) for each in zip(*(each.split(data.batch, dim=1) for each in made), strict=True)]

    def _examples(self, size: int, random: np.random.Generator) -> Iterator[Batch]:
        """Yield groups of pairs, `size` in all: synthetic ones, real ones, and ones with their own inputs."""
        store, recipe = self._store, self._recipe
        kinds = [np.array([pair for pair in store.pairs if len(pair) == views]) for views in (2, 4)]
        share = recipe.synthetic.share if store.pairs else 1
        odds = [share, *((1 - share) * len(pairs) / max(len(store.pairs), 1) for pairs in kinds)]
        synthetic, real, given = random.multinomial(size, odds).tolist()
        pixels = recipe.truth_size[0] * recipe.truth_size[1] * (recipe.loss.agreement > 0)

        def cut(pairs: np.ndarray, wanted: int) -> tuple[Tensor, Tensor]:
            chosen = choose_patches(store, pairs, wanted, recipe, self._device, random)
            views = augment(cut_pairs(store, *chosen, recipe, random), recipe.data, random)
            return views.contiguous().float(), torch.full((1, wanted, pixels), -1, device=self._device)

        scenes = [synthesise(store, synthetic, recipe, self._device, random)] if synthetic else []
        for scene in [*scenes, *([cut(kinds[0], real)] if real else [])]:
            for truth, matches in zip(
                *(each.split(max(size // CAMERAS, 1), dim=1) for each in scene), strict=True
            ):
                yield photograph(truth, matches, recipe, random)
        if given:
            views, unknown = cut(kinds[1], given)
            scale = recipe.model.scale
            yield example(views[:, :, 3:, ::scale, ::scale], views[:, :, :3], unknown, recipe)

    def _mixed(self, made: Batch, random: np.random.Generator) -> Batch:
        """Apply mixup: in some steps, blend each pair with another of its batch."""
        data = self._recipe.data
        shape = self.chunk_steps, data.batch
        is_mixed = random.random((self.chunk_steps, 1)) < data.mixup
        shares = np.where(is_mixed, random.beta(data.mixup_alpha, data.mixup_alpha, shape), 0)
        partners = self._put(random.random(shape).argsort() + data.batch * np.arange(shape[0])[:, None])
        weights = like(shares.reshape(-1, 1, 1, 1), made.truth)
        inputs, truth = (each.lerp(each.index_select(1, partners), weights) for each in made[:2])
        return Batch(inputs, truth, made.matches.where(weights.view(-1, 1) == 0, -1))

    def _put(self, indices: np.ndarray) -> Tensor:
        return torch.from_numpy(indices.ravel()).to(self._device)
