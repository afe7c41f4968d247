"""From a stereo photo to the bytes of its files."""

import logging
from collections.abc import Callable, Sequence
from dataclasses import replace
from pathlib import Path

from ssrt.errors import naming
from ssrt.extras import need
from ssrt.media import heic
from ssrt.media.containers import cardboard, jpeg, jps, mpo, png, spatial, xmp
from ssrt.media.encoding import HEIC, JPEG, encode, encode_wiggle
from ssrt.media.forms import Form, squeezed_axis
from ssrt.media.layouts import Pixels, alike, anaglyph, size_of, stretch
from ssrt.media.metadata import to_stored
from ssrt.media.names import split_name
from ssrt.media.pictures import Picture
from ssrt.media.stereo import Stereo

log = logging.getLogger(__name__)


def _forms(form: Form, paths: Sequence[Path]) -> list[Form]:
    """The two files of a pair may differ in their format."""
    return [replace(form, suffix=split_name(path)[1]) for path in paths]


def check_fits(stereo: Stereo, form: Form, paths: Sequence[Path], scale: int = 1) -> None:
    """Refuse files that could not hold the photo at `scale` times its size."""
    axis = squeezed_axis(stereo._origin.sources, form)
    width, height = size_of(stereo.left)
    size = form.layout.stored_size((width * scale * (1 + (axis == 1)), height * scale * (1 + (axis == 0))))
    for index, (path, each) in enumerate(zip(paths, _forms(form, paths), strict=True)):
        views = [[*stereo][index]] if form.kind == "pair" else [*stereo]
        with naming(path):
            if each.format == HEIC:
                need("pillow_heif", "heic")
            for view in views:
                each.format.check(view, size)
        if not each.format.deep and any(view.itemsize == 2 for view in views):
            log.warning("%s: %s holds 8 bits, so the picture's depth is reduced", path, each.format.name)


def encode_stereo(
    stereo: Stereo, form: Form, paths: Sequence[Path], quality: int | None
) -> dict[Path, bytes]:
    """The content of each of `paths`, which are two for a pair and otherwise one."""
    origin, (left, right) = stereo._origin, stereo
    scale = left.shape[1] / (origin.view_width or left.shape[1])
    if (axis := squeezed_axis(origin.sources, form)) is not None:
        left, right = stretch(left, axis), stretch(right, axis)

    def described(pixels: Pixels, view: int = 0, orientation: int = 1) -> Picture:
        metadata, stored = origin.metadata[view], to_stored(pixels, orientation)
        if xmp.names_other_pictures(metadata.xmp):  # Which are not written.
            metadata = replace(metadata, xmp=b"")
        return Picture(stored, metadata.for_picture(size_of(stored), scale, orientation))

    with naming(paths[0], "cannot be written"):
        match form.kind:
            case "pair" | "mono":
                views = zip(paths, _forms(form, paths), (left, right), strict=False)
                return {
                    path: encode(described(pixels, view), each.format, quality)
                    for view, (path, each, pixels) in enumerate(views)
                }
            case "packed":
                data = _encode_packed(described, left, right, form, quality)
            case "anaglyph":
                data = encode(described(anaglyph(left, right)), form.format, quality)
            case "wiggle":
                data = encode_wiggle(left, right, form.format, quality)
            case "mpo":
                # An MPO stays as its camera stored it, and in the colour resolution that 3D displays decode.
                turn = origin.metadata[0].orientation if origin.mpo_geometry else 1
                pictures = [described(pixels, view, turn) for view, pixels in enumerate(alike(left, right))]
                first, second = (encode(each, JPEG, quality, subsampling="4:2:2") for each in pictures)
                data = mpo.write_mpo(first, second, origin.mpo_geometry)
            case "spatial":
                pictures = [
                    described(HEIC.fit(pixels), view) for view, pixels in enumerate(alike(left, right))
                ]
                data = spatial.make_spatial(heic.encode(pictures, quality), origin.cameras)
            case "cardboard":
                assert origin.cardboard_xmp is not None
                main, extended = origin.cardboard_xmp
                eye = encode(described(right, 1), JPEG, quality)
                main, segments = cardboard.embed_right_eye(
                    xmp.update_xmp(main, size_of(left), scale, 1), extended, eye
                )
                outer = Picture(left, replace(described(left).metadata, xmp=main))
                data = jpeg.insert(encode(outer, JPEG, quality), segments)
    return {paths[0]: data}


def _encode_packed(
    described: Callable[[Pixels], Picture], left: Pixels, right: Pixels, form: Form, quality: int | None
) -> bytes:
    layout = form.layout
    data = encode(described(layout.join(left, right)), form.format, quality)
    if form.marked and form.format == JPEG:
        return jps.mark(data, layout)
    # Viewers that do not know `sTER` would be misled by its padding, so none is added where there was none.
    if form.marked and layout.kind == "sbs" and (layout.aligned or left.shape[1] % 8 == 0):
        return png.mark(data, layout)
    return data
