"""Whether a video file is as long as it says. FFmpeg reads a cut-off one to its end without complaint."""

from pathlib import Path

from ssrt.media.containers.binary import unpack

MATROSKA = b"\x1a\x45\xdf\xa3"


def _element(head: bytes, place: int) -> tuple[int, int | None]:
    """For a Matroska element with a four-byte name: where its content starts, and its size if known."""
    width = 9 - unpack("B", head, place + 4)[0].bit_length()
    everything = (1 << 7 * width) - 1
    size = int.from_bytes(head[place + 4 : place + 4 + width]) & everything
    return place + 4 + width, None if size == everything else size


def is_cut_off(path: Path) -> bool:
    """For an MP4, MOV, Matroska or AVI file that FFmpeg could open."""
    end = path.stat().st_size
    with path.open("rb") as file:
        head = file.read(4096)
        if head.startswith(MATROSKA):
            start, size = _element(head, 0)
            start, size = _element(head, start + (size or 0))
            return start + (size or 0) > end
        if head.startswith(b"RIFF"):
            return unpack("<I", head, 4)[0] + 8 > end
        place = 0
        while place + 16 <= end:
            file.seek(place)
            size, kind, long_size = unpack(">I4sQ", file.read(16))
            if (size := long_size if size == 1 else size) < 8:
                break
            if (place := place + size) > end:
                return kind in (b"mdat", b"moov", b"moof")  # Some cameras append data that is no box.
        return False
