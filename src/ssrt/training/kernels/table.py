"""What the tables of training have in common."""

from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from torch import Tensor, nn

from ssrt.engines.walk import Table

Function = Callable[[Tensor], Tensor]
"""A function that computes a part from that part's current weights."""


def training_table(
    name: str, functions: Mapping[type[nn.Module], Callable[[Any, str, Tensor], Tensor] | None]
) -> Table[Function]:
    """Make a table from functions of a part, a precision and features."""
    entries = {kind: function and partial(partial, function) for kind, function in functions.items()}
    return Table(name, entries, lambda function, _, features, __: function(features), trains=True)
