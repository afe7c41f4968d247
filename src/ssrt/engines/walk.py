"""The one walk over a network's stages, which every engine, training and export take.

Each part gets the implementation in an engine's table, once that has matched the part's own `forward`. Any
other part runs as it is written.
"""

import copy
import logging
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import torch
from torch import Tensor, nn

from ssrt.engines.parts import Part, Searching, branches_of
from ssrt.engines.probes import agree, outcome, probe_of, probing, tiny_features
from ssrt.errors import SSRTError
from ssrt.model import Config
from ssrt.model.layers import Projection
from ssrt.model.stage import Stage, TransformerBlock

log = logging.getLogger(__name__)

T = TypeVar("T")
CPU = torch.device("cpu")

PIECES = (Projection, nn.Linear, nn.Conv2d, nn.LayerNorm, nn.PixelShuffle, nn.Sequential)
"""The module types whose weights implementations read. A module of another type would be bypassed."""


class NoKernel(Exception):
    """An implementation does not cover a module of these dimensions."""


class EngineFault(SSRTError):
    """An engine is wrong on a device, where PyTorch on the CPU is right."""


@dataclass(frozen=True)
class Table(Generic[T]):
    """An engine's implementations."""

    name: str
    entries: Mapping[type[nn.Module], Callable[[Any, str], T] | None]
    """For each module type, a builder from a part and a precision. None means that the module is as fast."""
    apply: Callable[[T, Part, Tensor, int], Tensor]
    """Runs an implementation as the part's `forward` would be run."""
    trains: bool = False
    """Whether gradients are checked too, at the search increment 0."""


Check = Callable[[Table[Any], torch.device, str], bool]
"""A test of whether a table, on a device and at a precision, matches the model."""


def is_exactly(module: nn.Module, *kinds: type) -> bool:
    """Tell whether `module` is of one of these very types, and has no hook that would be missed."""
    return type(module) in kinds and not (module._forward_hooks or module._forward_pre_hooks)


def _signature(module: nn.Module, skipped: Sequence[object] = ()) -> str:
    """Describe a module but for its weights' values, so that alike modules are checked once."""
    if module in skipped:
        return ""
    settings = [item for item in vars(module).items() if not item[0].startswith("_")]
    children = [(name, _signature(child, skipped)) for name, child in module.named_children()]
    return (
        f"{id(type(module))}{settings}{children}{[each.shape for each in module.parameters(recurse=False)]}"
    )


def _in_turn(parts: Iterable[nn.Module], features: Tensor) -> Tensor:
    for part in parts:
        features = part(features, 1)
    return features


class Walk(Generic[T]):
    """Finds an implementation for each part of one network.

    If the `reference` table mismatches on the CPU too, the model has been edited. The edited part then runs
    as it is written or, for an engine that was `named`, is refused. Any other mismatch is an `EngineFault`.
    """

    def __init__(
        self,
        config: Config,
        table: Table[T],
        device: torch.device,
        precision: str,
        *,
        reference: Table[Any] | None = None,
        named: bool = False,
    ) -> None:
        self.config = config
        self.table = table
        self.device = device
        self.precision = precision
        self.reference = reference
        self.named = named
        self._verdicts: dict[str, bool] = {}
        self._as_written: dict[str, str] = {}

    def stage(self, stage: Any) -> list[tuple[Part, T | None]]:
        """Return a stage's parts in order, each with its implementation or None."""
        return [(part, self.implement(part)) for part in self._take_apart(stage)]

    def implement(self, part: Part) -> T | None:
        """Return the part's implementation, or None if it must run as it is written."""
        kind = type(part.layer)
        inner = [*part.modules()][1:]
        if kind not in self.table.entries or not all(is_exactly(each, kind, *PIECES) for each in inner):
            self.leave(part.name)
            return None
        if (build := self.table.entries[kind]) is None:
            return None
        try:
            matches = self.settle(part.name, _signature(part), partial(self._matches, part))
        except NoKernel:
            self.leave(part.name)
            return None
        return build(part, self.precision) if matches else None

    def leave(self, name: str, reason: str = "no fast version") -> None:
        """Note that a module runs as it is written."""
        self._as_written.setdefault(name, reason)

    def report(self) -> None:
        """Say in one line which modules run as they are written."""
        if names := [f"{name} ({reason})" for name, reason in self._as_written.items()]:
            log.warning("the %s engine runs these as they are written: %s", self.table.name, ", ".join(names))

    def settle(self, name: str, signature: str, check: Check) -> bool:
        """Run a check, unless one of this signature has been run, and act on a mismatch."""
        if signature not in self._verdicts:
            failure = self._failure(check, self.table, self.device, self.precision)
            self._verdicts[signature] = not failure
            prefix = f"the {self.table.name} engine cannot be used: "
            if failure and self.reference and not self._failure(check, self.reference, CPU, "fp32"):
                raise EngineFault(f"{prefix}on {self.device}, its {name} {failure}")
            if failure and self.named:
                advice = "--engine auto or plain runs the edited code"
                raise SSRTError(f"{prefix}{name} no longer computes what that engine does; {advice}")
            if failure:
                self.leave(name, "edited")
        return self._verdicts[signature]

    def _failure(self, check: Check, table: Table[Any], device: torch.device, precision: str) -> str | None:
        try:
            with probing(gradients=table.trains), torch.autocast(device.type, enabled=False):
                return None if check(table, device, precision) else "differs from the model's"
        except NoKernel:
            raise
        except Exception as error:  # An edit, a driver or a compiler can fail with any type.
            return f"fails ({type(error).__name__}: {' '.join(str(error).split())[:200]})"

    def _matches(self, part: Part, table: Table[Any], device: torch.device, precision: str) -> bool:
        if (build := table.entries.get(type(part.layer))) is None:
            return False
        probe = probe_of(part)
        search = int(not table.trains)
        features = part.shaped(tiny_features(self.config.channels, getattr(part.layer, "window", None)))
        right = outcome(partial(probe, search=search), features, probe.parameters())
        moved = probe if device == CPU else copy.deepcopy(probe).to(device)

        def matches_in(precision: str) -> bool:
            built = build(moved, precision)
            run = lambda source: table.apply(built, moved, source, search)  # noqa: E731
            return agree(outcome(run, features.to(device), moved.parameters()), right, precision)

        return all(map(matches_in, dict.fromkeys(["fp32", precision])))

    def _take_apart(self, stage: Any) -> list[Part]:
        if not (is_exactly(stage, Stage) and is_exactly(stage.blocks, nn.Sequential)) or not self._is_made_of(
            stage, [*stage.blocks, stage.merge], lambda probe: [*map(Part, probe.blocks), *_merge_of(probe)]
        ):
            return [Searching(stage)]
        parts: list[Part] = []
        for block in stage.blocks:
            usual = is_exactly(block, TransformerBlock)
            inner = [getattr(block, name, None) for name in ("attention", "feed_forward")]
            parts += (
                branches_of(block) if usual and self._is_made_of(block, inner, branches_of) else [Part(block)]
            )
        return [*parts, *_merge_of(stage)]

    def _is_made_of(self, module: nn.Module, inner: list[Any], split: Callable[[Any], list[Part]]) -> bool:
        """Tell whether a stage or a block is just its parts, one after another."""

        def check(*_: object) -> bool:
            probe = probe_of(module, inner)
            features = tiny_features(self.config.channels)
            whole = (Searching if isinstance(probe, Stage) else Part)(probe)
            found, right = (
                outcome(partial(_in_turn, parts), features, probe.parameters())
                for parts in (split(probe), [whole])
            )
            return agree(found, right, "fp32")

        return self.settle(type(module).__name__, _signature(module, inner), check)


def _merge_of(stage: Stage) -> list[Part]:
    return [] if stage.merge is None else [Searching(stage.merge)]
