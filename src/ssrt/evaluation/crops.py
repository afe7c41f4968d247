"""A sheet with a crop of each scene: bicubic, ours and the ground truth."""

from pathlib import Path

import torch.nn.functional as F
from PIL import Image
from torch import Tensor

from ssrt.datasets.scenes import as_image
from ssrt.errors import SSRTError
from ssrt.evaluation.metrics import psnr
from ssrt.files import check_writable
from ssrt.media.encoding import FORMATS
from ssrt.media.sheet import write_sheet
from ssrt.model.network import bicubic

SIDE = 160
ZOOM = 2
MOST_SCENES = 40


class CropSheet:
    """A sheet of crops, which is refused at once if it could not be written."""

    def __init__(self, path: Path, *, overwrite: bool) -> None:
        if path.suffix.lower() not in FORMATS:
            raise SSRTError(f"{path}: a sheet is a picture; take one of {' '.join(FORMATS)}")
        check_writable([path], overwrite=overwrite)
        self.path = path
        self.overwrite = overwrite
        self.rows: list[list[tuple[str, Image.Image]]] = []

    def add(self, name: str, small: Tensor, result: Tensor, truth: Tensor) -> None:
        """Crop a view, (3, height, width), where bicubic is worst: the model has no say in the place."""
        if len(self.rows) == MOST_SCENES:
            return
        plain = bicubic(small[None], truth.shape[-1] // small.shape[-1])[0].clamp(0, 1)
        height, width = (min(SIDE, length) for length in truth.shape[1:])
        errors = F.avg_pool2d((plain - truth).abs().mean(dim=0)[None], (height, width), SIDE // 4)[0]
        top, left = (SIDE // 4 * each for each in divmod(int(errors.argmax()), errors.shape[1]))
        crops = [
            each[:, top : top + height, left : left + width].clamp(0, 1) for each in (plain, result, truth)
        ]
        scores = [f"{psnr(crop, crops[2]):.2f} dB" for crop in crops[:2]]
        captions = f"Bicubic, {scores[0]}", f"Result, {scores[1]}", f"Truth: {name[-22:]}"
        self.rows.append([(caption, _magnified(crop)) for caption, crop in zip(captions, crops, strict=True)])

    def write(self) -> None:
        """Write the sheet, with the scenes added so far."""
        write_sheet(
            self.path,
            self.rows,
            "Left views, magnified twice, where bicubic is worst. PSNR is of the crop.",
            overwrite=self.overwrite,
        )


def _magnified(crop: Tensor) -> Image.Image:
    return as_image(crop).crop((0, 0, SIDE, SIDE)).resize((ZOOM * SIDE,) * 2, Image.Resampling.NEAREST)
