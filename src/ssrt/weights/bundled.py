"""The models that ship inside the package, as `models/NAME-xSCALE.safetensors`."""

import os
from pathlib import Path

from ssrt.errors import SSRTError

DEFAULT_MODEL = "clean"
PHOTO_MODEL = "photo"
"""The model for what cameras save: noisy, soft and compressed."""
FAST_MODEL = "fast"
"""The model for long videos: like `photo`, with a fraction of the work."""
DEFAULT_SCALE = 4


def bundled_models() -> dict[str, dict[int, Path]]:
    """Return the file of each bundled model, by name and then by scale."""
    models: dict[str, dict[int, Path]] = {}
    for path in sorted(Path(__file__).with_name("models").glob("*.safetensors")):
        name, _, scale = path.stem.rpartition("-x")
        models.setdefault(name, {})[int(scale)] = path
    return models


def locate(model: str | Path, scale: int | None) -> Path:
    """Return the file that `model`, a bundled name or a path, stands for."""
    bundled = bundled_models()
    if isinstance(model, str) and model in bundled:
        files = bundled[model]
        scale = DEFAULT_SCALE if scale is None else scale
        if scale not in files:
            scales = ", ".join(f"x{each}" for each in files)
            raise SSRTError(f"the bundled model {model!r} has no x{scale} weights, only {scales}")
        return files[scale]
    if not os.path.exists(model):
        raise SSRTError(f"{model}: no such file, nor a bundled model ({', '.join(bundled)})")
    return Path(model)
