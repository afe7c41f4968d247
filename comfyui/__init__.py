"""A ComfyUI node. Install ssrt with ComfyUI's Python, and copy this folder to custom_nodes/ssrt_stereo."""

from typing import Any

from torch import Tensor

import ssrt


class StereoUpscale:
    """Images are (batch, height, width, channels) floats in 0 to 1, as everywhere in ComfyUI."""

    CATEGORY = "image/upscaling"
    DESCRIPTION = "Enlarges a left and a right view together, each borrowing detail from the other."
    FUNCTION = "upscale"
    RETURN_TYPES = ("IMAGE", "IMAGE")
    RETURN_NAMES = ("left", "right")

    @classmethod
    def INPUT_TYPES(cls) -> dict[str, Any]:
        tip = "photo is for what cameras save, clean for sharp, lossless pictures"
        return {
            "required": {
                "left": ("IMAGE",),
                "right": ("IMAGE",),
                "model": (["photo", "clean"], {"tooltip": tip}),
                "scale": ("INT", {"default": 4, "min": 2, "max": 4}),
            }
        }

    def upscale(self, left: Tensor, right: Tensor, model: str, scale: int) -> tuple[Tensor, Tensor]:
        if len(left) != len(right):
            raise ssrt.SSRTError(f"there are {len(left)} left images but {len(right)} right ones")
        enlarge = ssrt.load(model, scale=scale)
        results = [
            each.new_empty(len(each), scale * each.shape[1], scale * each.shape[2], each.shape[3])
            for each in (left, right)
        ]
        for index, pair in enumerate(zip(left, right, strict=True)):
            # Arrays have ComfyUI's layout, may have alpha, and come back clamped.
            first, second = (view.detach().float().clamp(0, 1).cpu().numpy() for view in pair)
            for result, view in zip(results, enlarge(first, second), strict=True):
                result[index] = result.new_tensor(view)
        return results[0], results[1]


NODE_CLASS_MAPPINGS = {"SSRTStereoUpscale": StereoUpscale}
NODE_DISPLAY_NAME_MAPPINGS = {"SSRTStereoUpscale": "Stereo Upscale (ssrt)"}
