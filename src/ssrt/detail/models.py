"""Loading a single-view upscaler, without running any code from its file."""

import os
import textwrap
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import torch
import torch.nn.functional as F
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from ssrt.engines.hardware import mixed_precision
from ssrt.engines.onnx_runtime import runtime_and_options
from ssrt.errors import SSRTError, error_context, is_out_of_memory
from ssrt.extras import need
from ssrt.notices import warn
from ssrt.weights.pickles import load_plain

DetailSource = str | os.PathLike[str] | Callable[[Tensor], Tensor]
"""A model's file, or a function that enlarges (1, 3, height, width) of RGB in 0 to 1."""

SIDE_MULTIPLES = (16, 32, 64, 128)
"""Tiles are padded to the first of these that a network takes. Those with windows or halvings need that."""
LARGEST_SCALE = 16


@dataclass
class DetailModel:
    """A single-view upscaler, ready on a device."""

    network: Callable[[Tensor], Tensor]
    device: torch.device
    fixed_size: tuple[int, int] | None = None
    """The only (height, width) that the network takes, as in some ONNX files."""
    parameters: int | None = None
    scale: int = 1
    multiple: int = SIDE_MULTIPLES[0]
    seconds_per_pixel: float = 0
    """The time for each input pixel, as last measured. Only progress reports depend on it."""

    def __call__(self, tile: Tensor) -> Tensor:
        """Enlarge (3, height, width)."""
        height, width = tile.shape[1:]
        return self._run(tile)[0, :, : self.scale * height, : self.scale * width]

    def _padded_size(self, height: int, width: int) -> tuple[int, int]:
        return self.fixed_size or (height + -height % self.multiple, width + -width % self.multiple)

    def _run(self, tile: Tensor) -> Tensor:
        height, width = self._padded_size(*tile.shape[1:])
        padded = F.pad(tile[None], (0, width - tile.shape[2], 0, height - tile.shape[1]), "replicate")
        start = time.perf_counter()
        try:
            with torch.no_grad():
                result = self.network(padded.clamp(0, 1).to(self.device)).to(tile)
        except Exception as error:  # onnxruntime's errors have no common base.
            if is_out_of_memory(error):
                raise SSRTError(f"the detail model ran out of memory on {self.device}") from error
            raise SSRTError(f"the detail model fails on an RGB picture ({_first_line(error)})") from error
        if not result.isfinite().all():
            raise SSRTError("the detail model's result is not finite; --precision fp32 may help")
        self.seconds_per_pixel = (time.perf_counter() - start) / (height * width)
        return result.clamp(0, 1)

    def probe(self) -> None:
        """Find the scale and the padding, and refuse a network that does not enlarge its picture."""
        for self.multiple in SIDE_MULTIPLES:
            try:
                return self._try_on(self.multiple * (3 if self.multiple < 64 else 1))
            except SSRTError:
                if self.fixed_size or self.multiple == SIDE_MULTIPLES[-1]:
                    raise

    def _try_on(self, side: int) -> None:
        height, width = self._padded_size(side, side)
        colour = torch.tensor([0.7, 0.5, 0.3])
        for _ in range(2):  # The first call is too slow to time.
            result = self._run(colour[:, None, None].expand(3, height, width))
        self.scale = result.shape[-1] // width
        if result.shape != (1, 3, self.scale * height, self.scale * width) or self.scale > LARGEST_SCALE:
            raise SSRTError(f"not an RGB upscaler: it turns {(1, 3, height, width)} into {(*result.shape,)}")
        if (result.mean(dim=(0, 2, 3)) - colour).abs().max() > 0.15:
            raise SSRTError("not an upscaler of RGB from 0 to 1: it changes a plain colour into another")


def load_detail_model(source: DetailSource, device: torch.device, precision: str) -> DetailModel:
    """Load and check a model. `precision` is `fp32` or `bf16`; an ONNX file keeps its own."""
    if callable(source):
        model = DetailModel(source, device)
        model.probe()
        return model
    path = Path(source)
    with error_context(path):
        path.open("rb").close()
        is_onnx = path.suffix.lower() == ".onnx"
        model = _load_onnx(path, device) if is_onnx else _load_spandrel(path, device, precision)
        model.probe()
    return model


def _first_line(error: Exception) -> str:
    return textwrap.shorten(str(error), 200, placeholder=" ...")


def _require_rgb(input_channels: object, output_channels: object) -> None:
    for verb, channels in (("takes", input_channels), ("gives", output_channels)):
        if isinstance(channels, int) and channels != 3:
            raise SSRTError(
                f"a detail model must work on RGB, but the number of channels it {verb} is {channels}"
            )


def _read_tensors(path: Path) -> Any:
    if path.suffix.lower() != ".safetensors":
        return load_plain(path)
    try:
        return load_file(path)
    except SafetensorError as error:
        raise SSRTError("not a safetensors file, or one that is cut off or damaged") from error


def _load_spandrel(path: Path, device: torch.device, precision: str) -> DetailModel:
    tensors = _read_tensors(path)
    try:
        spandrel = need("spandrel", "detail")
    except RuntimeError as error:
        advice = "install torch and torchvision together, from one index"
        raise SSRTError(f"spandrel cannot be imported ({_first_line(error)}); {advice}") from error
    if find_spec("spandrel_extra_arches"):  # These architectures' licences keep them out of spandrel itself.
        need("spandrel_extra_arches", "detail").install(ignore_duplicates=True)
    descriptor = None
    with suppress(Exception):  # Tensors that only resemble an architecture fail with any type.
        descriptor = spandrel.ModelLoader().load_from_state_dict(spandrel.canonicalize_state_dict(tensors))
    if not isinstance(descriptor, spandrel.ImageModelDescriptor):
        advice = "" if find_spec("spandrel_extra_arches") else "; the package spandrel_extra_arches adds more"
        raise SSRTError(f"not a single-view upscaler of an architecture that spandrel knows{advice}")
    if descriptor.purpose == "FaceSR":
        raise SSRTError(
            f"{descriptor.architecture.name} restores faces, which ssrt does not do; take an upscaler"
        )
    if descriptor.tiling != spandrel.ModelTiling.SUPPORTED:
        warn(
            f"{descriptor.architecture.name} is not meant for tiles, so its detail may vary between them",
            path,
        )
    _require_rgb(descriptor.input_channels, descriptor.output_channels)
    descriptor.to(device).eval().model.float()

    def network(tile: Tensor) -> Tensor:
        with mixed_precision(device, precision if descriptor.supports_bfloat16 else "fp32"):
            return descriptor(tile.contiguous(memory_format=torch.channels_last))

    return DetailModel(network, device, parameters=sum(map(Tensor.numel, descriptor.model.parameters())))


def _load_onnx(path: Path, device: torch.device) -> DetailModel:
    runtime, options = runtime_and_options()
    options.enable_mem_pattern = False  # Tiles come in many sizes, and each would keep its own memory.
    providers: list[object] = ["CPUExecutionProvider"]
    if device.type == "cuda" and "CUDAExecutionProvider" in runtime.get_available_providers():
        providers.insert(0, ("CUDAExecutionProvider", {"device_id": device.index or 0}))
    try:
        session = runtime.InferenceSession(path, options, providers=providers)
    except Exception as error:  # onnxruntime's errors have no common base.
        raise SSRTError("not an ONNX model, or one that is damaged or lacks its data file") from error
    inputs = session.get_inputs()
    if len(inputs) != 1 or len(inputs[0].shape) != 4:
        raise SSRTError("not a single-view upscaler: its input must be one (batch, 3, height, width)")
    shape = inputs[0].shape
    is_channels_last = shape[3] in (1, 3, 4) and shape[1] not in (1, 3, 4)  # As TensorFlow exports them.
    order = (0, 2, 3, 1) if is_channels_last else (0, 1, 2, 3)
    _, channels, height, width = (shape[order.index(axis)] for axis in range(4))
    _require_rgb(channels, None)
    dtype = torch.float16 if inputs[0].type == "tensor(float16)" else torch.float32

    def network(tile: Tensor) -> Tensor:
        given = tile.permute(order).to(dtype).contiguous().numpy()
        result = torch.from_numpy(session.run(None, {inputs[0].name: given})[0])
        return result.movedim(-1, 1) if result.shape[-1] == 3 else result

    fixed = [side for side in (height, width) if isinstance(side, int) and side > 0]
    return DetailModel(network, torch.device("cpu"), (fixed[0], fixed[-1]) if fixed else None)
