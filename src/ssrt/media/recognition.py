"""Finding out what a file holds, by its headers first and then its name, without decoding a picture."""

import io
import stat
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO, get_args

from ssrt.choices import LayoutName
from ssrt.errors import SSRTError, error_context
from ssrt.media import heic
from ssrt.media.containers import cardboard, jpeg, jps, leia, mpo, png, tail, xmp
from ssrt.media.containers.damage import find_break
from ssrt.media.encoding import FORMATS
from ssrt.media.layouts import CROSS, EVERY_LAYOUT, LAYOUTS, MONO, SEPARATE, Layout, looks_squeezed
from ssrt.media.names import named_panorama, tagged_layout
from ssrt.media.panorama import read_panorama
from ssrt.media.pictures import check_size, opened, upright_size
from ssrt.media.source import Source
from ssrt.media.video.opening import video_kind
from ssrt.media.video.probe import probe_video
from ssrt.schema import require

MAX_BYTES = 2 << 30
"""The largest picture file that is read."""

_ISO_GAIN_MAP = b"urn:iso:std:iso:ts:21496"


def probe(path: Path, layout: str = "auto") -> Source:
    """Find what is in a file. A `layout` overrules its tags, but only `mono` overrules views stored apart."""
    names = get_args(LayoutName)
    require(layout in names, "layout", layout, f"one of {', '.join(names)}")
    given = LAYOUTS.get(layout)
    with error_context(path):
        facts = path.stat()
        if not (stat.S_ISREG(facts.st_mode) or stat.S_ISDIR(facts.st_mode)):
            raise SSRTError("not an ordinary file")
        with path.open("rb") as file:
            if video_kind(head := file.read(512)):
                source = probe_video(path, given)
            elif facts.st_size > MAX_BYTES:
                raise SSRTError(f"a picture's file may have {MAX_BYTES >> 30} GB at most")
            else:
                source = _probe_picture(path, file, head, given)
            record = tail.read_record(file)
        source = replace(source, record=record, panorama=source.panorama or named_panorama(path.stem, None))
        if layout == "card" and source.layout != SEPARATE:
            if source.video:
                raise SSRTError("it is a video, and only a picture can be a scanned card")
            return replace(source, container="card", layout=SEPARATE, reason="given by --layout")
        if given and (given == MONO or source.layout != SEPARATE):
            if given == MONO and (source.layout == SEPARATE or _has_second_jpeg(source)):
                source = replace(source, left_behind=("its second view",))
            container = "plain" if given == MONO and not source.video else source.container
            source = replace(
                source, container=container, layout=given, reason="given by --layout", half_basis="stated"
            )
        else:
            source = _by_record(source) or _by_name(source)
        check_size(source.view_size)
        if source.layout and source.layout.packed and not source.panorama:
            width, height = source.view_size
            if panorama := named_panorama(path.stem, width / height):
                return replace(source, panorama=panorama, layout=replace(source.layout, half=False))
        return source


def _has_second_jpeg(source: Source) -> bool:
    with suppress(SSRTError), source.path.open("rb") as file:
        return source.format == "JPEG" and _two_jpegs(source, file, jpeg.read_head(file)) is not None
    return False


def _by_record(source: Source) -> Source | None:
    facts = source.record.facts if source.record else {}
    if (layout := EVERY_LAYOUT.get(str(facts.get("layout")))) is None or (source.layout and not source.video):
        return None
    order_is_unknown = facts.get("order_is_unknown")
    # Version 1 did not note a guessed width, but did guess it wherever it did not know the order.
    half_is_unknown = facts.get("half_is_unknown") or (order_is_unknown and facts["version"] == 1)
    return replace(
        source,
        layout=layout,
        reason="ssrt's record in it",
        order_basis="unexamined" if order_is_unknown else "stated",
        half_basis="unexamined" if half_is_unknown else "stated",
    )


def _by_name(source: Source) -> Source:
    tag = tagged_layout(source.path.stem)
    if tag and source.layout is None:
        source = replace(source, layout=tag.layout, reason=f"the tag {tag.text} in its name", by_name=True)
        source = replace(source, is_doubtful=tag.is_weak, half_basis="unexamined")
    if not source.layout or source.half_basis == "stated":
        return source
    if tag and tag.layout.kind == source.layout.kind and tag.half is not None:
        return replace(source, layout=replace(source.layout, half=tag.half), half_basis="stated")
    half = looks_squeezed(source.layout, source.aspect) and not source.spherical
    return replace(source, layout=replace(source.layout, half=half))


def _probe_picture(path: Path, file: IO[bytes], head: bytes, given: Layout | None) -> Source:
    if head[4:8] == b"ftyp" and find_break(file):
        raise SSRTError("the picture is cut off")
    file.seek(0)
    if head[4:8] == b"ftyp" and head[8:12] in heic.BRANDS:
        return _probe_heic(path, file.read())
    with opened(file, views=2) as picture:
        name = str(picture.format)
        size = upright_size(picture)
        packet = picture.info.get("xmp")
        end = file.tell()
        if name not in ("JPEG", "TIFF") and getattr(picture, "is_animated", False):
            raise SSRTError("it is an animation, whose frames ssrt cannot keep; convert it to a video first")
    file.seek(0)
    head = jpeg.read_head(file) if name == "JPEG" else file.read(end if name in ("PNG", "WEBP") else 0)
    lossy = name in ("JPEG", "AVIF") or (name == "WEBP" and b"VP8 " in head and b"VP8L" not in head[:4096])
    suffix = path.suffix if path.suffix.lower() in FORMATS else ".jpg" if name == "JPEG" else ".png"
    source = Source(
        path, name, size, lossy, suffix, panorama=read_panorama(packet if isinstance(packet, bytes) else b"")
    )
    if given == MONO:
        return source
    if name == "JPEG" and (found := _two_jpegs(source, file, head)):
        return found
    container = {"JPEG": "jps", "PNG": "pns"}.get(name, "plain")
    if not given and container != "plain" and (stated := (jps if name == "JPEG" else png).read_layout(head)):
        reason = "its JPS segment" if name == "JPEG" else "its sTER chunk"
        return replace(
            source, container=container if stated.packed else "plain", layout=stated, reason=reason
        )
    if container != "plain" and path.suffix.lower() in (".jps", ".pns"):
        record = tail.read_record(file)  # A PNS of ours has no sTER chunk where that would need padding.
        layout = EVERY_LAYOUT.get(str(record and record.facts.get("layout")), CROSS)
        return replace(source, container=container, layout=layout, reason=f"the suffix {path.suffix}")
    return source


def _probe_heic(path: Path, data: bytes) -> Source:
    with heic.opened(data) as images:
        panorama = read_panorama(images[0].info.get("xmp") or b"")
        source = Source(path, "HEIC", images[0].size, lossy=True, suffix=".heic", panorama=panorama)
        if len(images) == 1:
            return source
        suffix = ".jpg" if images[0].mode in ("RGB", "L") else ".png"
    return replace(source, container="spatial", layout=SEPARATE, reason="a HEIF stereo group", suffix=suffix)


def _two_jpegs(source: Source, file: IO[bytes], head: bytes) -> Source | None:
    if cardboard.is_cardboard(jpeg.main_xmp(head)):
        return replace(source, container="cardboard", layout=SEPARATE, reason="a right eye in its XMP")
    if views := leia.read_views(file):
        left_behind = ("its further viewpoints",) * (len(views.offsets) > 2)
        left_behind += ("its depth maps",) * views.has_depth_maps
        source = replace(source, offsets=tuple(views.offsets[:2]), left_behind=left_behind)
        return replace(source, container="leia", layout=SEPARATE, reason="a Leia photo's list of views")
    entries = mpo.read_index(head)
    eyes = [entry for entry in entries if entry.kind == mpo.DISPARITY]
    reason = "an MPO index of Disparity images"
    if len(eyes) > 2:
        reason += f" (the first two of {len(eyes)})"
    if len(eyes) < 2:
        # Pillow and others write stereo pairs with no type, but gain maps and depth maps have none either.
        eyes = [entry for entry in entries if entry.kind in (mpo.PRIMARY, mpo.UNTYPED)]
        if source.path.suffix.lower() != ".mpo" or len(eyes) != 2 or not _could_be_eyes(file, eyes):
            return None
        reason = "two like images in a file named .mpo"
    left, right, *further = mpo.from_the_left(file, eyes)
    source = replace(source, left_behind=("its further viewpoints",) * bool(further))
    return replace(
        source, container="mpo", layout=SEPARATE, reason=reason, offsets=(left.offset, right.offset)
    )


def _could_be_eyes(file: IO[bytes], entries: list[mpo.Entry]) -> bool:
    looks = set()
    for head in (entry.read_head(file) for entry in entries):
        packet = jpeg.main_xmp(head)
        is_auxiliary = xmp.companions(packet) or b"apdi:" in packet or b"hdrgm:" in packet
        if is_auxiliary or jpeg.find(head, jpeg.APP2, _ISO_GAIN_MAP):
            return False
        with opened(io.BytesIO(head)) as picture:
            looks.add((picture.size, picture.mode))
    return len(looks) == 1
