"""The frames of one video stream, in order and without combing."""

from collections import deque
from collections.abc import Generator, Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

from ssrt.errors import naming
from ssrt.extras import need
from ssrt.media.containers.damage import find_break
from ssrt.media.layouts import SEPARATE
from ssrt.media.source import Source
from ssrt.media.video.opening import open_video
from ssrt.media.video.probe import stereo_tag

_RIGHT = 2
LEAD_IN = 3
"""A transport stream has no index of key frames, so decoding starts so many seconds early."""


class Span(NamedTuple):
    """It is a part of a video, in seconds from its beginning."""

    start: Fraction = Fraction(0)
    end: Fraction | None = None

    def place(self, seconds: Fraction) -> int:
        """Return -1 before it, 0 within it and 1 after it. Sound that leads in to the beginning is within."""
        return (
            -1 if self.start and seconds < self.start else int(self.end is not None and seconds >= self.end)
        )


class Moment(NamedTuple):
    """It has one or two decoded frames, with their time and duration in the stream's own unit."""

    time: int
    duration: int
    frames: list[Any]


def moments(source: Source, index: int, span: Span, damage: list[str]) -> Generator[Moment, None, None]:
    """Yield what can be decoded of a stream, with MV-HEVC's left view first. Faults are added to `damage`."""
    facts = source.video
    assert facts is not None
    views = 2 if source.layout == SEPARATE and len(facts.streams) == 1 else 1
    usual, last = max(round(1 / facts.rate / facts.time_base), 1), None
    with naming(source.path), open_video(source.path, index) as (container, stream):
        early = LEAD_IN if container.format.name in ("mpegts", "mpeg") else 0
        if span.start > early:
            container.seek(int((facts.start + span.start - early) / facts.time_base), stream=stream)
        reader, waiting = _Reader(source, damage), list[Any]()
        frames = reader.decode(container, stream)
        for frame in _deinterlaced(frames) if facts.interlaced and views == 1 else frames:
            if views == 1 and waiting and facts.codec == "hevc" and frame.pts == waiting[0].pts:
                continue  # This is MV-HEVC's second view, and only one is asked for.
            waiting = [*waiting, frame] if waiting and frame.pts == waiting[0].pts and views == 2 else [frame]
            if len(waiting) != views:
                continue
            time = frame.pts if frame.pts is not None else 0 if last is None else last + usual
            last = time = time if last is None else max(time, last + 1)
            if (place := span.place(time * facts.time_base - facts.start)) > 0:
                return reader.check_structure(at_end=False)
            if place == 0:
                ordered = sorted(waiting, key=lambda each: stereo_tag(each).view == _RIGHT)
                yield Moment(time, frame.duration or usual, ordered)
        reader.check_structure(at_end=True)


class _Reader:
    """It decodes past damage, and reports each kind once."""

    def __init__(self, source: Source, damage: list[str]) -> None:
        self._path, self._damage, self._offset = source.path, damage, 0

    def _report(self, problem: str) -> None:
        if (message := f"{self._path}: {problem}") not in self._damage:
            self._damage.append(message)

    def decode(self, container: Any, stream: Any) -> Iterator[Any]:
        av, has_begun = need("av", "video"), False
        stream.codec_context.options |= {"err_detect": "crccheck+explode"}
        try:
            for packet in container.demux(stream):
                self._offset = max(self._offset, packet.pos or 0)
                try:
                    frames = packet.decode()
                    is_damaged = packet.is_corrupt or any(frame.is_corrupt for frame in frames)
                except av.FFmpegError:
                    frames, is_damaged = [], True
                # A recording may begin between key frames, and so may a search.
                if is_damaged and (has_begun or packet.is_keyframe):
                    self._report("some frames are damaged")
                has_begun = has_begun or bool(frames)
                yield from frames
        except av.FFmpegError as error:
            self._report(f"the video is cut off or damaged ({error.strerror})")
            with suppress(av.FFmpegError):
                yield from stream.decode()

    def check_structure(self, *, at_end: bool) -> None:
        with self._path.open("rb") as file:
            found = find_break(file)
        if found and (at_end or found.offset < self._offset):
            self._report("the video is cut off" if found.is_cut_off else "a part of the video is damaged")


def _deinterlaced(frames: Iterator[Any]) -> Iterator[Any]:
    """Give one whole frame for each pair of fields, at the time that the pair had."""
    av, graph, times = need("av", "video"), None, deque[tuple[int, int]]()

    def finished() -> Iterator[Any]:
        with suppress(BlockingIOError, EOFError):
            while graph:
                result = graph.pull()
                result.pts, result.duration = times.popleft()
                yield result

    for frame in frames:
        if graph is None:
            graph, shape = av.filter.Graph(), (frame.width, frame.height, frame.format.name)
            entry = graph.add_buffer(
                width=shape[0], height=shape[1], format=shape[2], time_base=Fraction(1, 90_000)
            )
            graph.link_nodes(
                entry, graph.add("bwdif", "mode=send_frame"), graph.add("buffersink")
            ).configure()
        times.append((frame.pts, frame.duration))
        graph.push(frame.reformat(*shape))
        yield from finished()
    if graph:
        graph.push(None)
        yield from finished()
