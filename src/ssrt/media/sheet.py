"""A sheet of captioned pictures, for comparing them by eye."""

from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ssrt.files import write_atomically
from ssrt.media.encoding import FORMATS, encode
from ssrt.media.metadata import Metadata
from ssrt.media.pictures import Picture

_GAP = 10
_CAPTION = 30
_PAPER, _INK, _FAINT_INK = "#16181d", "#f2f2f2", "#a4a9b3"


def write_sheet(
    path: Path, rows: list[list[tuple[str, Image.Image]]], footnote: str, *, overwrite: bool
) -> None:
    """Lay out (caption, picture) cells, whose pictures are all of one size, without resampling them."""
    width, height = rows[0][0][1].size
    across, down = width + _GAP, height + _CAPTION + _GAP
    sheet = Image.new("RGB", (_GAP + across * len(rows[0]), down * len(rows) + _CAPTION), _PAPER)
    pen = ImageDraw.Draw(sheet)
    for y, row in enumerate(rows):
        for x, (caption, picture) in enumerate(row):
            left, top = _GAP + x * across, _GAP + y * down
            pen.text((left, top), caption, _INK, ImageFont.load_default(19))
            sheet.paste(picture, (left, top + _CAPTION))
    pen.text((_GAP, sheet.height - _CAPTION + 7), footnote, _FAINT_INK, ImageFont.load_default(13))
    write_atomically(
        {path: encode(Picture(np.asarray(sheet), Metadata()), FORMATS[path.suffix.lower()])},
        overwrite=overwrite,
    )
