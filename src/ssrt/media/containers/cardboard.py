"""Cardboard and VR180 photos: a JPEG of the left eye, with the right eye inside its extended XMP."""

import base64
import binascii
import hashlib
import struct
from functools import partial

from ssrt.errors import Remedy, SSRTError
from ssrt.media.containers import jpeg, xmp
from ssrt.media.containers.binary import unpack

_PREFIX = b"http://ns.adobe.com/xmp/extension/\0"
_IDENTITY = "xmpNote:HasExtendedXMP"
_EYE = "GImage:Data"
_PIECE = 65_000


def is_cardboard(main: bytes) -> bool:
    """Recognise a Cardboard photo by its main XMP.

    Lens-blur photos also hold a second picture, but no panorama.
    """
    return b"GImage:" in main and b"GPano:" in main and b"GFocus:" not in main


def _with(packet: bytes, name: str, value: str) -> bytes:
    return xmp.edited(packet, partial(xmp.put, name=name, value=value))


def read_right_eye(data: bytes, main: bytes) -> tuple[bytes, bytes]:
    """Return the right eye's file, and the rest of the extended XMP, which may hold sound."""
    identity = xmp.get(main, _IDENTITY).strip().upper().encode()
    pieces = {}
    for segment in jpeg.find(data, jpeg.APP1, _PREFIX):
        own_identity, _, offset = unpack(">32sII", segment.content)
        if own_identity.upper() == identity:
            pieces[offset] = segment.content[40:]
    extended = b"".join(piece for _, piece in sorted(pieces.items()))
    if not (encoded := xmp.get(extended, _EYE)):
        raise SSRTError("a Cardboard photo whose right eye is missing", Remedy.MONO)
    try:
        eye = base64.b64decode(encoded + "==")  # Cameras leave the padding out.
    except (binascii.Error, ValueError) as error:
        raise SSRTError("the right eye of this Cardboard photo is damaged") from error
    return eye, _with(extended, _EYE, "")


def embed_right_eye(main: bytes, extended: bytes, right: bytes) -> tuple[bytes, bytes]:
    """Return the main XMP and the other segments of the left eye's JPEG, from what `read_right_eye` left."""
    extended = _with(extended, _EYE, base64.b64encode(right).decode())
    identity = hashlib.md5(extended, usedforsecurity=False).hexdigest().upper()
    segments = (
        _PREFIX
        + identity.encode()
        + struct.pack(">II", len(extended), offset)
        + extended[offset : offset + _PIECE]
        for offset in range(0, len(extended), _PIECE)
    )
    main = _with(_with(main, _IDENTITY, identity), "GImage:Mime", "image/jpeg")
    return main, b"".join(jpeg.segment(jpeg.APP1, each) for each in segments)
