"""Opening a video, and reading its layout from its first frame."""

import struct
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from ssrt.errors import SSRTError, naming
from ssrt.extras import need
from ssrt.media.containers.lengths import MATROSKA
from ssrt.media.heic import BRANDS
from ssrt.media.layouts import SEPARATE, Layout, looks_squeezed
from ssrt.media.pictures import MAX_PIXELS, check_size
from ssrt.media.source import Colours, Source, VideoFacts

MUXERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
"""What we write, by lower-case suffix."""

_LOSSLESS = ("ffv1", "png", "rawvideo", "huffyuv", "ffvhuff", "utvideo", "qtrle")
_MONO, _SIDE_BY_SIDE, _TOP_BOTTOM, _FRAME_SEQUENCE, _UNSPECIFIED = 0, 1, 2, 3, 8


class StereoTag(NamedTuple):
    """The start of FFmpeg's `AVStereo3D`."""

    kind: int = _UNSPECIFIED
    inverted: int = 0
    view: int = 0
    """1 is left, 2 right, and others do not say."""


def stereo_tag(frame: Any) -> StereoTag:
    """What a decoded frame says."""
    found = (bytes(value) for kind, value in frame.side_data.items() if kind.name == "STEREO3D")
    return next((StereoTag(*struct.unpack_from("3i", each)) for each in found), StereoTag())


def video_suffix(head: bytes) -> str | None:
    """If the first bytes of a file are those of a video, the suffix to write one like it with."""
    if head.startswith(MATROSKA):
        return ".webm" if b"webm" in head[:64] else ".mkv"
    if head[:4] == b"RIFF" and head[8:12] == b"AVI ":
        return ".mkv"
    if head[4:8] in (b"moov", b"mdat", b"wide", b"free", b"skip") or head[4:12] == b"ftypqt  ":
        return ".mov"
    return ".mp4" if head[4:8] == b"ftyp" and head[8:12] not in (*BRANDS, b"avif", b"avis") else None


@contextmanager
def open_video(path: Path) -> Iterator[tuple[Any, Any]]:
    """The container and its main video stream, set to decode every view."""
    av = need("av", "video")
    with path.open("rb") as file:
        head = file.read(4)
    # With the format named, FFmpeg cannot take the file for a playlist of other files or addresses.
    demuxer = {MATROSKA: "matroska", b"RIFF": "avi"}.get(head, "mov")
    limit = {"max_pixels": str(2 * MAX_PIXELS)}
    try:
        container = av.open(str(path.absolute()), format=demuxer, options=limit, metadata_errors="replace")
    except av.FFmpegError as error:
        raise SSRTError(
            f"the video is cut off or damaged, and none of it can be read ({error.strerror})"
        ) from error
    with container:
        if not container.streams.video or (stream := container.streams.best("video")) is None:
            raise SSRTError("it holds no video")
        if stream.codec_context is None:
            raise SSRTError("ssrt has no decoder for its video")
        check_size((stream.width, stream.height), views=2)
        stream.codec_context.options = limit | (
            {"view_ids": "-1"} if stream.codec_context.name == "hevc" else {}
        )
        yield container, stream


def count_frames(path: Path) -> int:
    """As many as are there, which takes reading the file but not decoding it."""
    count = 0
    with naming(path), open_video(path) as (container, stream), suppress(need("av", "video").FFmpegError):
        for packet in container.demux(stream):
            count += packet.size > 0 and not packet.is_discard
    return count


def _first_frames(container: Any, stream: Any) -> list[Any]:
    av, frames = need("av", "video"), []
    try:
        for packet in container.demux(stream):
            with suppress(av.InvalidDataError):
                frames += packet.decode()
            if len(frames) >= 2:
                break
    except av.FFmpegError as error:
        if not frames:
            raise SSRTError(f"the video is cut off or damaged ({error.strerror})") from error
    if not frames:
        raise SSRTError("the video is cut off or damaged: no frame can be decoded")
    return frames


def probe_video(path: Path, suffix: str) -> Source:
    """What is in a video. `suffix` is `video_suffix`'s."""
    with open_video(path) as (container, stream):
        first, *later = _first_frames(container, stream)
        rate = stream.average_rate or stream.guessed_rate or Fraction(25)
        seconds = container.duration / 1e6 if container.duration else None
        facts = VideoFacts(
            codec=stream.codec_context.codec.canonical_name,
            pixel_format=first.format.name,
            rate=rate,
            time_base=stream.time_base,
            start=Fraction(container.start_time or 0, 10**6),
            seconds=seconds,
            frames=stream.frames or (round(seconds * rate) if seconds else None),
            pixel_aspect=stream.sample_aspect_ratio or Fraction(1),
            rotation=round(first.rotation / 90) % 4 * 90,
            colours=Colours(first.colorspace, first.color_range, first.color_primaries, first.color_trc),
            spherical=any(kind.name == "SPHERICAL" for kind in first.side_data),
        )
        tag, has_two_views = (
            stereo_tag(first),
            bool(later) and first.pts is not None and later[0].pts == first.pts,
        )
    own = path.suffix if path.suffix.lower() in MUXERS else suffix
    size, lossy = (first.width, first.height), facts.codec not in _LOSSLESS
    source = Source(path, facts.codec, size, lossy, own, container="video", video=facts)
    if has_two_views and facts.codec == "hevc" and tag.kind in (_FRAME_SEQUENCE, _UNSPECIFIED):
        return replace(source, layout=SEPARATE, reason="two views in MV-HEVC")
    if tag.kind in (_SIDE_BY_SIDE, _TOP_BOTTOM):
        layout = Layout("sbs" if tag.kind == _SIDE_BY_SIDE else "over-under", bool(tag.inverted & 1))
        half = looks_squeezed(layout, source.aspect) and not facts.spherical
        return replace(source, layout=replace(layout, half=half), reason="its stereo tag")
    if tag.kind not in (_MONO, _UNSPECIFIED) and tag.view == 0:
        raise SSRTError("its stereo tag says that the views are interleaved, which ssrt cannot separate")
    return source
