"""What a file holds."""

from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from ssrt.cues.eye_order import decide_order
from ssrt.errors import Remedy
from ssrt.geometry.report import describe_pair
from ssrt.jobs.inference import decode_frame, infer, order_cues
from ssrt.jobs.job import choose_model
from ssrt.jobs.request import Request
from ssrt.media.layouts import MONO, SEPARATE, Pixels, channels_of, size_of
from ssrt.media.recognition import probe
from ssrt.media.source import UNCLEAR, Source, Sources, pair_given
from ssrt.media.stereo import along_rows, read_stereo
from ssrt.media.video.clip import facts_of
from ssrt.media.video.probe import count_frames
from ssrt.notices import warn

_WEIGHTS_SUFFIXES = (".safetensors", ".tar", ".pt", ".pth")


def describe_file(
    path: Path, right: Path | None = None, window: int | None = None, layout: str = "auto"
) -> dict[str, Any]:
    """Describe a picture, a video or a weights file. A picture is decoded, so that damage shows."""
    if path.suffix.lower() in _WEIGHTS_SUFFIXES:
        from ssrt.weights.storage import load_weights

        model = load_weights(path, window=window)
        parameters = sum(weight.numel() for weight in model.parameters())
        return {"kind": "weights", "parameters": parameters, "config": asdict(model.config)}
    files = pair_given(probe(path), probe(right), swap=False) if right else (probe(path, layout),)
    files = infer(files, order=True, degradation=not files[0].lossy)
    source = files[0]
    found = tuple(replace(file, layout=file.layout or MONO) for file in files)
    is_stereo = bool(right) or source.layout not in (None, MONO)
    if source.video:
        views = decode_frame(found)
        details = _describe_video(source)
    else:
        photo = read_stereo(found)
        views = along_rows(photo)
        details = _describe_picture(photo.left)
    across, down = found[0].require_layout().stretch
    is_flat = is_stereo and not source.spherical
    return {
        "kind": "video" if source.video else "picture",
        "stereo": is_stereo,
        **details,
        "format": source.format,
        "container": source.container,
        "layout": str(SEPARATE if right else source.layout or "unclear"),
        "reason": source.reason,
        "lossy": source.lossy,
        "spherical": source.spherical,
        **({"degrees": source.panorama.degrees} if source.panorama else {}),
        **({"cameras": source.video.rig._asdict()} if source.video and any(source.video.rig) else {}),
        **({"model": choose_model(found, Request())} if source.layout else {}),
        **(_describe_eyes(files) if is_stereo else {}),
        **(describe_pair(*views, float(source.pixel_aspect) * across / down) if is_flat else {}),
        **({} if source.layout else {"hint": f"{UNCLEAR}; {Remedy.LAYOUT}"}),
    }


def _describe_eyes(files: Sources) -> dict[str, Any]:
    """Tell what the eye order and the squeeze rest on, and warn if the pixels contradict a stated order."""
    source = files[0]
    facts: dict[str, Any] = {"eye_order_known": source.order_is_known, "eye_order": source.order_basis}
    if len(files) == 2:
        facts["left_view"] = str(files[source.is_right_view].path)
    if source.require_layout().packed:
        facts["half_or_full"] = source.half_basis
    if source.order_basis == "stated" and all(decide_order(order_cues(files))):
        facts["warning"] = (
            f"its pixels contradict the stated eye order ({source.reason}); --swap exchanges the eyes"
        )
        warn(facts["warning"], source.path)
    return facts


def _describe_picture(view: Pixels) -> dict[str, Any]:
    width, height = size_of(view)
    bits = 8 * view.itemsize
    mode = ("L", "LA", "RGB", "RGBA")[channels_of(view) - 1]
    return {
        "width": width,
        "height": height,
        "frames": 1,
        "mode": "I;16" if (mode, bits) == ("L", 16) else mode,
        "bits": bits,
    }


def _describe_video(source: Source) -> dict[str, Any]:
    facts = facts_of(source)
    is_packed = bool(source.layout and source.layout.packed)
    width, height = source.view_size[:: -1 if facts.rotation % 180 and not is_packed else 1]
    return {
        "width": width,
        "height": height,
        "frames": count_frames(source),
        "frames_per_second": round(float(facts.rate), 3),
        "seconds": facts.seconds,
        "pixel_format": facts.pixel_format,
        "rotation": facts.rotation,
        "interlaced": facts.interlaced,
    }
