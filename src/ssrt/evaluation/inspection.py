"""Watching the network enlarge one pair. Everything is of the left view."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial

import torch
import torch.nn.functional as F
from torch import Tensor

from ssrt.choices import Search
from ssrt.engines.merging import BandedMerge, Matches
from ssrt.engines.parts import Branch, Searching
from ssrt.engines.pipeline import Merge, Pipeline
from ssrt.engines.search import Candidates, Scope, locate_search
from ssrt.model import SSRT
from ssrt.model.channel import ChannelAttention, SingleGridAttention
from ssrt.progress import Progress, part
from ssrt.upscaler.memory import require_memory
from ssrt.upscaler.sizing import Sizing
from ssrt.upscaler.upscaler import open_model

INCREMENTS = (0, 1, 2, 4)


@dataclass
class Inspection:
    """What was observed.

    Maps are (height, width) on the CPU, and may include the padding to whole windows.
    """

    view: Tensor
    """(3, height, width)."""
    distances: dict[str, Tensor] = field(default_factory=dict)
    """Each block has (rows of windows, columns of windows, query channels of the first head)."""
    transfers: dict[str, Tensor] = field(default_factory=dict)
    """The first feature map at the first merge: of both views, and what is borrowed at each n."""
    matches: dict[str, Tensor] = field(default_factory=dict)
    """Each cell of the first merge has `disparity` and `rows` in pixels, and `cosine`."""
    change: Tensor | None = None
    """The result's mean difference from that of the view paired with itself, in levels of 255."""


def attention_distances(branch: Branch, features: Tensor) -> Tensor:
    """Figure 14: for each query channel, the sum of the keys' indices, each times its cosine."""
    layer = branch.layer
    dual = isinstance(layer, ChannelAttention)
    heads = len(layer.fixed_temperature if dual else layer.temperature)
    part_width = features.shape[-1] // (1 + dual)
    height, width, _ = features.shape
    qkv = layer.project(branch.norm(features[None]))[0]
    rows, columns = layer.window or height, layer.window or width
    q, k = (
        F.normalize(
            qkv[..., first : first + part_width // heads]
            .unfold(0, rows, rows)
            .unfold(1, columns, columns)
            .flatten(-2),
            dim=-1,
        )
        for first in (0, part_width)
    )
    return (q @ k.mT) @ torch.arange(q.shape[2]).to(q)


def _watch_attention(engine: Pipeline, found: Inspection) -> None:
    def watched(name: str, branch: Branch, run: Callable[..., None], source: Tensor, *others: object) -> None:
        if name not in found.distances:
            found.distances[name] = attention_distances(branch, source).cpu()
        run(source, *others)

    kinds = ChannelAttention | SingleGridAttention
    places = [index for index, step in enumerate(engine.steps) if isinstance(step.part.layer, kinds)]
    for name, index in zip(("the first block", "the last block"), places[:1] + places[1:][-1:], strict=False):
        step = engine.steps[index]
        assert isinstance(step.part, Branch)
        engine.steps[index] = step._replace(run=partial(watched, name, step.part, step.run))


def _watch_transfer(
    found: Inspection, merge: Merge, left: Tensor, right: Tensor, spare: Tensor, where: Scope
) -> None:
    found.transfers = {"Left view": left[..., 0].cpu().clone(), "Right view": right[..., 0].cpu().clone()}
    for search in INCREMENTS:
        merge(left, right.clone(), spare, locate_search(search, left.shape[0], left.shape[1], left.device))
        found.transfers[f"To the left view, n = {search}"] = (spare[..., 0] - left[..., 0]).cpu()
    merge(left, right, spare, where)


def _watch_matches(merge: BandedMerge, found: Inspection, unshuffle: int) -> None:
    match = merge.match
    calls = list[dict[str, Tensor]]()

    def watched(own: Tensor, other: Tensor, candidates: Candidates) -> Matches:
        result = match(own, other, candidates)
        middle = result.winners.long() + 1
        cells = torch.arange(own.shape[1], device=own.device)
        disparities = 2 * (cells - candidates.columns[middle] + 1)
        maps = unshuffle * disparities, unshuffle * candidates.shifts[middle], result.scores
        calls.append(
            {name: each.cpu() for name, each in zip(("disparity", "rows", "cosine"), maps, strict=True)}
        )
        found.matches = calls[-2:][0]  # The real run comes last, and matches the left view first.
        return result

    merge.match = watched  # type: ignore[method-assign]


def inspect(model: SSRT, views: Tensor, search: Search, device: str, progress: Progress) -> Inspection:
    """Watch the network enlarge (2, 3, height, width) in 0 to 1."""
    upscale = open_model(model, None, None, "auto", device, "fp32")
    found = Inspection(views[0])
    engine = upscale.engine_for(Sizing(upscale.scale))
    require_memory(engine, views.shape[3], views.shape[2], pairs=3)
    alone = upscale(views[0], views[0], 0, progress=part(progress, 0, 2))[0].clamp_(0, 1).clone()
    if isinstance(engine, Pipeline):  # A network that runs as written shows only its result.
        _watch_attention(engine, found)
        merges = [
            (index, step) for index, step in enumerate(engine.steps) if isinstance(step.part, Searching)
        ]
        for index, step in merges[:1]:
            if isinstance(step.run, BandedMerge):
                _watch_matches(step.run, found, model.config.unshuffle)
            engine.steps[index] = step._replace(run=partial(_watch_transfer, found, step.run))
    together = upscale(views[0], views[1], search, progress=part(progress, 1, 2))[0].clamp_(0, 1)
    found.change = 255 * F.avg_pool2d(together.sub_(alone).abs_(), engine.scale).mean(dim=0)
    return found
