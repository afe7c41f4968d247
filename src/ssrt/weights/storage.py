"""From a name or a file to a network, and back to a file."""

import logging
import os
from pathlib import Path

import torch
from torch import Tensor

from ssrt.errors import SSRTError, error_context
from ssrt.files import write_atomically
from ssrt.model import SSRT, Config
from ssrt.schema import require
from ssrt.weights.authors import read_checkpoint
from ssrt.weights.bundled import DEFAULT_MODEL, bundled_models, locate
from ssrt.weights.format import encode_weights, read_weights
from ssrt.weights.pickles import SIGNATURES

log = logging.getLogger(__name__)


def load_weights(
    model: str | os.PathLike[str] = DEFAULT_MODEL, *, scale: int | None = None, window: int | None = None
) -> SSRT:
    """Load a bundled model, one of our `.safetensors` files or one of the authors' `.tar` files.

    `scale` picks among a bundled model's files, and must otherwise be the file's own. `window` is for the
    authors' files, which do not record it; it defaults to the paper's 16. The network comes in float32 on
    the CPU, in evaluation mode.
    """
    require(isinstance(model, str | os.PathLike), "model", model, "a name or a path")
    path = locate(model if isinstance(model, str) else Path(model), scale)
    with error_context(path):
        with path.open("rb") as file:
            from_torch = file.read(4) in SIGNATURES
        config, tensors = read_checkpoint(path, window) if from_torch else read_weights(path)
        if scale not in (None, config.scale):
            raise SSRTError(f"these weights are for x{config.scale}, not x{scale}")
        if window not in (None, config.window):
            raise SSRTError(f"these weights record a window of {config.window}, not {window}")
        return _assemble(config, tensors)


def load_nearest_scale(model: str, scale: int) -> SSRT:
    """Load a bundled model's weights for this scale if it has any, and otherwise whatever `model` is."""
    return load_weights(model, scale=scale if scale in bundled_models().get(model, {}) else None)


def save_weights(model: SSRT, path: str | os.PathLike[str], *, overwrite: bool = False) -> None:
    """Write a network and its configuration to one `.safetensors` file, atomically."""
    require(isinstance(model, SSRT), "model", type(model).__name__, "an SSRT module")
    if Path(path).exists() and not overwrite:
        raise SSRTError(f"{path}: it exists already; pass overwrite=True to replace it")
    with torch.random.fork_rng(devices=[]):
        rebuilt = {name: type(each) for name, each in SSRT(model.config).named_modules()}
    if foreign := {
        type(each).__name__ for name, each in model.named_modules() if type(each) is not rebuilt.get(name)
    }:
        advice = "name it in the configuration, as docs/changing-the-network.md shows"
        log.warning("%s: the file will not load with %s; %s", path, ", ".join(sorted(foreign)), advice)
    write_atomically({Path(path): encode_weights(model)}, overwrite=overwrite)


def _assemble(config: Config, tensors: dict[str, Tensor]) -> SSRT:
    # Nothing is allocated for a configuration that the tensors do not bear out. The meta device would see to
    # that as well, but its first use imports PyTorch's compiler, which takes seconds.
    blocks = config.stages * (1 + config.blocks.count("+"))
    widest = max(config.channels, config.hidden)
    if blocks * config.channels * widest + config.neighbourhood**2 > 10 * sum(
        map(Tensor.numel, tensors.values())
    ):
        raise SSRTError(f"the weights are incomplete: too few for {config.stages} stages of this size")
    with torch.random.fork_rng(devices=[]), torch.device("cpu"):
        model = SSRT(config)
    expected = model.state_dict()
    for name in sorted(expected.keys() | tensors.keys()):
        if name not in tensors:
            raise SSRTError(f"the weights are incomplete: {name} is missing")
        if name not in expected or tensors[name].shape != expected[name].shape:
            raise SSRTError(f"{name} of shape {tuple(tensors[name].shape)} does not fit the network")
        if not tensors[name].isfinite().all():
            raise SSRTError(f"the weights are damaged: {name} is not finite")
    owned = {name: tensor.to(torch.float32, copy=True) for name, tensor in tensors.items()}
    model.load_state_dict(owned, assign=True)
    return model.eval()
