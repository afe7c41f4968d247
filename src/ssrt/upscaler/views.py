"""Taking a caller's picture apart into tensors, and giving the result back as the same kind."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray
from PIL import Image
from torch import Tensor

from ssrt.engines.heap import allocate
from ssrt.engines.sampling import quantise
from ssrt.engines.walk import CPU
from ssrt.errors import SSRTError
from ssrt.media.layouts import check_samples
from ssrt.media.pictures import plain_mode
from ssrt.media.transparency import fill_hidden


class View(NamedTuple):
    """One view of a pair, or a batch of them."""

    samples: Tensor
    """(batch, 3, height, width), as they were given, so that bytes reach a GPU as bytes."""
    alpha: Tensor | None
    """(1, 1, height, width), in 0 to 1."""
    restore: Callable[[Tensor, Tensor | None], Any]
    """Turns an enlarged colour and alpha into what the caller gave."""

    @property
    def colour(self) -> Tensor:
        """The samples as float32 in 0 to 1."""
        return to_unit(self.samples)


def pair_on(device: torch.device, left: Tensor, right: Tensor) -> Tensor:
    """Make (2, 3, height, width) of float32 in 0 to 1 from two views' samples."""
    pair = torch.empty(2, *left.shape, dtype=torch.float32, device=device)
    for target, samples in zip(pair, (left, right), strict=True):
        target.copy_(samples.to(device) if pair.is_cuda else samples)
        if not samples.is_floating_point():
            target /= torch.iinfo(samples.dtype).max
    return pair


def to_tensors(picture: object) -> View:
    """Check and convert a PIL image, a NumPy array or a tensor."""
    if isinstance(picture, Image.Image):
        view = _from_image(picture)
    elif isinstance(picture, np.ndarray):
        view = _from_array(picture)
    elif isinstance(picture, Tensor):
        view = _from_tensor(picture)
    else:
        raise SSRTError(f"expected a PIL image, a NumPy array or a tensor, not {type(picture).__name__}")
    if view.samples.numel() == 0:
        raise SSRTError("the picture is empty")
    return view


def _from_tensor(tensor: Tensor) -> View:
    if tensor.ndim not in (3, 4) or tensor.shape[-3] != 3:
        raise SSRTError(f"a tensor must be ([batch,] 3, height, width), not {tuple(tensor.shape)}")

    def restore(colour: Tensor, _: Tensor | None) -> Tensor:
        return _from_unit(colour if tensor.ndim == 4 else colour[0], tensor.dtype, tensor.device).to(
            tensor.device
        )

    return View(_checked(tensor.detach() if tensor.ndim == 4 else tensor.detach()[None]), None, restore)


def _from_array(array: NDArray[Any]) -> View:
    check_samples(array)
    # The copy is for arrays that torch cannot share: read-only, reversed or of the other byte order.
    samples = torch.from_numpy(np.atleast_3d(array).astype(array.dtype.newbyteorder("="), order="C"))
    planes = _checked(samples).permute(2, 0, 1)[None]
    colours = 3 if planes.shape[1] >= 3 else 1
    has_alpha = planes.shape[1] > colours
    if has_alpha:
        planes = to_unit(planes)
        pixels = planes[0].permute(1, 2, 0).numpy()
        pixels[..., :-1] = fill_hidden(pixels[..., :-1], pixels[..., -1:] > 0)

    def restore(colour: Tensor, alpha: Tensor | None) -> NDArray[Any]:
        result = colour if colours == 3 else colour.mean(dim=1, keepdim=True)
        if has_alpha and alpha is not None:
            result = torch.cat([result, alpha], dim=1)
        pixels = np.empty((*result.shape[2:], result.shape[1]), array.dtype.newbyteorder("="))
        quantise(result[0], torch.from_numpy(pixels).permute(2, 0, 1))
        return pixels.astype(array.dtype, copy=False).reshape(*result.shape[2:], *array.shape[2:])

    return View(
        planes[:, :colours].expand(-1, 3, -1, -1), planes[:, colours:] if has_alpha else None, restore
    )


def _from_image(image: Image.Image) -> View:
    image = plain_mode(image)
    view = _from_array(np.asarray(image))

    def restore(colour: Tensor, alpha: Tensor | None) -> Image.Image:
        result = Image.fromarray(view.restore(colour, alpha))
        if profile := image.info.get("icc_profile"):
            result.info["icc_profile"] = profile
        return result

    return view._replace(restore=restore)


def _checked(samples: Tensor) -> Tensor:
    if samples.is_floating_point():
        if not (values := samples.float()).isfinite().all():
            raise SSRTError("the picture holds NaN or infinity")
        return values
    if samples.dtype not in (torch.uint8, torch.uint16):
        raise SSRTError(f"samples must be uint8, uint16 or float, not {samples.dtype}")
    return samples


def to_unit(samples: Tensor) -> Tensor:
    """Return a view's samples as float32 in 0 to 1."""
    return samples if samples.is_floating_point() else samples.float().div_(torch.iinfo(samples.dtype).max)


def _from_unit(values: Tensor, dtype: torch.dtype, device: torch.device) -> Tensor:
    if dtype.is_floating_point:
        return values.to(dtype)
    samples = allocate(
        device if device == values.device and values.is_cuda else CPU, *values.shape, dtype=dtype
    )
    quantise(values.flatten(0, -3), samples.view(-1, *values.shape[-2:]))
    return samples
