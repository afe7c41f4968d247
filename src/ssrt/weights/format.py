"""Our weights format: a safetensors file whose metadata holds a version and the configuration."""

import json
from dataclasses import asdict
from pathlib import Path

import safetensors.torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from ssrt.errors import ForeignWeights, SSRTError
from ssrt.model import SSRT, Config
from ssrt.schema import from_mapping

VERSION = 1
# One key holds it all, because safetensors writes several in a random order and equal weights should
# give equal files.
_KEY = "ssrt"


def encode_weights(model: SSRT) -> bytes:
    """Return the bytes of a weights file."""
    tensors = {name: tensor.cpu().contiguous() for name, tensor in model.state_dict().items()}
    header = {"version": VERSION, "config": asdict(model.config)}
    return safetensors.torch.save(tensors, {_KEY: json.dumps(header)})


def read_weights(path: Path) -> tuple[Config, dict[str, Tensor]]:
    """Return the configuration and the tensors in a weights file."""
    try:
        with safe_open(path, "pt") as file:
            header = json.loads((file.metadata() or {})[_KEY])
            version = header["version"]
            config = header["config"]
            if version != VERSION:
                raise SSRTError(f"weights format {version!r} is newer than this ssrt reads; upgrade ssrt")
            return from_mapping(Config, config), {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except SafetensorError as error:
        raise SSRTError("not a weights file, or one that is cut off or damaged") from error
    except (KeyError, TypeError, json.JSONDecodeError) as error:
        raise ForeignWeights("a safetensors file, but not ssrt's: it has no network configuration") from error
