"""A ComfyUI node. `install.py` puts it and ssrt into a ComfyUI."""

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


class StereoUpscale:
    """The node. Images are (batch, height, width, channels) floats in 0 to 1, as everywhere in ComfyUI."""

    CATEGORY = "image/upscaling"
    DESCRIPTION = "Enlarges a left and a right view together, each borrowing detail from the other."
    FUNCTION = "upscale"
    RETURN_TYPES = ("IMAGE", "IMAGE")
    RETURN_NAMES = ("left", "right")

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        tip = "photo is for what cameras save, clean for sharp, lossless pictures, fast for long videos"
        return {
            "required": {
                "left": ("IMAGE",),
                "right": ("IMAGE",),
                "model": (["photo", "clean", "fast"], {"tooltip": tip}),
                "scale": ("INT", {"default": 4, "min": 2, "max": 4}),
            }
        }

    def upscale(self, left: Tensor, right: Tensor, model: str, scale: int) -> tuple[Tensor, Tensor]:
        if len(left) != len(right):
            raise ssrt.SSRTError(f"there are {len(left)} left images but {len(right)} right ones")
        device = model_management.get_torch_device()
        model_management.free_memory(BYTES_PER_PIXEL * left.shape[1] * left.shape[2] + WORKING_BYTES, device)
        known = device.type in ("cpu", "cuda", "mps")
        enlarge = ssrt.load(model, scale=scale, device=device if known else "cpu")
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
