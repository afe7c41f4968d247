"""Pairing the frames of two streams by their times, since a camera may drop frames or start late."""

from collections.abc import Iterator
from fractions import Fraction
from typing import NamedTuple

from ssrt.media.source import Source, VideoFacts
from ssrt.media.video.decoding import Moment
from ssrt.notices import warn

SPARE_FRAMES, SPARE_FRACTION, SPARE_SECONDS = 2, 0.05, 1
"""How far one camera may outlast the other: some frames, or a fraction of the clip up to some seconds."""


class Track(NamedTuple):
    """One eye's stream, whose clock is ahead of the first eye's by `lead` seconds."""

    source: Source
    facts: VideoFacts
    moments: Iterator[Moment]
    lead: Fraction

    def seconds(self, moment: Moment) -> Fraction:
        return moment.time * self.facts.time_base - self.lead

    def repeated(self, moment: Moment, other: "Track", at: Moment) -> Moment:
        """Show one of this track's frames at the time of another track's."""
        unit = self.facts.time_base
        duration = max(round(at.duration * other.facts.time_base / unit), 1)
        return moment._replace(time=round((other.seconds(at) + self.lead) / unit), duration=duration)


def clock_lead(first: VideoFacts, second: VideoFacts) -> Fraction:
    """Return how far the second file's clock is ahead. Files whose times overlap share a clock."""
    overlap = second.start < first.start + (first.seconds or 0) and first.start < second.start + (
        second.seconds or 0
    )
    return Fraction(0) if overlap else second.start - first.start


def paired(left: Track, right: Track, damage: list[str]) -> Iterator[list[Moment]]:
    """Yield both eyes for every frame of either, while both run. An eye that lacks one gives its nearest."""
    tracks = (left, right)
    half_frame = 1 / max(left.facts.rate, right.facts.rate) / 2
    coming = [next(track.moments, None) for track in tracks]
    last = list[Moment | None]([None, None])
    count = lacking = 0
    while coming[0] and coming[1]:
        both = [coming[0], coming[1]]
        times = [track.seconds(moment) for track, moment in zip(tracks, both, strict=True)]
        due = [eye for eye in (0, 1) if times[eye] <= min(times) + half_frame]
        if len(due) == 1:
            eye = due[0]
            late = 1 - due[0]
            lacking = lacking + 1
            if before := last[late]:
                is_nearer = times[eye] - tracks[late].seconds(before) <= times[late] - times[eye]
                both[late] = tracks[late].repeated(
                    before if is_nearer else both[late], tracks[eye], both[eye]
                )
        if len(due) == 2 or last[1 - due[0]]:
            yield both
            count += 1
        for eye in due:
            last[eye] = coming[eye]
            coming[eye] = next(tracks[eye].moments, None)
    names = " and ".join(dict.fromkeys(str(track.source.path) for track in tracks))
    if lacking:
        warn("one eye lacks some frames, so the eyes were paired by time", names)
    if coming[0] or coming[1]:
        short, long = tracks if coming[1] else tracks[::-1]
        allowed = max(SPARE_FRAMES, int(min(SPARE_FRACTION * count, SPARE_SECONDS * float(long.facts.rate))))
        words = (
            f"{short.source.path} ends before {long.source.path}"
            if left.source != right.source
            else f"{names}: one eye ends before the other"
        )
        if len([*zip(range(allowed), long.moments, strict=False)]) == allowed:
            damage.append(words)
        else:
            warn(f"{words}, whose last frames are left out")
