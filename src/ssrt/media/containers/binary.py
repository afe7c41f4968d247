"""Reading numbers from bytes that may be cut off."""

import struct
from typing import Any

from ssrt.errors import SSRTError


def unpack(form: str, data: bytes | bytearray, offset: int = 0) -> tuple[Any, ...]:
    """`struct.unpack_from`, with our error."""
    if not 0 <= offset <= len(data) - struct.calcsize(form):
        raise SSRTError("the file is cut off or damaged")
    return struct.unpack_from(form, data, offset)
