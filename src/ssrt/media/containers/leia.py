"""Leia's photos, as a Lume Pad or a RED Hydrogen One saves them: a JPEG with further views in a trailer.

The file ends with the trailer's length and a mark. The trailer is a count, and then fields of a type, a size
and data. One field is JSON, which places each view and names the field with its picture.
"""

import json
from typing import IO, NamedTuple

from ssrt.errors import Remedy, SSRTError
from ssrt.media.containers.binary import unpack

_MARK = b"\x1e\x1a"
_DESCRIPTION = 7
_OUTER_PICTURE = -1
_MOST_FIELDS = 1000


class Views(NamedTuple):
    offsets: list[int]
    """Where each view's picture starts, from the left."""
    has_depth_maps: bool


def read_views(file: IO[bytes]) -> Views | None:
    """Find the views of a JPEG. Any other file, and a Leia photo of one view, gives None."""
    end = file.seek(0, 2)
    file.seek(max(end - 6, 0))
    length, mark = unpack(">I2s", file.read(6))
    if mark != _MARK or not 10 <= length < end:
        return None
    try:
        file.seek(end - length)
        starts = {_OUTER_PICTURE: 0}
        description = b""
        for _ in range(min(unpack(">I", file.read(4))[0], _MOST_FIELDS)):
            kind, size = unpack(">II", file.read(8))
            starts[kind] = start = file.tell()
            description = file.read(min(size, length)) if kind == _DESCRIPTION else description
            file.seek(start + size)
        views = sorted(json.loads(description)["views"], key=lambda view: float(view["xLocation"]))
        offsets = [starts[view["albedoId"]] for view in views]
    except (ValueError, LookupError, TypeError, RecursionError, OverflowError) as error:
        raise SSRTError("it is a Leia photo whose list of views is damaged", Remedy.MONO) from error
    return Views(offsets, any(view.get("disparityId") for view in views)) if len(offsets) > 1 else None
