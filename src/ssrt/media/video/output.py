"""One video file to write: what it holds of each frame, and what its headers say."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path

from ssrt.errors import naming
from ssrt.media.containers import matroska, mp4
from ssrt.media.containers.boxes import Box
from ssrt.media.forms import Form
from ssrt.media.layouts import Layout, Pixels, Size, anaglyph, size_of
from ssrt.media.metadata import lies_sideways, to_stored
from ssrt.media.source import Source
from ssrt.media.video.clip import Clip, facts_of
from ssrt.media.video.decoding import Span
from ssrt.media.video.encoder import Encoding, choose_encoding
from ssrt.media.video.opening import open_video
from ssrt.media.video.spherical import Projection, read_projection, update_xml
from ssrt.media.video.tracks import way_to_keep

log = logging.getLogger(__name__)

_MATROSKA_MODES = {"sbs": ("left_right", "right_left"), "over-under": ("top_bottom", "bottom_top")}


@dataclass(frozen=True)
class Output:
    """It gets the timestamps, the sound and the tags of `source`. Of a pair, it holds the view `eye`."""

    path: Path
    source: Source
    eye: int
    form: Form
    encoding: Encoding
    span: Span
    orientation: int
    """Its frames are stored turned, as this EXIF value says."""
    pixel_aspect: Fraction
    """It is that of upright frames."""
    is_tagged: bool
    for_devices: bool

    @property
    def is_iso(self) -> bool:
        return self.encoding.muxer in ("mp4", "mov")

    @property
    def stored_aspect(self) -> Fraction:
        return 1 / self.pixel_aspect if lies_sideways(self.orientation) else self.pixel_aspect

    @property
    def matroska_mode(self) -> str | None:
        layout = self.form.layout
        return (
            _MATROSKA_MODES[layout.kind][layout.right_first] if self.is_tagged and not self.is_iso else None
        )

    def _turned(self, size: Size) -> Size:
        return size[::-1] if lies_sideways(self.orientation) else size

    def frame_size(self, view: Size) -> Size:
        """Return the size of the stored frames for views of this size."""
        return self._turned(
            self.form.layout.stored_size(self._turned(self.encoding.trimmed(self._turned(view))))
        )

    def view_size(self, frame: Size) -> Size:
        """Return the size of the views in stored frames of this size."""
        return self.form.layout.view_size(self._turned(frame))

    def why_too_large(self, view: Size) -> str | None:
        """State the limit that views of this size are past, if any."""
        return self.encoding.why_too_large(self.frame_size(view))

    def parts(self, left: Pixels, right: Pixels) -> tuple[list[Pixels], int]:
        """Return the pictures that make up a stored frame, and the axis that they follow each other on."""
        width, height = self._turned(self.encoding.trimmed(self._turned(size_of(left))))
        views, layout = [view[:height, :width] for view in (left, right)], self.form.layout
        if layout.packed and self.orientation == 1:
            return views[:: -1 if layout.right_first else 1], layout.axis
        whole = (
            layout.join(*views)
            if layout.packed
            else anaglyph(*views)
            if self.form.kind == "anaglyph"
            else views[self.eye]
        )
        return [to_stored(whole, self.orientation)], 0

    def _input_boxes(self) -> dict[bytes, bytes]:
        return mp4.read_boxes(self.source.path, facts_of(self.source).streams[0])

    def _mesh_gives_the_layout(self) -> bool:
        return self._input_boxes().get(b"st3d", b"")[4:5] == bytes([mp4.BY_THE_MESH])

    def _projection(self) -> Projection | None:
        if self._mesh_gives_the_layout() and not (self.is_iso and self.form.layout == self.source.layout):
            return None
        return read_projection(self.source.path, facts_of(self.source).streams[0])

    def _stereo_mode(self) -> int | None:
        if self._mesh_gives_the_layout() and self._projection():
            return mp4.BY_THE_MESH
        full = Layout(self.form.layout.kind, self.form.layout.right_first)
        return next(
            (mode for mode, layout in mp4.STEREO_MODES.items() if layout == full and self.is_tagged), None
        )

    def video_boxes(self, view: Size) -> list[Box]:
        """Return the boxes that describe an MP4's video."""
        found, layout, mode = self._input_boxes(), self.form.layout, self._stereo_mode()
        added = [Box(b"st3d", bytes([0, 0, 0, 0, mode]))] if mode else []
        keeps_xml = b"uuid" in found and not layout.right_first  # The XML has no words for that.
        if (projection := self._projection()) and (b"sv3d" in found or not keeps_xml):
            added.append(Box(b"sv3d", found[b"sv3d"]) if b"sv3d" in found else projection.as_box())
        if keeps_xml:
            across, down = (after / before for after, before in zip(view, self.source.view_size, strict=True))
            added.append(Box(b"uuid", update_xml(found[b"uuid"], layout, across, down)))
        return added + self.encoding.levels.as_boxes()

    def video_elements(self, view: Size) -> dict[int, bytes]:
        """Return the elements that describe a Matroska file's video."""
        (width, height), layout, projection = self.frame_size(view), self.form.layout, self._projection()
        shape = Fraction(width, height) * self.stored_aspect
        # With a stereo tag, the display size is that of one view.
        if self.matroska_mode and not (layout.half and facts_of(self.source).states_stretch):
            shape *= Fraction(1, 2) if layout.kind == "sbs" else 2
        times = max(round(height / (shape := shape.limit_denominator(65_535)).denominator), 1)
        added = {
            matroska.DISPLAY_WIDTH: (shape.numerator * times).to_bytes(4),
            matroska.DISPLAY_HEIGHT: (shape.denominator * times).to_bytes(4),
            matroska.COLOUR: self.encoding.levels.as_elements(),
            matroska.PROJECTION: projection.as_elements() if projection else b"",
        }
        return {name: content for name, content in added.items() if content}

    def tell(self, view: Size) -> None:
        """Warn of what will be lost or changed."""
        source, facts, lost = self.source, facts_of(self.source), list[str]()
        with open_video(source.path) as (container, _):
            for stream in (each for each in container.streams if each.index not in facts.streams):
                way = way_to_keep(stream, self.encoding.muxer, for_devices=self.for_devices)
                if way is None:
                    lost.append(f"its {stream.type} track {stream.index}")
                elif way == "convert":
                    log.info(
                        "%s: its %s sound is converted for %s",
                        source.path,
                        stream.codec_context.name,
                        self.path.suffix,
                    )
                if way and not self.is_iso and b"SA3D" in mp4.read_boxes(source.path, stream.index):
                    lost.append("the tag of its ambisonic sound")
        lost += ["its 180 or 360 degree projection"] * (facts.states_projection and not self._projection())
        lost += ["its Dolby Vision data"] * bool({b"dvcC", b"dvvC"} & self._input_boxes().keys())
        lost += ["its transparency"] * facts.pixel_format.startswith(("yuva", "argb", "gbrap"))
        if lost:
            log.warning("%s: the result does not keep %s", source.path, "; ".join(lost))
        if facts.interlaced:
            log.info("%s: it is interlaced, so each pair of fields becomes one whole frame", source.path)
        if max(size := self.frame_size(view)) > 8192:
            log.warning(
                "%s: few players decode frames of %dx%d smoothly; a smaller size may suit", self.path, *size
            )
        if self.is_iso and self.is_tagged and not self._stereo_mode():
            log.warning(
                "%s: %s has no tag for a right view on top; over-under has one", self.path, self.path.suffix
            )
        elif self.is_tagged and not facts.states_layout and not self.for_devices:
            log.info(
                "%s: it gets a stereo tag, so some players show one eye; --no-stereo-tag leaves that out",
                self.path,
            )


def plan_outputs(
    clip: Clip,
    form: Form,
    paths: Sequence[Path],
    codec: str,
    quality: int | None,
    *,
    is_tagged: bool = True,
    for_devices: bool = False,
    square_pixels: bool = False,
) -> list[Output]:
    """Describe each of `paths`, which are two for a pair and otherwise one."""
    outputs = []
    for eye, path in enumerate(paths):
        facts = facts_of(source := clip.sources[eye % len(clip.sources)])
        with naming(path):
            encoding = choose_encoding(facts, path.suffix, codec, quality, for_devices=for_devices)
        stays_turned = not for_devices and (
            form.kind in ("pair", "mono") or (form.kind, form.layout) == ("packed", source.layout)
        )
        orientation, aspect = (
            facts.orientation if stays_turned else 1,
            Fraction(1) if square_pixels else facts.pixel_aspect,
        )
        tagged = is_tagged and form.layout.packed
        outputs.append(
            Output(path, source, eye, form, encoding, clip.span, orientation, aspect, tagged, for_devices)
        )
    return outputs
