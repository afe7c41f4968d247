"""A stereo video, which is decoded only as it is used."""

from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from itertools import islice, zip_longest
from typing import NamedTuple

import numpy as np

from ssrt.errors import SSRTError
from ssrt.media.layouts import MONO, Pixels
from ssrt.media.source import Source, Sources
from ssrt.media.stereo import Change
from ssrt.media.video.decoding import Moment, Span, moments, to_pixels

Times = list[tuple[int, int]]
"""A frame's time and duration in each of its files."""


class Frame(NamedTuple):
    """Both views at one moment."""

    times: Times
    left: Pixels
    right: Pixels


def quarter_turns(source: Source) -> int:
    """By which a file's frames are turned upright. Packed ones are not: layouts are of stored frames."""
    assert source.video is not None
    return 0 if source.layout and source.layout.packed else source.video.rotation // 90


@dataclass(frozen=True)
class Video:
    """Iterating gives `left, right` for each frame, as (height, width, 3) of uint16."""

    _sources: Sources
    _swap: bool = False
    _span: Span = Span()  # noqa: RUF009
    _changes: tuple[Change, ...] = ()

    def __iter__(self) -> Iterator[tuple[Pixels, Pixels]]:
        damage: list[str] = []
        yield from (changed(self, frame)[1:] for frame in decoded(self, damage))
        if damage:
            raise SSRTError("; ".join(damage))

    def map(self, change: Change) -> "Video":
        """The video in which each frame is `change(left, right)`. That is called as frames are needed."""
        return replace(self, _changes=(*self._changes, change))


def decoded(video: Video, damage: list[str], skip: int = 0) -> Iterator[Frame]:
    """The frames as they are in the files, after the first `skip`. Faults are added to `damage`."""
    sources = video._sources
    with closing(moments(sources[0], video._span, damage)) as first:
        others = [moments(source, video._span, damage) for source in sources[1:]]
        for together in islice(zip_longest(first, *others), skip, None):
            if None in together:
                short, long = sources if together[0] is None else sources[::-1]
                damage.append(f"{short.path} ends before {long.path}")
                return
            views = [
                view
                for source, moment in zip(sources, together, strict=True)
                for view in _views(source, moment)
            ]
            left, right = (views[-1], views[0]) if video._swap else (views[0], views[-1])
            yield Frame([moment[:2] for moment in together], left, right)


def _views(source: Source, moment: Moment) -> list[Pixels]:
    layout = source.layout or MONO
    pictures = [np.rot90(to_pixels(frame, source.size), quarter_turns(source)) for frame in moment.frames]
    return [*layout.split(pictures[0])] if layout.packed else pictures


def changed(video: Video, frame: Frame) -> Frame:
    """A decoded frame after the video's changes."""
    for change in video._changes:
        frame = Frame(frame.times, *change(frame.left, frame.right))
    return frame
