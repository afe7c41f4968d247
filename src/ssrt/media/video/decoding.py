"""The frames of one file, as RGB."""

from collections.abc import Generator, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

from ssrt.errors import naming
from ssrt.extras import need
from ssrt.media.containers.lengths import is_cut_off
from ssrt.media.layouts import SEPARATE, Pixels
from ssrt.media.source import Source
from ssrt.media.video.probe import open_video, stereo_tag

_RIGHT = 2


class Span(NamedTuple):
    """A part of a video, in seconds from its beginning."""

    start: Fraction = Fraction(0)
    end: Fraction | None = None

    def place(self, seconds: Fraction) -> int:
        """-1 before it, 0 within it, 1 after it. Sound that leads in to the beginning is within."""
        return (
            -1 if self.start and seconds < self.start else int(self.end is not None and seconds >= self.end)
        )


class Moment(NamedTuple):
    """One or two decoded frames, with their time and duration in the stream's own unit."""

    time: int
    duration: int
    frames: list[Any]


def conversion_flags() -> int:
    """Without these, FFmpeg shares colour between neighbouring pixels and rounds coarsely."""
    flags = need("av.video.reformatter", "video").Interpolation
    return flags.BICUBIC | flags.ACCURATE_RND | flags.FULL_CHR_H_INT | flags.FULL_CHR_H_INP


def to_pixels(frame: Any, size: tuple[int, int]) -> Pixels:
    """(height, width, 3) of uint16 at any depth, so that converting and converting back rounds only once."""
    return frame.reformat(*size, "rgb48le", interpolation=conversion_flags()).to_ndarray()


def moments(source: Source, span: Span, damage: list[str]) -> Generator[Moment, None, None]:
    """What can be decoded, in order, with MV-HEVC's left view first. Faults are added to `damage`."""
    facts, views = source.video, 2 if source.layout == SEPARATE else 1
    assert facts is not None
    usual, last = max(round(1 / facts.rate / facts.time_base), 1), None
    with naming(source.path), open_video(source.path) as (container, stream):
        if span.start:
            container.seek(int((facts.start + span.start) / facts.time_base), stream=stream)
        waiting: list[Any] = []
        for frame in _decode(container, stream, source, damage):
            if (
                source.layout != SEPARATE
                and waiting
                and facts.codec == "hevc"
                and frame.pts == waiting[0].pts
            ):
                continue  # MV-HEVC's second view, where one is asked for.
            waiting = [*waiting, frame] if waiting and frame.pts == waiting[0].pts and views == 2 else [frame]
            if len(waiting) != views:
                continue
            time = frame.pts if frame.pts is not None else 0 if last is None else last + usual
            last = time = time if last is None else max(time, last + 1)
            if (place := span.place(time * facts.time_base - facts.start)) > 0:
                return
            if place == 0:
                ordered = sorted(waiting, key=lambda each: stereo_tag(each).view == _RIGHT)
                yield Moment(time, frame.duration or usual, ordered)
        if is_cut_off(source.path):
            damage.append(f"{source.path}: the video is cut off")


def _decode(container: Any, stream: Any, source: Source, damage: list[str]) -> Iterator[Any]:
    av, failures = need("av", "video"), 0
    try:
        for packet in container.demux(stream):
            try:
                yield from packet.decode()
            except av.FFmpegError:
                if (failures := failures + 1) == 1:
                    damage.append(f"{source.path}: some frames are damaged, and were left out")
    except av.FFmpegError as error:
        damage.append(f"{source.path}: the video is cut off or damaged ({error.strerror})")
        with suppress(av.FFmpegError):
            yield from stream.decode()
