"""The page's words for what the command names by its options."""

import re
from pathlib import Path

from ssrt.errors import Remedy, SSRTError
from ssrt.jobs.request import Request
from ssrt.media.source import Sources
from ssrt.web.schemas import QueueItem

_REMEDIES = {
    Remedy.LAYOUT: "Choose how it holds them, or join it with its other view",
    **dict.fromkeys(
        [remedy for remedy in Remedy if remedy.name.startswith("ORDER_")],
        "Check that in 3D, and then confirm or swap the eyes",
    ),
    **dict.fromkeys([Remedy.WIDTH, Remedy.HEIGHT], "Choose its layout"),
    Remedy.NAME_THE_EYES: "Add the right partner",
    Remedy.KEEP_FLAT: "Choose “As it is”",
    Remedy.MONO: "Choose “Not 3D” to take the left eye alone",
    Remedy.OVERWRITE: "Remove that result first",
    Remedy.SMALLER: "Choose a smaller size",
    Remedy.PNG: "Save it as two files",
    Remedy.OTHER_FORM: "Choose another kind of file",
}
LAYOUTS = {
    "sbs": "Side by side",
    "cross": "Cross-eyed",
    "over-under": "One above the other",
    "half-sbs": "Side by side, squeezed",
    "half-over-under": "One above the other, squeezed",
    "mono": "Not 3D",
}
FORMS = {
    "pair": "Two files",
    **{name: words for name, words in LAYOUTS.items() if name != "mono"},
    "mpo": "MPO",
    "jps": "JPS",
    "spatial": "Apple spatial photo",
    "anaglyph": "Red-cyan anaglyph",
    "wiggle": "Wiggle GIF",
}
_CONTAINERS = {
    "mpo": "MPO",
    "jps": "JPS",
    "pns": "PNS",
    "spatial": "Spatial photo",
    "cardboard": "VR photo",
    "leia": "Leia photo",
    "card": "Stereo card",
}
_PLANES = {"near": "all behind the screen", "middle": "screen in the middle"}
_SCREENS = {"tv": "for a 3D TV", "quest": "for Quest", "vision-pro": "for Vision Pro"}


def without_folders(text: str, folder: Path) -> str:
    """Reduce the paths inside the page's own folder to the names that the user gave."""
    return re.sub(re.escape(str(folder)) + r"(?:[/\\][\w-]+)*[/\\]", "", text)


def explain(error: SSRTError, folder: Path, item: QueueItem | None = None) -> str:
    """Put an error in the page's words. Below an `item`'s name, that name is not repeated."""
    is_about_item = item is not None and error.path == folder / item.files[0]
    subject = "" if error.path is None or is_about_item else f"{Path(error.path).name}: "
    problem = subject + without_folders(error.problem, folder)
    return f"{problem}. {_REMEDIES[error.remedy]}." if error.remedy else problem


def kind_of(sources: Sources) -> str:
    """Say how files hold their views."""
    first = sources[0]
    layout = sources[0].layout
    if len(sources) == 2:
        return "Two videos" if first.video else "Two files"
    if layout is None:
        return "Video" if first.video else "Picture"
    if first.container in _CONTAINERS and (first.card or first.reason != "given by --layout"):
        return _CONTAINERS[first.container]
    if layout.kind == "separate":
        return "3D video"
    usual = (
        LAYOUTS.get(str(layout))
        or LAYOUTS[f"half-{layout.kind}" if layout.half else layout.kind] + ", right eye first"
    )
    return f"Video, {usual[0].lower()}{usual[1:]}" if first.video else usual


def label(request: Request, model: str, usual_scale: float) -> str:
    """Say what a result was made with."""
    scale = request.scale or (not request.screen and usual_scale)
    size = "{}×{}".format(*request.size) if request.size else scale and f"{scale:g}×"
    converge = request.converge
    parts = [
        _SCREENS.get(str(request.screen)),
        size,
        FORMS.get(request.to),
        f"{Path(model).stem} model",
        request.detail and f"{request.detail_strength:.0%} detail from {Path(request.detail).stem}",
        request.denoise is not None and f"{request.denoise:.0%} of the noise removed",
        {True: "aligned", False: "not aligned", None: ""}[request.align],
        converge is not None
        and (_PLANES[converge] if isinstance(converge, str) else f"screen at {converge:+.1f}%"),
        request.match_colour and "colours matched",
        request.swap and "eyes swapped",
        request.quality and f"quality {request.quality}",
        request.codec != "same" and request.codec.upper(),
        request.start and f"from {float(request.start):g} s",
        request.end and f"to {float(request.end):g} s",
        request.stereo_tag is False and "no 3D tag",
        request.strip_metadata and "no private details",
        request.baseline and f"{request.baseline:g} mm",
        request.fov and f"{request.fov:g}°",
    ]
    return ", ".join(str(part) for part in parts if part)
