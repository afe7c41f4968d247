"""A video's sound, subtitles and attachments: each is copied, or else converted, or else named as lost."""

import io
from collections.abc import Iterator
from contextlib import suppress
from fractions import Fraction
from typing import Any, NamedTuple

from ssrt.extras import need
from ssrt.media.source import VideoFacts
from ssrt.media.video.clock import on_steady_clock
from ssrt.media.video.decoding import Span
from ssrt.media.video.opening import fraction

BITS_PER_CHANNEL = 128_000
_PLAYED_BY_DEVICES = ("aac", "ac3", "eac3", "mp3")
_SOUND_ENCODERS = {"matroska": "flac", "webm": "libopus"}
_ABOUT_THE_ENCODING: tuple[str, ...] = (
    "stereo_mode",
    "encoder",
    "duration",
    "bps",
    "number_of_",
    "_statistics",
    "vendor_id",
)
_ABOUT_THE_ENCODING += ("alpha_mode", "major_brand", "minor_version", "compatible_brands", "spherical-video")


class Keeping(NamedTuple):
    """What decides which of the input's tracks and tags an output gets."""

    for_devices: bool = False
    strips_metadata: bool = False
    """Subtitles and attachments then go too: drones and dashcams write their position there."""
    is_for_tv: bool = False


def lasting(tags: dict[str, str], keeping: Keeping) -> dict[str, str]:
    """Return the tags that are not about how the input was encoded or, when stripping, only the language."""
    kept = (
        (name, value)
        for name, value in tags.items()
        if (
            name == "language"
            if keeping.strips_metadata
            else not name.lower().startswith(_ABOUT_THE_ENCODING)
        )
    )
    return {name: value.encode(errors="replace").decode() for name, value in kept}


def _add_copy(target: Any, stream: Any) -> Any:
    return target.add_stream_from_template(stream)


def _add_converted(target: Any, stream: Any) -> Any:
    name = _SOUND_ENCODERS.get(target.format.name, "aac")
    given = stream.codec_context
    rate = (
        given.sample_rate
        if given.sample_rate in (need("av", "video").Codec(name, "w").audio_rates or [given.sample_rate])
        else 48_000
    )
    layout = ("mono", "stereo", "3.0", "quad", "5.0", "5.1", "6.1", "7.1")[min(given.channels, 8) - 1]
    added = target.add_stream(name, rate=rate, layout=layout)
    added.codec_context.bit_rate = min(BITS_PER_CHANNEL, 4 * rate) * min(given.channels, 8)
    return added


_WAYS = {"copy": _add_copy, "convert": _add_converted}


def way_to_keep(stream: Any, muxer: str, keeping: Keeping) -> str | None:
    """Find the first way that the muxer accepts: `copy`, `convert` or None."""
    av = need("av", "video")
    context = stream.codec_context
    if keeping.strips_metadata and stream.type != "audio":
        return None
    if stream.type == "attachment":
        return "copy" if muxer == "matroska" else None
    if stream.type not in ("audio", "subtitle") or context is None:
        return None
    ways = ["copy", "convert"] if stream.type == "audio" else ["copy"]
    if (
        keeping.for_devices
        and stream.type == "audio"
        and context.codec.canonical_name not in _PLAYED_BY_DEVICES
    ):
        ways.reverse()
    for way in ways:
        with suppress(av.FFmpegError, ValueError), av.open(io.BytesIO(), "w", format=muxer) as trial:
            _WAYS[way](trial, stream)
            trial.start_encoding()
            return way
    return None


class KeptTracks:
    """The input's other tracks: added to a file that is being written, and then read packet by packet."""

    def __init__(self, container: Any, target: Any, keeping: Keeping) -> None:
        self._container = container
        self._converted = set[int]()
        self.outputs: dict[int, Any] = {}
        """The output streams, by the index of the input's stream."""
        for stream in container.streams:
            if way := way_to_keep(stream, target.format.name, keeping):
                self.outputs[stream.index] = added = _WAYS[way](target, stream)
                added.metadata.update(lasting(stream.metadata, keeping))
                added.disposition = stream.disposition
                self._converted |= {stream.index} if way == "convert" else set()

    def packets(self, facts: VideoFacts, span: Span, shift: Fraction) -> Iterator[Any]:
        """Yield the span's packets, moved `shift` seconds earlier."""
        av = need("av", "video")
        due = dict[int, int]()
        ends = dict[int, int]()
        streams = [self._container.streams[index] for index in self.outputs]
        with suppress(av.FFmpegError):  # Damage was reported when the frames were read.
            for packet in on_steady_clock(self._container.demux(*streams) if streams else (), facts.jumps):
                unit = fraction(packet.time_base)
                index = packet.stream.index
                if packet.pts is None or span.place(packet.pts * unit - facts.start):
                    continue
                time = packet.pts - round(shift / unit)
                if packet.stream.type == "audio":
                    duration = packet.duration or 0
                    if facts.jumps and time + duration // 2 < ends.get(index, time):
                        continue  # The sound of joined clips overlaps, since each outlasts its picture.
                    ends[index] = max(time, ends.get(index, time)) + duration
                    # Muxers refuse a time that runs back, as it may at damage.
                    time = due[index] = max(time, due.get(index, time - 1) + 1)
                packet.pts = packet.dts = time
                if index not in self._converted:
                    packet.stream = self.outputs[index]
                    yield packet
                    continue
                with suppress(av.InvalidDataError):
                    yield from (
                        each for frame in packet.decode() for each in self.outputs[index].encode(frame)
                    )
        yield from (packet for index in self._converted for packet in self.outputs[index].encode(None))
