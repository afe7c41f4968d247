"""The values that options take. The command lists them without importing torch."""

import os
import re
from numbers import Integral, Real
from typing import Literal, get_args

from ssrt.errors import SSRTError
from ssrt.schema import require

EngineName = Literal["auto", "torch", "native", "triton", "plain"]
Precision = Literal["auto", "fp32", "bf16", "fp16", "int16", "int8"]
NEAREST_FLOATS = {"int16": "fp32", "int8": "bf16"}
"""The precisions of the CPU's integer kernels, each with the one that training takes in its place."""
SOLE_ENGINES = {"int16": "native", "int8": "native", "fp16": "triton"}
"""The precisions that only one engine has, and only for upscaling."""
LayoutName = Literal["auto", "sbs", "cross", "over-under", "half-sbs", "half-over-under", "card", "mono"]
ProjectionName = Literal["auto", "flat", "180", "360", "fisheye"]
Pairing = Literal["names", "consecutive"]
To = Literal[
    "same",
    "pair",
    "left",
    "right",
    "sbs",
    "cross",
    "over-under",
    "half-sbs",
    "half-over-under",
    "mpo",
    "jps",
    "spatial",
    "anaglyph",
    "wiggle",
]
CodecName = Literal["same", "h264", "hevc", "vp9", "av1", "prores", "ffv1"]
Screen = Literal["tv", "quest", "vision-pro", "phone"]
AnaglyphKind = Literal["dubois", "colour", "half-colour", "grey"]

Search = int | Literal["auto"]
Converge = float | Literal["near", "middle"]
"""What lies on the screen's plane. A number is that disparity, in per cent of the width."""

ENGINES: tuple[str, ...] = get_args(EngineName)[1:]
SCALES = (2, 3, 4)
"""The scales that a network can have. Any other scale from 1 to 4 is a network followed by a resize."""
BICUBIC = "bicubic"

MAX_SEARCH = 64
MAX_CONVERGE = 50
LONGEST_SIDE = 100_000


def is_number(value: object, least: float, most: float) -> bool:
    """Tell whether `value` is a number within these limits. Booleans and NaN are not."""
    return isinstance(value, Real) and not isinstance(value, bool) and least <= float(value) <= most


def check_search(search: object) -> None:
    """Refuse what is neither `auto` nor an increment."""
    fits = isinstance(search, Integral) and is_number(search, 0, MAX_SEARCH)
    require(
        fits or str(search) == "auto", "search", search, f"'auto' or a whole number from 0 to {MAX_SEARCH}"
    )


def check_device(device: str) -> None:
    """Refuse a device name that is malformed, without importing torch."""
    if not re.fullmatch(r"auto|cpu|mps(:0)?|cuda(:[0-9]+)?", device):
        raise SSRTError(f"there is no device {device!r}; choose from auto, cpu, cuda, cuda:N or mps")


def check_detail(detail: object, strength: object) -> None:
    """Refuse a detail model that is neither a path nor a function, and a strength that has no effect."""
    is_path = isinstance(detail, str | os.PathLike) and detail != "" and "\0" not in str(detail)
    require(detail is None or is_path or callable(detail), "detail", detail, "a model's file")
    require(is_number(strength, 0, 1), "detail_strength", strength, "from 0 to 1")
    if detail is None and strength != 1:
        raise SSRTError("a detail strength needs a detail model")


def check_processing(
    *, scale: object = None, size: object = None, denoise: object = None, converge: object = None
) -> None:
    """Refuse a scale, size, denoise or converge value that is out of range. None is always allowed."""
    require(scale is None or is_number(scale, 1, 4), "scale", scale, "from 1 to 4")
    sides = size if isinstance(size, tuple | list) and len(size) == 2 else [None]
    whole = all(isinstance(side, Integral) and is_number(side, 2, LONGEST_SIDE) for side in sides)
    require(size is None or whole, "size", size, f"a width and a height from 2 to {LONGEST_SIDE}")
    require(denoise is None or is_number(denoise, 0, 1), "denoise", denoise, "from 0 to 1")
    named = converge is None or str(converge) in ("near", "middle")
    rule = f"'near', 'middle' or a percentage from -{MAX_CONVERGE} to {MAX_CONVERGE}"
    require(named or is_number(converge, -MAX_CONVERGE, MAX_CONVERGE), "converge", converge, rule)
