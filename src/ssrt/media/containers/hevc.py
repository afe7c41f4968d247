"""The bits of an HEVC stream: NAL units, their Exp-Golomb fields, and the `hvcC` box (ITU-T H.265)."""

import re
import struct
from collections.abc import Iterator, Sequence

from ssrt.errors import SSRTError
from ssrt.media.containers.binary import unpack

VPS, SPS, PPS, PREFIX_SEI = 32, 33, 34, 39
IDR_TYPES = (19, 20)
CONFIGURATION_HEAD = 22
"""The bytes of an `hvcC` box before its arrays of NAL units."""


def unit_type(unit: bytes) -> int:
    return unit[0] >> 1


def is_slice(unit: bytes) -> bool:
    return unit_type(unit) < VPS


class BitReader:
    """Reads the fields of one NAL unit. Bits are kept as a text of 0 and 1, which is easy to splice."""

    _LONGEST_HEADER = 4096

    def __init__(self, unit: bytes) -> None:
        self.payload = unit[2:].replace(b"\0\0\3", b"\0\0")
        self.bits = "".join(f"{byte:08b}" for byte in self.payload[: self._LONGEST_HEADER])
        self.position = 0

    def take(self, count: int) -> str:
        self.position += count
        return self.bits[self.position - count : self.position]

    def flag(self) -> bool:
        return self.take(1) == "1"

    def golomb(self) -> int:
        """Read `ue(v)`. A signed `se(v)` has the same length."""
        zeros = self.bits.index("1", self.position) - self.position
        return int(self.take(2 * zeros + 1), 2) - 1

    def expect(self, **fields: str) -> None:
        """Pass over fields that must have these bits, as they do with the settings that we give x265."""
        for name, bits in fields.items():
            if self.take(len(bits)) != bits:
                raise SSRTError(f"this x265 sets {name} in a way that ssrt cannot make spatial video of")


def fixed(value: int, count: int) -> str:
    """Write `u(n)`."""
    return f"{value:0{count}b}"


def golomb(value: int) -> str:
    """Write `ue(v)`."""
    return fixed(value + 1, 2 * (value + 1).bit_length() - 1)


def fields(**bits: str) -> str:
    """Join fields. Their names are the standard's, and serve the reader alone."""
    return "".join(bits.values())


def make_unit(kind: int, layer: int, bits: str, data: bytes = b"") -> bytes:
    """Make a NAL unit of some bits, the stop bit and its padding, and then any slice data."""
    bits += "1" + "0" * (-(len(bits) + 1) % 8)
    payload = int(bits, 2).to_bytes(len(bits) // 8) + data
    return bytes([kind << 1, layer << 3 | 1]) + re.sub(rb"\0\0(?=[\0-\3])", b"\0\0\3", payload)


def make_sei(payload_type: int, payload: str) -> bytes:
    """Make a NAL unit of one short SEI message."""
    if len(payload) % 8:
        payload += "1" + "0" * (-(len(payload) + 1) % 8)
    return make_unit(PREFIX_SEI, 0, fixed(payload_type, 8) + fixed(len(payload) // 8, 8) + payload)


def split_sample(sample: bytes) -> Iterator[bytes]:
    """Yield the NAL units of an MP4 sample, each of which follows its length."""
    place = 0
    while place < len(sample):
        (length,) = unpack(">I", sample, place)
        yield sample[place + 4 : (place := place + 4 + length)]


def join_sample(units: Sequence[bytes]) -> bytes:
    return b"".join(len(unit).to_bytes(4) + unit for unit in units)


def read_arrays(arrays: bytes) -> Iterator[bytes]:
    """Yield the NAL units that an `hvcC` or `lhvC` box lists after its head."""
    place = 1
    for _ in range(arrays[0]):
        (count,) = unpack(">xH", arrays, place)
        place += 3
        for _ in range(count):
            (length,) = unpack(">H", arrays, place)
            yield arrays[place + 2 : (place := place + 2 + length)]


def write_arrays(units: Sequence[bytes]) -> bytes:
    """Undo `read_arrays`. Each array is marked complete, so no sample may hold a parameter set."""
    kinds = sorted(set(map(unit_type, units)))
    arrays = bytes([len(kinds)])
    for kind in kinds:
        listed = [len(unit).to_bytes(2) + unit for unit in units if unit_type(unit) == kind]
        arrays += struct.pack(">BH", 0x80 | kind, len(listed)) + b"".join(listed)
    return arrays
