"""The frames of one video stream, in order and without combing."""

from collections import deque
from collections.abc import Generator, Iterator
from contextlib import suppress
from fractions import Fraction
from itertools import dropwhile
from typing import Any, NamedTuple

from ssrt.errors import error_context
from ssrt.extras import need
from ssrt.media.containers.damage import find_break
from ssrt.media.layouts import SEPARATE
from ssrt.media.source import Source
from ssrt.media.video.clock import UNSTEADY_FORMATS, on_steady_clock
from ssrt.media.video.opening import fraction, open_video
from ssrt.media.video.probe import stereo_tag

_RIGHT = 2
LEAD_IN = 3
"""How many seconds early decoding starts in a transport stream, which has no index of key frames."""


class Span(NamedTuple):
    """A part of a video, in seconds from its beginning."""

    start: Fraction = Fraction(0)
    end: Fraction | None = None

    def place(self, seconds: Fraction) -> int:
        """Return -1 before the span, 0 within it and 1 after it. Sound that leads in to time 0 is within."""
        return (
            -1 if self.start and seconds < self.start else int(self.end is not None and seconds >= self.end)
        )


class Moment(NamedTuple):
    """One or two decoded frames, with their time and duration in the stream's time base."""

    time: int
    duration: int
    frames: list[Any]
    pixel_aspect: Fraction
    """The codec's pixel aspect ratio at this point, which a broadcast changes between programmes."""


def moments(source: Source, index: int, span: Span, damage: list[str]) -> Generator[Moment, None, None]:
    """Yield what can be decoded of a stream, with MV-HEVC's left view first. Faults are added to `damage`."""
    facts = source.video
    assert facts is not None
    views = 2 if source.layout == SEPARATE and len(facts.streams) == 1 else 1
    usual = max(round(1 / facts.rate / facts.time_base), 1)
    last = None
    with error_context(source.path), open_video(source.path, index) as (container, stream):
        early = LEAD_IN if container.format.name in UNSTEADY_FORMATS else 0
        begin = int((facts.start + span.start - early) / facts.time_base)
        if span.start > early and not facts.jumps:
            container.seek(begin, stream=stream)
        packets = on_steady_clock(container.demux(stream), facts.jumps)
        if facts.jumps:  # Seeking would go by the stream's own clock.
            packets = dropwhile(lambda packet: packet.dts is not None and packet.dts < begin, packets)
        reader = _Reader(source, damage)
        waiting = list[Any]()
        frames = reader.decode(packets, stream)
        for frame in _deinterlaced(frames) if facts.interlaced and views == 1 else frames:
            if views == 1 and waiting and facts.codec == "hevc" and frame.pts == waiting[0].pts:
                continue  # MV-HEVC's second view, when only one is asked for.
            waiting = [*waiting, frame] if waiting and frame.pts == waiting[0].pts and views == 2 else [frame]
            if len(waiting) != views:
                continue
            time = frame.pts if frame.pts is not None else 0 if last is None else last + usual
            last = time = time if last is None else max(time, last + 1)
            if (place := span.place(time * facts.time_base - facts.start)) > 0:
                return reader.check_structure(at_end=False)
            if place == 0:
                ordered = sorted(waiting, key=lambda each: stereo_tag(each).view == _RIGHT)
                aspect = fraction(stream.codec_context.sample_aspect_ratio) or facts.coded_aspect
                yield Moment(time, frame.duration or usual, ordered, aspect)
        reader.check_structure(at_end=True)


class _Reader:
    """A decoder that goes on past damage, and reports each kind of damage once."""

    def __init__(self, source: Source, damage: list[str]) -> None:
        self._path = source.path
        self._damage = damage
        self._offset = 0
        self._jumps = source.video.jumps if source.video else ()

    def _is_at_seam(self, packet: Any) -> bool:
        """Tell whether clips were joined here, where FFmpeg's count of transport packets goes wrong."""
        return any(jump.before <= (packet.pos or self._offset) <= jump.after for jump in self._jumps)

    def _report(self, problem: str) -> None:
        if (message := f"{self._path}: {problem}") not in self._damage:
            self._damage.append(message)

    def decode(self, packets: Iterator[Any], stream: Any) -> Iterator[Any]:
        av = need("av", "video")
        has_begun = False
        stream.codec_context.options |= {"err_detect": "crccheck+explode"}
        try:
            for packet in packets:
                self._offset = max(self._offset, packet.pos or 0)
                try:
                    frames = packet.decode()
                    is_damaged = (packet.is_corrupt and not self._is_at_seam(packet)) or any(
                        frame.is_corrupt for frame in frames
                    )
                except av.FFmpegError:
                    frames = []
                    is_damaged = True
                # A recording may begin between key frames, and so may a seek.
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
    av = need("av", "video")
    graph = None
    times = deque[tuple[int, int]]()

    def finished() -> Iterator[Any]:
        with suppress(BlockingIOError, EOFError):
            while graph:
                result = graph.pull()
                result.pts, result.duration = times.popleft()
                yield result

    shape = None
    for frame in frames:
        if graph is None or (frame.width, frame.height, frame.format.name) != shape:
            if graph:
                graph.push(None)
                yield from finished()
            graph = av.filter.Graph()
            shape = (frame.width, frame.height, frame.format.name)
            entry = graph.add_buffer(
                width=shape[0], height=shape[1], format=shape[2], time_base=Fraction(1, 90_000)
            )
            graph.link_nodes(
                entry, graph.add("bwdif", "mode=send_frame"), graph.add("buffersink")
            ).configure()
        times.append((frame.pts, frame.duration))
        graph.push(frame)
        yield from finished()
    if graph:
        graph.push(None)
        yield from finished()
