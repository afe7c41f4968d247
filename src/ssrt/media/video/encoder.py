"""Encoding a run of frames into a file of its own."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from fractions import Fraction
from itertools import count
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from ssrt.errors import SSRTError
from ssrt.extras import need
from ssrt.media.layouts import Pixels, convert
from ssrt.media.source import Colours, VideoFacts
from ssrt.media.video.decoding import conversion_flags
from ssrt.media.video.probe import MUXERS
from ssrt.schema import require

QUALITY = 90


class Codec(NamedTuple):
    """`crf` is its rate factor at quality 100 and at quality 0, if it has one."""

    encoder: str
    muxers: tuple[str, ...]
    longest_side: int
    crf: tuple[int, int] | None
    options: dict[str, str]
    reordering: int = 0
    """The most frames by which decoding runs ahead of showing."""


_ISO = ("mp4", "mov", "matroska")
CODECS = {
    # `stitchable` keeps the headers of separately encoded pieces alike.
    "h264": Codec("libx264", _ISO, 16_384, (12, 51), {"x264-params": "stitchable=1"}, 2),
    "hevc": Codec("libx265", _ISO, 16_384, (13, 51), {"preset": "fast", "x265-params": "log-level=none"}, 2),
    "vp9": Codec(
        "libvpx-vp9",
        ("mp4", "matroska", "webm"),
        32_768,
        (15, 63),
        {"b": "0", "cpu-used": "4", "row-mt": "1"},
    ),
    "av1": Codec("libsvtav1", ("mp4", "matroska", "webm"), 16_384, (15, 63), {"preset": "8"}),
    "prores": Codec("prores_ks", ("mov", "matroska"), 16_384, None, {}),
    "ffv1": Codec("ffv1", ("matroska",), 32_768, None, {"level": "3"}),
}

_BT709, _LIMITED, _FULL = 1, 1, 2


@dataclass(frozen=True)
class Encoding:
    """How one output is encoded."""

    muxer: str
    codec: str
    quality: int
    pixel_format: str
    colours: Colours
    rate: Fraction

    def trimmed(self, size: tuple[int, int]) -> tuple[int, int]:
        """A view's size without the odd line that halved colour has no room for."""
        across, down = "42" in self.pixel_format, "420" in self.pixel_format
        return size[0] - size[0] % 2 * across, size[1] - size[1] % 2 * down


def choose_encoding(facts: VideoFacts, suffix: str, codec: str, quality: int | None) -> Encoding:
    """As like the input as `codec`, which may be `same`, and the suffix allow."""
    require(codec in ("same", *CODECS), "codec", codec, f"one of same, {', '.join(CODECS)}")
    av, muxer = need("av", "video"), MUXERS[suffix.lower()]
    fitting = [name for name, each in CODECS.items() if muxer in each.muxers]
    if codec == "same":
        codec = facts.codec if facts.codec in fitting else fitting[0]
    if codec not in fitting:
        raise SSRTError(f"{suffix} cannot hold {codec}; take --codec {', '.join(fitting)}, or write .mkv")
    given, colours = av.VideoFormat(facts.pixel_format), facts.colours
    if given.name.startswith("yuvj"):
        given, colours = av.VideoFormat(given.name.replace("yuvj", "yuv")), colours._replace(range=_FULL)
    offered = av.Codec(CODECS[codec].encoder, "w").video_formats
    if given.name in [each.name for each in offered] and not (given.is_rgb and codec != "ffv1"):
        name = given.name
    else:
        name = _nearest_format(given, offered)
        if given.is_rgb or given.has_palette:
            colours = colours._replace(matrix=_BT709, range=_LIMITED)
    return Encoding(muxer, codec, quality or QUALITY, name, colours, min(facts.rate, Fraction(240)))


def _nearest_format(given: Any, offered: list[Any]) -> str:
    """The planar YUV format that loses least depth, then least colour, and is otherwise smallest."""

    def measures(form: Any) -> tuple[int, int]:
        return form.components[0].bits, form.chroma_width(4) * form.chroma_height(4)

    def cost(form: Any) -> tuple[int, ...]:
        losses = (max(wanted - got, 0) for wanted, got in zip(measures(given), measures(form), strict=True))
        return *losses, *measures(form)

    return min(
        (form for form in offered if form.name.startswith(("yuv420", "yuv422", "yuv444"))), key=cost
    ).name


@contextmanager
def ffmpeg_errors() -> Iterator[None]:
    """Turn FFmpeg's into ours."""
    try:
        yield
    except need("av", "video").FFmpegError as error:
        raise SSRTError(str(error.strerror)) from error


class Encoder:
    """Frames are numbered, not timed: they get their times when the pieces are joined."""

    def __init__(self, path: Path, encoding: Encoding, size: tuple[int, int], pixel_aspect: Fraction) -> None:
        self._av, self._encoding, codec = need("av", "video"), encoding, CODECS[encoding.codec]
        self._shown, self._decoded = count(), count(-codec.reordering)
        os.environ.setdefault("SVT_LOG", "0")  # That encoder has no option to be quiet.
        options = dict(codec.options)
        if codec.crf:
            options["crf"] = str(round(np.interp(encoding.quality, (0, 100), codec.crf[::-1])))
        self._container = self._av.open(str(path.absolute()), "w", format=encoding.muxer)
        self._stream = self._container.add_stream(codec.encoder, rate=encoding.rate, options=options)
        context = self._stream.codec_context
        (context.width, context.height), context.pix_fmt = size, encoding.pixel_format
        context.colorspace, context.color_range, context.color_primaries, context.color_trc = encoding.colours
        context.sample_aspect_ratio, context.thread_type = pixel_aspect, "AUTO"

    def add(self, pixels: Pixels) -> None:
        """Encode a frame."""
        rgb = np.ascontiguousarray(convert(pixels, colour=True, alpha=False, deep=True))
        frame = self._av.VideoFrame.from_ndarray(rgb, format="rgb48le")
        # The converted frame takes over these tags, and is converted as they say.
        frame.colorspace, frame.color_range, frame.color_primaries, frame.color_trc = self._encoding.colours
        frame = frame.reformat(format=self._encoding.pixel_format, interpolation=conversion_flags())
        frame.pts, frame.time_base = next(self._shown), 1 / self._encoding.rate
        self._write(frame)

    def finish(self) -> None:
        """Write the frames that the codec still holds, and close the file."""
        with self._container:
            self._write(None)

    def _write(self, frame: Any) -> None:
        for packet in self._stream.encode(frame):
            packet.dts = next(self._decoded)  # x265's own is garbage in a run of one or two frames.
            self._container.mux(packet)
