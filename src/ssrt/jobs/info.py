"""What a file holds, and what this installation has."""

from dataclasses import asdict, replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

import torch

from ssrt.choices import ENGINES
from ssrt.engines.choice import device_for, why_unavailable
from ssrt.engines.hardware import choose_precision, device_name, devices
from ssrt.engines.native.library import instruction_sets
from ssrt.media.layouts import MONO, channels_of, size_of
from ssrt.media.recognition import probe
from ssrt.media.source import HINT, Source
from ssrt.media.stereo import read_stereo
from ssrt.media.video.probe import count_frames
from ssrt.model.config import SCALES
from ssrt.upscaler import BICUBIC
from ssrt.weights import bundled_models, load_weights

_WEIGHTS_SUFFIXES = (".safetensors", ".tar", ".pt", ".pth")


def describe_installation() -> dict[str, Any]:
    """The models, engines and devices here."""
    models = [{"name": name, "scales": list(files)} for name, files in bundled_models().items()]
    return {
        "version": version("ssrt"),
        "torch": str(torch.__version__),
        "threads": torch.get_num_threads(),
        "models": [*models, {"name": BICUBIC, "scales": list(SCALES)}],
        "engines": [_describe_engine(name) for name in ENGINES],
        "devices": [
            {"name": str(each), "hardware": device_name(each), "precision": choose_precision("auto", each)}
            for each in map(torch.device, devices())
        ],
    }


def _describe_engine(name: str) -> dict[str, Any]:
    if reason := why_unavailable(name, device_for(name, "auto"), "fp32"):
        return {"name": name, "available": False, "reason": reason}
    details = {"instruction_sets": list(instruction_sets())} if name == "native" else {}
    return {"name": name, "available": True, **details}


def describe_file(path: Path, window: int | None = None, layout: str = "auto") -> dict[str, Any]:
    """What a picture, a video or a weights file holds."""
    if path.suffix.lower() in _WEIGHTS_SUFFIXES:
        model = load_weights(path, window=window)
        parameters = sum(weight.numel() for weight in model.parameters())
        return {"kind": "weights", "parameters": parameters, "config": asdict(model.config)}
    source = probe(path, layout)
    return {
        "kind": "video" if source.video else "picture",
        "stereo": source.layout not in (None, MONO),
        **(_describe_video(source) if source.video else _describe_picture(source)),
        "format": source.format,
        "container": source.container,
        "layout": str(source.layout or "unclear"),
        "reason": source.reason,
        "lossy": source.lossy,
        **({} if source.layout else {"hint": HINT}),
    }


def _describe_picture(source: Source) -> dict[str, Any]:
    """It is decoded, so that damage shows."""
    view = read_stereo((replace(source, layout=source.layout or MONO),)).left
    (width, height), mode, bits = (
        size_of(view),
        ("L", "LA", "RGB", "RGBA")[channels_of(view) - 1],
        8 * view.itemsize,
    )
    return {
        "width": width,
        "height": height,
        "frames": 1,
        "mode": "I;16" if (mode, bits) == ("L", 16) else mode,
        "bits": bits,
    }


def _describe_video(source: Source) -> dict[str, Any]:
    assert source.video is not None
    (width, height), facts = source.view_size, source.video
    return {
        "width": width,
        "height": height,
        "frames": count_frames(source.path),
        "frames_per_second": round(float(facts.rate), 3),
        "seconds": facts.seconds,
        "pixel_format": facts.pixel_format,
        "rotation": facts.rotation,
    }
