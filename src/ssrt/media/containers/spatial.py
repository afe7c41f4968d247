"""What makes two HEIF images a spatial photo: a `ster` group, and properties such as camera matrices.

The intrinsic matrix is stored in units of the image's width, and the disparity adjustment likewise. So the
same bytes are right for an enlarged image.
"""

import math
import struct
from typing import NamedTuple

from ssrt.media.containers.binary import unpack
from ssrt.media.containers.boxes import Box, boxes, child, with_child
from ssrt.media.rig import Rig, adjustment_units

_CAMERA_PROPERTIES = (b"uuid", b"cmin", b"cmex", b"dadj")

_POSITION = bytes.fromhex("4363e9145b7d4aab97aebea69803b434")
_LENS = bytes.fromhex("22cc04c7d6d94e079d904eb6ecbaf3a3")
_ADJUSTMENT = bytes.fromhex("de22508536cb436587432f8705e7c78a")
"""Apple's cameras write `cmex`, `cmin` and `dadj` as `uuid` boxes with these names."""

Properties = tuple[Box, ...]


class Cameras(NamedTuple):
    """The properties of each image, and those of their group."""

    left: Properties = ()
    right: Properties = ()
    group: Properties = ()


def describe_cameras(rig: Rig) -> Cameras:
    """Describe two level, parallel cameras that look through the middles of their pictures."""
    baseline_mm, fov_degrees, adjustment = rig
    assert baseline_mm and fov_degrees  # noqa: PT018
    window = struct.pack(">i", adjustment_units(adjustment))
    focal_length = 0.5 / math.tan(math.radians(fov_degrees) / 2)
    bits = min(30, 30 - math.floor(math.log2(focal_length)))
    lens = struct.pack(">4i", bits << 8, int(focal_length * 2**bits), 1 << bits - 1, 1 << bits - 1)
    places = bytes(4), struct.pack(">2i", 1, round(1000 * baseline_mm))
    left, right = (
        tuple(Box(b"uuid", each) for each in (_POSITION + place, _LENS + lens, _ADJUSTMENT + window))
        for place in places
    )
    return Cameras(left, right)


def measure_cameras(cameras: Cameras) -> Rig:
    """Return the values that are stated."""

    def values(properties: Properties, kind: bytes, name: bytes) -> tuple[int, ...]:
        named = (
            box.content.removeprefix(name)
            for box in properties
            if box.kind == kind or box.content[:16] == name
        )
        return struct.unpack(">2i", next(named, b"")[:8].ljust(8, b"\0"))

    left, right = (x * (flags & 1) for flags, x in (values(each, b"cmex", _POSITION) for each in cameras[:2]))
    flags, focal_length = values(cameras.left, b"cmin", _LENS)
    fov = 2 * math.degrees(math.atan(2 ** (flags >> 8 & 31) / 2 / focal_length)) if focal_length > 0 else None
    windows = [
        box.content[-4:]
        for box in (*cameras.group, *cameras.left)
        if box.kind == b"dadj" or box.content[:16] == _ADJUSTMENT
    ]
    adjustment = int.from_bytes(windows[0], signed=True) / 10_000 if windows else None
    return Rig(abs(right - left) / 1000 or None, fov, adjustment)


def _read_links(table: bytes) -> dict[int, list[tuple[bool, int]]]:
    """Read an `ipma` box: whether each of each item's properties is essential, and its number from 1."""
    version, flags, count = unpack(">BxxBI", table)
    item_form = ">IB" if version else ">HB"
    link_form = "H" if flags & 1 else "B"
    flag = 0x8000 if flags & 1 else 0x80
    links = {}
    place = 8
    for _ in range(count):
        item, listed = unpack(item_form, table, place)
        place += struct.calcsize(item_form)
        links[item] = [(link >= flag, link % flag) for link in unpack(f">{listed}{link_form}", table, place)]
        place += listed * struct.calcsize(link_form)
    return links


def _write_links(links: dict[int, list[tuple[bool, int]]]) -> bytes:
    wide = any(number > 0x7F for listed in links.values() for _, number in listed)
    form, flag = ("H", 0x8000) if wide else ("B", 0x80)
    return struct.pack(">II", wide, len(links)) + b"".join(
        struct.pack(f">HB{len(listed)}{form}", item, len(listed), *(n + flag * must for must, n in listed))
        for item, listed in sorted(links.items())
    )


def read_cameras(data: bytes) -> Cameras:
    """Read the cameras of a file that has a `ster` group."""
    meta = child(data, b"meta")[4:]
    group, _, left, right = unpack(">4xIIII", child(meta, b"grpl", b"ster"))
    known = dict(enumerate(boxes(child(meta, b"iprp", b"ipco")), start=1))
    links = _read_links(child(meta, b"iprp", b"ipma"))
    linked = ([known[n] for _, n in links.get(item, []) if n in known] for item in (left, right, group))
    return Cameras(*(tuple(box for box in each if box.kind in _CAMERA_PROPERTIES) for each in linked))


def _shown_items(meta: bytes) -> tuple[list[int], int]:
    """Return the images that are not tiles or alpha of others, and the highest number of any item."""
    table = child(meta, b"iinf")
    entries = [unpack(">3xBH2x4s", box.content) for box in boxes(table[8 if table[0] else 6 :])]
    parts = set[int]()
    for box in (each for iref in boxes(meta) if iref.kind == b"iref" for each in boxes(iref.content[4:])):
        source, count = unpack(">HH", box.content)
        parts.update(unpack(f">{count}H", box.content, 4) if box.kind == b"dimg" else [source])
    shown = [item for _, item, kind in entries if kind in (b"hvc1", b"grid") and item not in parts]
    return shown, max(item for _, item, _ in entries)


def _move_locations(table: bytes, distance: int) -> bytes:
    """Return an `iloc` box for data that now lies further on in the file."""
    result = bytearray(table)
    version = table[0]
    offset_size = table[4] >> 4
    length_size = table[4] & 15
    base_size = table[5] >> 4
    index_size = table[5] & 15 if version else 0
    number_size = 4 if version == 2 else 2
    place = 6

    def take(size: int, add: int = 0) -> int:
        nonlocal place
        value = int.from_bytes(table[place : place + size]) + add
        result[place : place + size] = value.to_bytes(size)
        place += size
        return value

    for _ in range(take(number_size)):
        take(number_size)
        in_file = take(2 if version else 0) & 15 == 0
        take(2)
        take(base_size, distance if in_file and base_size else 0)
        for _ in range(take(2)):
            take(index_size)
            take(offset_size, distance if in_file and not base_size else 0)
            take(length_size)
    return bytes(result)


def make_spatial(data: bytes, cameras: Cameras) -> bytes:
    """Return a file of two images as libheif writes it, left first, with their group and their properties."""
    header = child(data, b"meta")[:4]
    meta = child(data, b"meta")[4:]
    (left, right), last = _shown_items(meta)
    properties = list(boxes(child(meta, b"iprp", b"ipco")))
    links = _read_links(child(meta, b"iprp", b"ipma"))
    for item, added in zip((left, right, last + 1), cameras, strict=True):
        for box in added:
            properties.append(box)
            links.setdefault(item, []).append((False, len(properties)))
    changed = with_child(meta, b"".join(map(bytes, properties)), b"iprp", b"ipco")
    changed = with_child(changed, _write_links(links), b"iprp", b"ipma")
    changed += bytes(Box(b"grpl", bytes(Box(b"ster", struct.pack(">4xIIII", last + 1, 2, left, right)))))
    changed = with_child(changed, _move_locations(child(meta, b"iloc"), len(changed) - len(meta)), b"iloc")
    return with_child(data, header + changed, b"meta")
