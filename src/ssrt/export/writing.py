"""Writing a model as an ONNX file."""

from pathlib import Path

from ssrt.choices import BICUBIC, check_search
from ssrt.errors import SSRTError
from ssrt.export.network import to_onnx
from ssrt.files import check_writable, write_atomically
from ssrt.weights.bundled import DEFAULT_MODEL
from ssrt.weights.storage import load_weights


def export(
    model: str | None, scale: int | None, window: int | None, search: int, output: Path, *, overwrite: bool
) -> Path:
    """Write to `output` if it ends in .onnx, and otherwise into that folder. Returns the file."""
    check_search(search)
    if (model := model or DEFAULT_MODEL) == BICUBIC:
        raise SSRTError("bicubic is no network, so there is nothing to export")
    network = load_weights(model, scale=scale, window=window)
    if output.suffix.lower() != ".onnx" or output.is_dir():
        output /= f"{Path(model).stem}_x{network.config.scale}.onnx"
    check_writable([output], overwrite=overwrite)
    write_atomically({output: to_onnx(network, search)}, overwrite=overwrite)
    return output
