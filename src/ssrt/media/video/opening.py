"""Opening a video with FFmpeg, alike in every version of PyAV that we allow."""

from collections.abc import Iterator
from contextlib import contextmanager
from fractions import Fraction
from pathlib import Path
from typing import Any, NamedTuple

from ssrt.errors import SSRTError
from ssrt.extras import need
from ssrt.media.containers import matroska
from ssrt.media.containers.damage import transport_packet_size
from ssrt.media.heic import BRANDS
from ssrt.media.pictures import MAX_PIXELS, check_size

MUXERS = {".mp4": "mp4", ".m4v": "mp4", ".mov": "mov", ".mkv": "matroska", ".webm": "webm"}
"""The containers that ssrt writes, by lower-case suffix."""
READ_ONLY = (".avi", ".mts", ".m2ts", ".m2t", ".ts", ".mpg", ".mpeg", ".vob", ".wmv", ".flv", ".3gp", ".mk3d")

_SIGNATURES = {b"\x30\x26\xb2\x75": "asf", b"\0\0\1\xba": "mpeg", b"FLV\1": "flv"}


class Kind(NamedTuple):
    """A container type: FFmpeg's `demuxer` for it, and the `suffix` of a like output."""

    demuxer: str
    suffix: str = ".mkv"


def video_kind(head: bytes) -> Kind | None:
    """Recognise a video by its first 512 bytes."""
    if head.startswith(matroska.MAGIC):
        return Kind("matroska", ".webm" if b"webm" in head[:64] else ".mkv")
    if head[:4] == b"RIFF" and head[8:12] == b"AVI ":
        return Kind("avi")
    if head[4:8] in (b"moov", b"mdat", b"wide", b"free", b"skip") or head[4:12] == b"ftypqt  ":
        return Kind("mov", ".mov")
    if head[4:8] == b"ftyp":
        return None if head[8:12] in (*BRANDS, b"avif", b"avis") else Kind("mov", ".mp4")
    if transport_packet_size(head) and not head.startswith(
        (b"GIF8", b"\xff\xd8", b"\x89PNG", b"II*", b"MM\0")
    ):
        return Kind("mpegts")
    return Kind(_SIGNATURES[head[:4]]) if head[:4] in _SIGNATURES else None


def kind_of(path: Path) -> Kind:
    """Recognise a file that is known to be a video."""
    with path.open("rb") as file:
        return video_kind(file.read(512)) or Kind("mov")


def fraction(value: Any) -> Fraction:
    """Convert one of PyAV's ratios, which are of a type of its own from version 19. An unknown one is 0."""
    return Fraction(value.numerator, value.denominator) if value and value.denominator else Fraction(0)


@contextmanager
def ffmpeg_errors() -> Iterator[None]:
    """Turn FFmpeg's errors into ours."""
    try:
        yield
    except need("av", "video").FFmpegError as error:
        raise SSRTError(str(error.strerror)) from error


@contextmanager
def open_video(path: Path, index: int | None = None) -> Iterator[tuple[Any, Any]]:
    """Open a file and one of its video streams, by default the main one, set to decode every view."""
    av = need("av", "video")
    limit = {"max_pixels": str(2 * MAX_PIXELS)}
    lenient = {"metadata_errors": "replace"} if av.__version__.startswith("18.") else {}
    try:
        # With the format named, FFmpeg cannot take the file for a playlist of other files or addresses.
        container = av.open(str(path.absolute()), format=kind_of(path).demuxer, options=limit, **lenient)
    except av.FFmpegError as error:
        raise SSRTError(
            f"the video is cut off or damaged, and none of it can be read ({error.strerror})"
        ) from error
    with container:
        if not container.streams.video:
            raise SSRTError("it holds no video")
        stream = container.streams.best("video") if index is None else container.streams[index]
        if stream is None or stream.codec_context is None:
            raise SSRTError("ssrt has no decoder for its video")
        context = stream.codec_context
        check_size((context.width, context.height), views=2)
        context.options = limit | ({"view_ids": "-1"} if context.name == "hevc" else {})
        yield container, stream
