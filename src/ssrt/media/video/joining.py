"""Joining encoded pieces with the input's timestamps, sound, subtitles and tags."""

import heapq
import io
import logging
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any

from ssrt.errors import SSRTError
from ssrt.extras import need
from ssrt.media.containers import mp4, xmp
from ssrt.media.containers.boxes import Box
from ssrt.media.layouts import Layout
from ssrt.media.source import Source
from ssrt.media.video.decoding import Span
from ssrt.media.video.encoder import CODECS, Encoding
from ssrt.media.video.probe import open_video

log = logging.getLogger(__name__)

_COPIED = ("audio", "subtitle", "attachment")
_STALE_TAGS = (
    "stereo_mode",
    "encoder",
    "duration",
    "bps",
    "number_of_",
    "_statistics",
    "vendor_id",
    "alpha_mode",
)
_STEREO_MODES = {"sbs": ("left_right", "right_left"), "over-under": ("top_bottom", "bottom_top")}

Piece = tuple[Path, Sequence[tuple[int, int]]]
"""A file from an `Encoder`, and the time and the duration of each of its frames."""


@dataclass(frozen=True)
class Output:
    """One video file to write."""

    path: Path
    source: Source
    """Whose timestamps, sound and tags it gets."""
    encoding: Encoding
    layout: Layout
    rotation: int
    pixel_aspect: Fraction
    span: Span

    def check(self, size: tuple[int, int]) -> None:
        """Refuse what could not be written with frames of this size, and warn of what will be lost."""
        av, codec, muxer = need("av", "video"), self.encoding.codec, self.encoding.muxer
        if max(size) > (longest := CODECS[codec].longest_side):
            raise SSRTError(
                f"{codec} holds {longest} pixels a side, and the result is {size[0]}x{size[1]}; lower --scale"
            )
        if max(size) > 8192:
            log.warning(
                "%s: few players decode frames of %dx%d smoothly; a lower --scale may suit", self.path, *size
            )
        with (
            open_video(self.source.path) as (container, video),
            av.open(io.BytesIO(), "w", format=muxer) as trial,
        ):
            for stream in container.streams:
                if self._copies(stream):
                    try:
                        trial.add_stream_from_template(stream)
                    except ValueError:
                        what = f"the {stream.name} {stream.type} of {self.source.path}"
                        raise SSRTError(
                            f"{self.path.suffix} cannot hold {what}; write {self.source.suffix}"
                        ) from None
                elif stream is not video:
                    log.warning(
                        "%s: its %s track %d is not kept", self.source.path, stream.type, stream.index
                    )
        assert self.source.video is not None
        boxes = [box.kind for box in self._boxes()]
        if self.source.video.spherical and not {b"sv3d", b"uuid"} & {*boxes}:
            log.warning(
                "%s: its 180 or 360 degree projection is not kept; choose it in the player", self.source.path
            )
        if self._is_iso and self.layout.packed and b"st3d" not in boxes:
            log.warning(
                "%s: %s has no tag for a right view on top; --to over-under has one",
                self.path,
                self.path.suffix,
            )

    def join(self, pieces: Iterable[Piece], first: Path, draft: Path) -> None:
        """Write the whole video to `draft`. `first` is the file of the first piece."""
        av, facts = need("av", "video"), self.source.video
        assert facts is not None
        shift = facts.start + self.span.start if self.span.start else Fraction(0)
        options = {"movflags": "use_metadata_tags", "movie_timescale": "90000"} if self._is_iso else {}
        with (
            open_video(self.source.path) as (container, original),
            av.open(str(first.absolute())) as model,
            av.open(str(draft.absolute()), "w", format=self.encoding.muxer, options=options) as target,
        ):
            video = target.add_stream_from_template(model.streams.video[0], opaque=True)
            self._describe(video, original)
            copies = {
                each: target.add_stream_from_template(each)
                for each in container.streams
                if self._copies(each)
            }
            for stream, copy in copies.items():
                copy.metadata.update(_lasting(stream.metadata))
                copy.disposition = stream.disposition
            target.metadata.update(_lasting(container.metadata))
            if self.span == Span():
                target.set_chapters(container.chapters())
            frames = self._timed(pieces, video, facts.time_base, round(shift / facts.time_base))
            for packet in heapq.merge(frames, self._copied(container, copies, shift), key=_decoding_time):
                target.mux(packet)
        if boxes := self._boxes():
            mp4.add_boxes(draft, boxes)

    @property
    def _is_iso(self) -> bool:
        return self.encoding.muxer in ("mp4", "mov")

    def _copies(self, stream: Any) -> bool:
        return stream.type in _COPIED and (stream.type != "attachment" or self.encoding.muxer == "matroska")

    def _boxes(self) -> list[Box]:
        if not self._is_iso:
            return []
        mode = {"sbs": "left-right", "over-under": "top-bottom"}.get(self.layout.kind, "mono")
        kept = [
            Box(kind, xmp.put(content, "GSpherical:StereoMode", mode) if kind == b"uuid" else content)
            for kind, content in mp4.read_boxes(self.source.path)
        ]
        return [*filter(None, [mp4.stereo_box(self.layout)]), *kept]

    def _describe(self, video: Any, original: Any) -> None:
        video.time_base, video.disposition = original.time_base, original.disposition
        video.metadata.clear()
        video.metadata.update(_lasting(original.metadata))
        if self.rotation:
            video.set_display_rotation(self.rotation)
        if self._is_iso and self.encoding.codec == "hevc":
            video.codec_tag = "hvc1"  # Apple's players refuse FFmpeg's default.
        if not self._is_iso and self.layout.packed:
            video.metadata["stereo_mode"] = _STEREO_MODES[self.layout.kind][self.layout.right_first]

    def _timed(self, pieces: Iterable[Piece], video: Any, time_base: Fraction, shift: int) -> Iterator[Any]:
        """The pieces' packets. The nth to be decoded is due when the frame a few before the nth is shown."""
        av, delay, due = need("av", "video"), CODECS[self.encoding.codec].reordering, deque[int]()
        for index, (path, times) in enumerate(pieces):
            if index == 0:
                due.extend(times[0][0] - ahead * times[0][1] for ahead in range(delay, 0, -1))
            due.extend(time for time, _ in times)
            with av.open(str(path.absolute())) as piece:
                packets = [packet for packet in piece.demux() if packet.size]
            if len(packets) != len(times):
                raise SSRTError(f"the piece {path} is damaged; delete its folder to start again")
            shown = dict(zip(sorted(packet.pts for packet in packets), times, strict=True))
            for packet in packets:
                time, packet.duration = shown[packet.pts]
                packet.pts, packet.dts = time - shift, due.popleft() - shift
                packet.stream, packet.time_base = video, time_base
                yield packet

    def _copied(self, container: Any, copies: dict[Any, Any], shift: Fraction) -> Iterator[Any]:
        assert self.source.video is not None
        # Damage was reported when the frames were read.
        with suppress(need("av", "video").FFmpegError):
            for packet in container.demux(*copies) if copies else ():
                if packet.pts is None or self.span.place(
                    packet.pts * packet.time_base - self.source.video.start
                ):
                    continue
                packet.pts = packet.dts = packet.pts - round(shift / packet.time_base)
                packet.stream = copies[packet.stream]
                yield packet


def _decoding_time(packet: Any) -> Fraction:
    return packet.dts * packet.time_base


def _lasting(tags: dict[str, str]) -> dict[str, str]:
    """Those that are not about how the input was encoded."""
    stale = (*_STALE_TAGS, "major_brand", "minor_version", "compatible_brands")
    return {name: value for name, value in tags.items() if not name.lower().startswith(stale)}
