"""Looking at a file's pixels: a pair to show or to study, and the layout of a file that states none."""

from contextlib import closing
from dataclasses import replace
from fractions import Fraction

from ssrt.errors import SSRTError
from ssrt.geometry.packing import find_packing, is_squeezed
from ssrt.media.layouts import MONO, Pixels
from ssrt.media.source import Source, Sources
from ssrt.media.stereo import read_stereo
from ssrt.media.video.clip import Clip
from ssrt.media.video.decoding import Span

TYPICAL = 1 / 3
"""Many videos begin in black, so a typical frame lies this far in."""
_LOOKS = (TYPICAL, 0.7, 0.1, 0.5, 0.9)


def pair_at(sources: Sources, share: float = TYPICAL, *, swap: bool = False) -> tuple[Pixels, Pixels]:
    """Decode a photo, or the frame that lies a share of the way into a video."""
    if (facts := sources[0].video) is None:
        stereo = read_stereo(sources, swap=swap)
        return stereo.left, stereo.right
    wanted = Fraction(share * (facts.seconds or 0)).limit_denominator(10**6)
    for start in (wanted, wanted - 2 / facts.rate, wanted - 1, 0):  # The video may end before its sound.
        with closing(Clip(sources, swap, Span(Fraction(max(start, 0)))).frames([])) as frames:
            for frame in frames:
                return frame.left, frame.right
    raise SSRTError(f"{sources[0].path}: no frame can be decoded")


def recognised(source: Source) -> Source:
    """Give a file of unclear layout the one that its pixels show, if they show one."""
    if source.layout:
        return source
    for share in _LOOKS if source.video else _LOOKS[:1]:
        picture = pair_at((replace(source, layout=MONO),), share)[0]
        if layout := find_packing(picture):
            half = not source.spherical and is_squeezed(picture, layout, source.aspect)
            layout, reason = replace(layout, half=half), "its halves match as two views do"
            return replace(source, layout=layout, reason=reason, order_is_known=False, half_is_guessed=True)
    return source
