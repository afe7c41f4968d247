"""The pictures that the viewer shows. All lie in a result's frame, so the browser need only pan and zoom."""

import tempfile
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import pairwise, product
from pathlib import Path

import numpy as np
import torch
from PIL import Image

from ssrt.geometry.alignment import Correction
from ssrt.geometry.shots import Alignment, Shot
from ssrt.inputs.header import read_header
from ssrt.jobs.job import Job
from ssrt.jobs.photo import encode_photo
from ssrt.media.encoding import PNG, Format, encode, encode_png
from ssrt.media.forms import OutputFormat
from ssrt.media.frames import decode_frame
from ssrt.media.layouts import LAYOUTS, MONO, Pixels, Size, convert, size_of
from ssrt.media.metadata import Metadata
from ssrt.media.pictures import Picture
from ssrt.media.source import Sources
from ssrt.media.video.encoder import Encoder
from ssrt.media.wiggle import PICTURE_FRAMES, swing
from ssrt.notices import notices_to
from ssrt.progress import Progress
from ssrt.upscaler.between import views_between
from ssrt.upscaler.postprocess import resample
from ssrt.upscaler.sizing import Sizing
from ssrt.upscaler.step import Step
from ssrt.upscaler.upscaler import Upscaler
from ssrt.web.preview import Box, Frame, Preview

TILE = (224, 168)
"""The input pixels that a preview's tile covers."""
MARGIN, MOST_DISPARITY = 12, 64
"""The input pixels that the network sees around a tile, and the most that a disparity adds to them."""
WINDOW = 16
LONGEST_WIGGLE = 1280


def _plain(view: Pixels) -> Pixels:
    return np.ascontiguousarray(convert(view, colour=True, alpha=False, deep=False))


def for_browser(view: Pixels, longest: int = 16_000, profile: bytes = b"", form: Format = PNG) -> bytes:
    """Encode a picture, shrunk if it has a side of over `longest`. Browsers draw none above the default."""
    (picture := Image.fromarray(_plain(view))).thumbnail((longest, longest))
    profile = profile if profile[16:20] == b"RGB " else b""
    if form == PNG:
        return encode_png(np.asarray(picture), Metadata(icc_profile=profile), hurries=True)
    return encode(Picture(np.asarray(picture), Metadata(icc_profile=profile)), form)


def _onto(box: Sequence[float]) -> np.ndarray:
    """Return the matrix from the square of -1 to 1 onto (left, top, width, height)."""
    return np.array([[box[2] / 2, 0, box[0] + box[2] / 2], [0, box[3] / 2, box[1] + box[3] / 2], [0, 0, 1]])


def _warped(views: Sequence[Pixels], matrices: np.ndarray, size: Size) -> list[Pixels]:
    """Resample as a job does, through each view's matrix from the new square of -1 to 1 to its own."""
    kept = np.abs(matrices[0].diagonal()[:2] / matrices[0, 2, 2])
    correction = Correction(np.diag([*kept, 1]) @ np.linalg.inv(matrices), np.zeros(2), kept, 1)
    pair = torch.from_numpy(np.stack([*map(_plain, views)])).permute(0, 3, 1, 2).float()
    moved = resample(pair, size, None if np.allclose(matrices, np.eye(3)) else correction)
    return [*moved.round_().clamp_(0, 255).byte().permute(0, 2, 3, 1).numpy()]


def _with_bars(views: list[Pixels], frame: Frame, box: Box) -> list[Pixels]:
    """Blacken what lies outside the frame's picture, in views that cover `box` of it."""
    x, y = (box[i] + (np.arange(n) + 0.5) * box[2 + i] / n for i, n in enumerate(size_of(views[0])))
    left, top, width, height = frame.get("picture", (0, 0, *frame["resultSize"]))
    is_inside = ((y > top) & (y < top + height))[:, None] & (x > left) & (x < left + width)
    return [view * is_inside[..., None] for view in views]


def before(preview: Preview, frame: Frame) -> list[Pixels]:
    """Align the input's views as the result's are, without enlarging them."""
    matrices = np.array(frame["withBars"])
    covered = np.abs(matrices[0].diagonal()[:2] / matrices[0, 2, 2]) * preview.size
    width, height = np.minimum(covered.round().clip(1), frame["resultSize"]).astype(int).tolist()
    across, down = frame["resultSize"]
    return _with_bars(_warped([*preview.photo], matrices, (width, height)), frame, (0, 0, across, down))


def tiles(job: Job, frame: Frame) -> list[Box]:
    """Cut a frame along the grid of its codec's blocks. The last tiles take in what is left over."""
    scale = max(job.processing.sizing.needed_scale(job.input.first.view_size), 1)
    steps = (round(side * min(scale, 8) / 16) * 16 for side in TILE)
    xs, ys = (
        [*range(0, max(side - step // 4, 1), step), side]
        for side, step in zip(frame["resultSize"], steps, strict=True)
    )
    return [(x, y, right - x, bottom - y) for (x, right), (y, bottom) in product(pairwise(xs), pairwise(ys))]


def tile(
    preview: Preview, job: Job, frame: Frame, box: Box, upscaler: Upscaler, progress: Progress
) -> Sequence[Pixels]:
    """Make a part of a result by the job's own steps, from the colour curves to the codec."""
    to_frame = np.linalg.inv(_onto((0, 0, *frame["resultSize"]))) @ _onto(box)
    to_pixels = _onto((0, 0, *preview.size)) @ np.array(frame["withBars"]) @ to_frame
    corners = to_pixels @ np.array([[-1, 1, -1, 1], [-1, -1, 1, 1], [1, 1, 1, 1]])
    places = corners[:, :2] / corners[:, 2:]
    first, last = places.min(axis=2).round(3), places.max(axis=2)
    # Each view's crop must also hold what the other shows.
    margin = MARGIN + np.abs(first[0] - first[1] - preview.typical_move).clip(max=MOST_DISPARITY).round()
    # A crop that starts on the grid of the network's windows comes out as it does in the whole view.
    starts = (first - margin).clip(0, np.subtract(preview.size, WINDOW).clip(0))
    origins = starts.astype(int) // WINDOW * WINDOW
    size = np.minimum(np.ceil((last + margin - origins).max(axis=0)).clip(WINDOW), preview.size).astype(int)
    origins = np.minimum(origins, preview.size - size)
    left, right = (
        view[y : y + size[1], x : x + size[0]] for view, (x, y) in zip(preview.photo, origins, strict=True)
    )
    sizing, alignment = job.processing.sizing, preview.alignment(job)
    engine = upscaler.engine_for(sizing, preview.size, alignment.kept)  # The network suits the whole view.
    is_shrunk_first = sizing.network_input(preview.size, alignment.kept) != preview.size
    scale = sizing.needed_scale(preview.size, alignment.kept) if is_shrunk_first else engine.scale
    processing = replace(job.processing, sizing=Sizing(scale), wraps=False)
    step = Step(
        lambda *_: engine, processing, Alignment((Shot(curves=alignment.shots[0].curves),)), upscaler.detail
    )
    enlarged = replace(preview.photo, left=left, right=right).map(partial(step, progress=progress))
    to_crops = np.linalg.inv([_onto((*origin, *size)) for origin in origins]) @ to_pixels
    left, right = _with_bars(_warped([*enlarged], to_crops, box[2:]), frame, box)
    with tempfile.TemporaryDirectory() as folder, notices_to(lambda _: None):
        return _through_codec(job, preview, left, right, Path(folder))


def _through_codec(job: Job, preview: Preview, left: Pixels, right: Pixels, folder: Path) -> Sequence[Pixels]:
    output = job.output
    if output.videos:
        video = output.videos[0]
        form = OutputFormat("packed", video.path.suffix, LAYOUTS["sbs"])
        is_single = output.format.is_one_eye or output.format.kind == "anaglyph"
        views = video.parts(left, right)[0][0] * 2 if is_single else [left, right]
        width, height = video.encoding.trimmed(size_of(views[0]))
        encoder = Encoder(path := folder / f"tile{form.suffix}", video.encoding, Fraction(1), 1)
        encoder.write(encoder.convert([[view[:height, :width] for view in views]], 1))
        encoder.finish()
        return decode_frame(sources_of(form, [path]), 0)
    if output.format.kind == "wiggle":
        return left, right
    if output.format.wiggles:
        output = replace(output, format=replace(output.format, kind="left"), paths=output.paths[:1])
    output = output.at(tuple(folder / path.name for path in output.paths))
    for path, content in encode_photo(replace(preview.photo, left=left, right=right), output, {}).items():
        path.write_bytes(content)
    return decode_frame(sources_of(output.format, output.paths))


def sources_of(form: OutputFormat, paths: Sequence[Path]) -> Sources:
    """Say how to decode the files that a job wrote. One with a single picture gives it for both eyes."""
    headers = [*map(read_header, paths if form.kind == "pair" else paths[:1])]
    if form.kind in ("mpo", "cardboard", "spatial"):
        return (headers[0].as_stated() or headers[0].source,)
    return tuple(
        replace(each.source, layout=form.layout if form.kind == "packed" else MONO) for each in headers
    )


def gliding(views: Sequence[Pixels], *, is_sideways: bool) -> list[Pixels]:
    """Return a wiggle's frames, from the left view to the right."""
    left, right = (Image.fromarray(_plain(view)) for view in views)
    for each in (left, right):
        each.thumbnail((LONGEST_WIGGLE, LONGEST_WIGGLE))
    frames = swing(np.array(left), np.array(right), PICTURE_FRAMES, views_between, is_sideways=is_sideways)
    return frames[: PICTURE_FRAMES // 2 + 1]
