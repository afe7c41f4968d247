"""The layers that a configuration can name: ours, and those of a user's file."""

import os
import sys
from collections.abc import Callable
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from typing import TYPE_CHECKING

from torch import nn

from ssrt.errors import SSRTError, error_context
from ssrt.model.channel import ChannelAttention, SingleGridAttention
from ssrt.model.layers import GatedFeedForward
from ssrt.model.merge import CrossMerge, PixelMerge
from ssrt.model.neighbourhood import NeighbourhoodAttention

if TYPE_CHECKING:
    from ssrt.model.config import Config

FEED_FORWARDS: dict[str, Callable[["Config"], nn.Module]] = {
    "gated": lambda config: GatedFeedForward(config.channels, config.hidden),
}
"""The choices for `feed_forward_kind`. Each maps (batch, height, width, channels) to the same shape."""

ATTENTIONS: dict[str, Callable[["Config"], nn.Module | None]] = {
    "natb": lambda config: NeighbourhoodAttention(config.channels, config.neighbourhood),
    "tatb": lambda config: CHANNEL_ATTENTIONS[config.channel_attention](config),
}
"""The choices for each of a stage's `blocks`. Each maps features as a feed-forward does."""

CHANNEL_ATTENTIONS: dict[str, Callable[["Config"], nn.Module | None]] = {
    "dual": lambda config: ChannelAttention(config.channels, config.channel_heads, config.window),
    "fixed": lambda config: SingleGridAttention(config.channels, config.channel_heads, config.window),
    "global": lambda config: SingleGridAttention(config.channels, config.channel_heads, None),
    "none": lambda config: None,
}
"""The choices for `channel_attention`, which a `tatb` block uses."""

MERGES: dict[str, Callable[["Config"], nn.Module]] = {
    "patch": lambda config: CrossMerge(config.channels, config.initial_gain),
    "pixel": lambda config: PixelMerge(config.channels, config.initial_gain),
}
"""The choices for `cross_attention`. Each maps both views' features and the search increment to features."""


def import_layers(path: str | os.PathLike[str]) -> None:
    """Run a Python file, so that a configuration can name each module class that it defines.

    Such a class is built from the `Config`. Import only a file that you trust: its code can do anything.
    """
    with error_context(Path(path)):
        spec = spec_from_file_location(f"ssrt_layers_{Path(path).stem}", path)
        if not (spec and spec.loader):
            raise SSRTError("layers must be in a .py file")
        Path(path).open("rb").close()
        module = sys.modules[spec.name] = module_from_spec(spec)
        try:
            spec.loader.exec_module(module)
        except Exception as error:  # A user's code can fail with any type.
            raise SSRTError(f"importing it fails ({type(error).__name__}: {error})") from error
    for name, each in vars(module).items():
        if isinstance(each, type) and issubclass(each, nn.Module) and each.__module__ == spec.name:
            FEED_FORWARDS[name] = ATTENTIONS[name] = MERGES[name] = each
