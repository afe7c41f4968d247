"""A ComfyUI node. The repository's own `__init__.py` offers it to the host."""

from functools import partial
from typing import Any

from comfy import model_management
from comfy.utils import ProgressBar
from torch import Tensor

import ssrt

STEPS = 100
"""The steps of ComfyUI's progress bar for each pair."""
BYTES_PER_PIXEL, WORKING_BYTES = 1000, 300e6
"""An upper bound on a bundled model's memory for a pair: bytes for each input pixel, and a constant."""
DETAIL_BYTES = 2e9
"""Room for a detail model and one of its tiles."""
DEVICES = ("cpu", "cuda", "mps")


class StereoUpscale:
    """The node. Images are (batch, height, width, channels) floats in 0 to 1, as everywhere in ComfyUI."""

    CATEGORY = "image/upscaling"
    DESCRIPTION = "Enlarges a left and a right view together, each borrowing detail from the other."
    FUNCTION = "upscale"
    RETURN_TYPES = ("IMAGE", "IMAGE")
    RETURN_NAMES = ("left", "right")

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        tip = "photo and natural are for cameras' files, clean for sharp, lossless ones, fast for long videos"
        return {
            "required": {
                "left": ("IMAGE",),
                "right": ("IMAGE",),
                "model": (
                    ["photo", "natural", "photo-large", "clean", "clean-small", "fast"],
                    {"tooltip": tip},
                ),
                "scale": ("INT", {"default": 4, "min": 2, "max": 4}),
            },
            "optional": {
                "detail_model": ("UPSCALE_MODEL", {"tooltip": "Both eyes get this model's fine detail"}),
                "detail_strength": ("FLOAT", {"default": 1.0, "min": 0.0, "max": 1.0, "step": 0.05}),
            },
        }

    def upscale(
        self,
        left: Tensor,
        right: Tensor,
        model: str,
        scale: int,
        detail_model: Any = None,
        detail_strength: float = 1,
    ) -> tuple[Tensor, Tensor]:
        if len(left) != len(right):
            raise ssrt.SSRTError(f"there are {len(left)} left images but {len(right)} right ones")
        device = model_management.get_torch_device()
        needed = BYTES_PER_PIXEL * left.shape[1] * left.shape[2] + WORKING_BYTES
        model_management.free_memory(needed + (0 if detail_model is None else DETAIL_BYTES), device)
        load = partial(ssrt.load, model, scale=scale, device=device if device.type in DEVICES else "cpu")
        if detail_model is None:
            return _upscale_batch(load(), left, right)
        home = detail_model.device
        try:
            detail_model.to(load.keywords["device"])
            return _upscale_batch(load(detail=detail_model, detail_strength=detail_strength), left, right)
        finally:
            detail_model.to(home)


def _upscale_batch(enlarge: ssrt.Upscaler, left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    scale = enlarge.scale
    bar = ProgressBar(STEPS * len(left))

    def report(done: int, fraction: float) -> None:
        model_management.throw_exception_if_processing_interrupted()
        bar.update_absolute(round(STEPS * (done + fraction)))

    results = [
        each.new_empty(len(each), scale * each.shape[1], scale * each.shape[2], each.shape[3])
        for each in (left, right)
    ]
    for index, pair in enumerate(zip(left, right, strict=True)):
        # Arrays have ComfyUI's layout, may have alpha, and come back clamped.
        first, second = (view.detach().float().clamp(0, 1).cpu().numpy() for view in pair)
        for result, view in zip(
            results, enlarge(first, second, progress=partial(report, index)), strict=True
        ):
            result[index] = result.new_tensor(view)
    return results[0], results[1]


NODE_CLASS_MAPPINGS = {"SSRTStereoUpscale": StereoUpscale}
NODE_DISPLAY_NAME_MAPPINGS = {"SSRTStereoUpscale": "Stereo Upscale (ssrt)"}
