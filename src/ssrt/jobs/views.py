"""One pair to look at, from a photo or a video."""

from fractions import Fraction

from ssrt.errors import SSRTError
from ssrt.media.layouts import Pixels
from ssrt.media.source import Sources
from ssrt.media.stereo import read_stereo
from ssrt.media.video.clip import Video
from ssrt.media.video.decoding import Span


def typical_pair(sources: Sources, *, swap: bool = False) -> tuple[Pixels, Pixels]:
    """Of a video, a frame a third of the way in, since many begin in black."""
    if (facts := sources[0].video) is None:
        stereo = read_stereo(sources, swap=swap)
        return stereo.left, stereo.right
    for start in (Fraction(facts.seconds or 0) / 3, Fraction(0)):
        try:
            return next(iter(Video(sources, swap, Span(start))))
        except (StopIteration, SSRTError):
            continue
    raise SSRTError(f"{sources[0].path}: no frame can be decoded")
