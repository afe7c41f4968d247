"""Reading what `torch.save` wrote, without running any code in it."""

import pickle
from pathlib import Path
from typing import Any

import torch

from ssrt.errors import SSRTError
from ssrt.weights.old_pickles import load_old

SIGNATURES = (_ZIP, _OLD) = (b"PK\x03\x04", b"\x80\x02\x8a\x0a")
"""How such a file starts: as a zip archive or, in the older form, as a pickle of a magic number."""


def load_plain(path: Path) -> Any:
    """Return the tensors and plain containers in a file, on the CPU."""
    try:
        with path.open("rb") as file:
            is_old = file.read(4) == _OLD
            file.seek(0)
            return (
                load_old(file, path.stat().st_size) if is_old else torch.load(file, "cpu", weights_only=True)
            )
    except pickle.UnpicklingError as error:
        raise SSRTError("damaged, or more than plain tensors, which would be unsafe to load") from error
    except Exception as error:  # A damaged archive fails in torch.load with almost any type.
        raise SSRTError("it is no model file, or it is cut off or damaged") from error
