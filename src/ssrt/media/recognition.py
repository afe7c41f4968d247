"""Finding out what a file holds, by its content first and then its name, without decoding a picture."""

import io
import stat
from dataclasses import replace
from pathlib import Path

from ssrt.errors import SSRTError, naming
from ssrt.media import heic
from ssrt.media.containers import cardboard, jpeg, jps, mpo, png, xmp
from ssrt.media.encoding import FORMATS
from ssrt.media.layouts import CROSS, LAYOUTS, MONO, SEPARATE, Layout
from ssrt.media.names import tagged_layout
from ssrt.media.pictures import check_size, opened, upright_size
from ssrt.media.source import Source
from ssrt.media.video.probe import probe_video, video_suffix
from ssrt.schema import require

MAX_BYTES = 2 << 30
"""In the file of a picture."""

_ISO_GAIN_MAP = b"urn:iso:std:iso:ts:21496"


def probe(path: Path, layout: str = "auto") -> Source:
    """What is in a file. A `layout` overrules its tags, but only `mono` overrules views stored apart."""
    require(layout in ("auto", *LAYOUTS), "layout", layout, f"one of auto, {', '.join(LAYOUTS)}")
    given = LAYOUTS.get(layout)
    with naming(path):
        facts = path.stat()
        if not (stat.S_ISREG(facts.st_mode) or stat.S_ISDIR(facts.st_mode)):
            raise SSRTError("not an ordinary file")
        with path.open("rb") as file:
            head = file.read(512)
        if suffix := video_suffix(head):
            source = probe_video(path, suffix)
        elif facts.st_size > MAX_BYTES:
            raise SSRTError(f"a picture's file may have {MAX_BYTES >> 30} GB at most")
        else:
            source = _probe_picture(path, path.read_bytes(), given)
        if given and (given == MONO or source.layout != SEPARATE):
            container = "plain" if given == MONO and not source.video else source.container
            source = replace(source, container=container, layout=given, reason="given by --layout")
        elif tag := tagged_layout(path.stem, source.aspect):
            if source.layout is None:
                source = replace(source, layout=tag[0], reason=f"the tag {tag[1]} in its name", by_name=True)
            elif source.video and source.layout.kind == tag[0].kind:  # A video's own tag does not say half.
                source = replace(source, layout=replace(source.layout, half=tag[0].half))
        check_size(source.view_size)
        return source


def _probe_picture(path: Path, data: bytes, given: Layout | None) -> Source:
    if data[4:8] == b"ftyp" and data[8:12] in heic.BRANDS:
        with heic.opened(data) as images:
            simple = images[0].mode in ("RGB", "L")
            source = Source(path, "HEIC", images[0].size, lossy=True, suffix=".heic")
            if len(images) == 1:
                return source
        suffix, reason = ".jpg" if simple else ".png", "a HEIF stereo group"
        return replace(source, container="spatial", layout=SEPARATE, reason=reason, suffix=suffix)
    with opened(io.BytesIO(data), views=2) as picture:
        name, size = "JPEG" if picture.format == "MPO" else str(picture.format), upright_size(picture)
    lossy = name in ("JPEG", "AVIF") or (name == "WEBP" and b"VP8 " in data and b"VP8L" not in data[:4096])
    source = Source(path, name, size, lossy=lossy, suffix=".jpg" if name == "JPEG" else ".png")
    if path.suffix.lower() in FORMATS:
        source = replace(source, suffix=path.suffix)
    if given == MONO:
        return source
    if name == "JPEG" and (found := _two_jpegs(source, data)):
        return found
    container = {"JPEG": "jps", "PNG": "pns"}.get(name, "plain")
    if not given and container != "plain" and (stated := (jps if name == "JPEG" else png).read_layout(data)):
        reason = "its JPS segment" if name == "JPEG" else "its sTER chunk"
        return replace(
            source, container=container if stated.packed else "plain", layout=stated, reason=reason
        )
    if container != "plain" and path.suffix.lower() in (".jps", ".pns"):
        return replace(source, container=container, layout=CROSS, reason=f"the suffix {path.suffix}")
    return source


def _two_jpegs(source: Source, data: bytes) -> Source | None:
    if cardboard.is_cardboard(main_xmp(data)):
        return replace(source, container="cardboard", layout=SEPARATE, reason="a right eye in its XMP")
    entries = mpo.read_index(data)
    eyes = [entry for entry in entries if entry.kind == mpo.DISPARITY]
    reason = "an MPO index of Disparity images" + f" (the first two of {len(eyes)})" * (len(eyes) > 2)
    if len(eyes) < 2:
        # Pillow and others write stereo pairs with no type, but gain maps and depth maps have none either.
        eyes = [entry for entry in entries if entry.kind in (mpo.PRIMARY, mpo.UNTYPED)]
        if source.path.suffix.lower() != ".mpo" or len(eyes) != 2 or not _could_be_eyes(data, eyes):
            return None
        reason = "two like images in a file named .mpo"
    left, right, *_ = mpo.from_the_left(data, eyes)
    return replace(
        source, container="mpo", layout=SEPARATE, reason=reason, offsets=(left.offset, right.offset)
    )


def main_xmp(data: bytes) -> bytes:
    """Of a JPEG."""
    return b"".join(segment.content for segment in jpeg.find(data, jpeg.APP1, jpeg.XMP)[:1])


def _could_be_eyes(data: bytes, entries: list[mpo.Entry]) -> bool:
    looks = set()
    for image in (entry.cut(data) for entry in entries):
        packet = main_xmp(image)
        if (
            xmp.names_other_pictures(packet)
            or b"apdi:" in packet
            or jpeg.find(image, jpeg.APP2, _ISO_GAIN_MAP)
        ):
            return False
        with opened(io.BytesIO(image)) as picture:
            looks.add((picture.size, picture.mode))
    return len(looks) == 1
