"""Asking a file's pixels what its headers and its name leave open: layout, squeeze, eye order and noise."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import replace
from fractions import Fraction
from functools import cache

from ssrt.cues.cards import find_card, recognise_card
from ssrt.cues.degradation import measure_degradation
from ssrt.cues.eye_order import OrderCues, decide_order, measure_order
from ssrt.cues.packing import Halves, are_unrelated, compare_halves, find_packing, has_blank_gap
from ssrt.cues.squeeze import decide_squeeze, measure_squeeze, shape_settles
from ssrt.errors import Remedy, SSRTError
from ssrt.media.forms import input_layout
from ssrt.media.layouts import FRAME_PACKING_GAPS, MONO, SEPARATE, Layout, Pixels
from ssrt.media.source import Source, Sources
from ssrt.media.stereo import along_rows, read_stereo
from ssrt.media.video.clip import Clip
from ssrt.media.video.decoding import Span

TYPICAL = 1 / 3
"""How far into a video a typical frame lies. Many videos begin in black."""
PROBED_FRAMES = (TYPICAL, 0.7, 0.1, 0.5, 0.9)

Views = tuple[Pixels, Pixels]


def decode_frame(sources: Sources, fraction: float = TYPICAL, *, swap: bool = False) -> Views:
    """Decode a photo, or the frame that lies a fraction of the way into a video."""
    if (facts := sources[0].video) is None:
        stereo = read_stereo(sources, swap=swap)
        return stereo.left, stereo.right
    wanted = Fraction(fraction * (facts.seconds or 0)).limit_denominator(10**6)
    for start in (wanted, wanted - 2 / facts.rate, wanted - 1, 0):  # The video may end before its sound.
        with closing(Clip(sources, swap, Span(Fraction(max(start, 0)))).frames([])) as frames:
            for frame in frames:
                return frame.left, frame.right
    raise SSRTError("no frame can be decoded", path=sources[0].path)


class _Samples:
    """A photo, or a few frames of a video. Each is decoded when it is first needed, and only once."""

    def __init__(self, files: Sources) -> None:
        first = files[0]
        is_one_picture = len(files) == 1 and (
            first.layout is None or first.layout.packed or first.container == "card"
        )
        whole = (replace(first, layout=MONO, card=None),) if is_one_picture else files
        self._decode = cache(lambda fraction: decode_frame(whole, fraction))
        self._fractions = PROBED_FRAMES if first.video else PROBED_FRAMES[:1]

    def pictures(self) -> Iterator[Pixels]:
        return (self._decode(fraction)[0] for fraction in self._fractions)

    def views(self, first: Source) -> Iterator[Views]:
        """Yield both views, as the first file is now known to hold them."""
        if first.card:
            return (first.card.cut(picture) for picture in self.pictures())
        layout = first.require_layout()
        return map(layout.split, self.pictures()) if layout.packed else map(self._decode, self._fractions)


def needs_pixels(files: Sources, *, order: bool, degradation: bool) -> bool:
    """Tell whether `infer` would decode anything."""
    first = files[0]
    return (
        _layout_is_open(first)
        or (first.half_basis == "unexamined" and not _is_plainly_full(first))
        or (order and first.order_basis == "unexamined")
        or (degradation and first.shows_degradation is None)
    )


def infer(files: Sources, *, order: bool = False, degradation: bool = False) -> Sources:
    """Find the layout and the squeeze where they are not stated, and the order and the noise if asked."""
    samples = _Samples(files)
    first = files[0]
    if len(files) == 2 and first.is_doubtful:
        if all(are_unrelated(*views) for views in samples.views(first)):
            raise SSRTError(
                f"it does not show the same scene as {files[1].path}", Remedy.NAME_THE_EYES, first.path
            )
        first = replace(first, is_doubtful=False)
    elif _layout_is_open(first):
        first = _with_layout(first, samples)
        if first.card and not order:
            first = replace(first, order_basis="convention")
    if first.layout is None:
        return (first,)
    if first.half_basis == "unexamined":
        first = _with_squeeze(first, first.layout, samples)
    files = (first, *files[1:])
    if degradation and first.shows_degradation is None:
        logits = (measure_degradation(view) for views in samples.views(first) for view in views)
        files = (replace(first, shows_degradation=sum(logits) > 0), *files[1:])
    return _with_order(files, samples) if order and first.order_basis == "unexamined" else files


def _layout_is_open(source: Source) -> bool:
    layout = source.layout
    return (
        layout is None
        or source.is_doubtful
        or (source.container == "card" and not source.card)
        or (layout.kind == "over-under" and source.size in FRAME_PACKING_GAPS and not layout.gap)
    )


def _with_layout(source: Source, samples: _Samples) -> Source:
    if source.container == "card":
        if card := find_card(next(samples.pictures())):
            return replace(source, card=card)
        raise SSRTError("no two prints were found on it, so nothing is cut", Remedy.LAYOUT, source.path)
    source = _with_gap(source, samples)
    if source.layout and source.is_doubtful:
        found = set[Halves]()
        for picture in samples.pictures():
            found.add(compare_halves(picture, source.layout))
            if Halves.VIEWS in found:
                break
        source = replace(source, is_doubtful=False)
        if Halves.VIEWS not in found and found != {Halves.UNSURE}:
            reason = f"its halves are not two views, despite {source.reason}"
            source = replace(source, layout=None, reason=reason, by_name=False, half_basis="stated")
    if source.layout is None and not source.video and (card := recognise_card(next(samples.pictures()))):
        source = replace(source, container="card", layout=SEPARATE, reason="two prints on a mount")
        return replace(source, card=card, order_basis="unexamined")
    if source.layout is None and (layout := next(filter(None, map(find_packing, samples.pictures())), None)):
        source = replace(source, layout=layout, reason="its halves match as two views do")
        return _with_gap(replace(source, half_basis="unexamined", order_basis="unexamined"), samples)
    return source


def _with_gap(source: Source, samples: _Samples) -> Source:
    """Recognise HDMI's frame packing in an over-under picture."""
    layout = source.layout
    gap = FRAME_PACKING_GAPS.get(source.size)
    if layout and layout.kind == "over-under" and gap and has_blank_gap(next(samples.pictures()), gap):
        layout = replace(layout, gap=gap, half=False)
        return replace(source, layout=layout, half_basis="stated", is_doubtful=False)
    return source


def _is_plainly_full(source: Source) -> bool:
    return source.spherical or shape_settles(source.require_layout(), source.aspect)


def _with_squeeze(source: Source, layout: Layout, samples: _Samples) -> Source:
    if _is_plainly_full(source):
        return replace(source, layout=replace(layout, half=False), half_basis="stated")
    cues = [measure_squeeze(views, layout, float(source.pixel_aspect)) for views in samples.views(source)]
    half, basis = decide_squeeze(cues, layout, source.aspect, is_video=bool(source.video))
    return replace(source, layout=replace(layout, half=half), half_basis=basis)


def order_cues(files: Sources) -> list[OrderCues]:
    """Measure the signs that the files, as they are read, have the left view first."""
    if files[0].video:
        return _measure_order(files, _Samples(files).views(files[0]))
    return _measure_order(files, iter([along_rows(read_stereo(files))]))


def _measure_order(files: Sources, frames: Iterator[Views]) -> list[OrderCues]:
    across, down = input_layout(files).stretch
    return [measure_order(*views, float(files[0].pixel_aspect) * across / down) for views in frames]


def _with_order(files: Sources, samples: _Samples) -> Sources:
    first = files[0]
    layout = input_layout(files)
    verdict = decide_order(_measure_order(files, samples.views(first)))
    if first.card:  # Cards are mounted left view first, but for a few mistakes.
        return (
            replace(
                first, is_right_view=all(verdict), order_basis="pixels" if verdict.is_sure else "convention"
            ),
        )
    if len(files) == 2:
        # Users are told to give the left view first, so that holds unless the pixels lean the other way.
        first = replace(first, is_right_view=verdict.is_sure and verdict.is_reversed)
        first = replace(first, order_basis="unknown" if verdict.is_reversed else "convention")
        first = replace(first, order_basis="pixels") if verdict.is_sure else first
        return first, replace(files[1], order_basis=first.order_basis)
    if not verdict.is_sure:
        return (replace(first, order_basis="unknown"),)
    layout = replace(layout, right_first=layout.right_first != verdict.is_reversed)
    return (replace(first, layout=layout, order_basis="pixels"),)
