"""One steady clock for a broadcast or camcorder stream whose own clock restarts or jumps."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise
from typing import Any

from ssrt.extras import need
from ssrt.media.source import ClockJump
from ssrt.media.video.opening import fraction

UNSTEADY_FORMATS = ("mpegts", "mpeg")
"""The formats that `cat` can join. None has an index of key frames, and their clocks start anywhere."""
LONGEST_PAUSE = 2
"""A longer silence of every stream, in seconds, is a jump of the clock."""
LONGEST_STEP_BACK = 0.1
"""Smaller steps back are rounding, or the seam of a single recording that was split."""


@dataclass
class _Run:
    """Consecutive packets of one stream on one clock. Times are in seconds, and positions in bytes."""

    first_position: int
    start: Fraction
    end: Fraction
    last_position: int = 0
    previous_position: int = 0


def _located(packets: Iterable[Any]) -> Iterator[tuple[Any, int]]:
    """Give each packet a position in the file. Frames that share one transport packet have none."""
    positions = defaultdict[int, int](int)
    for packet in packets:
        positions[packet.stream.index] = packet.pos or positions[packet.stream.index]
        yield packet, positions[packet.stream.index]


def _runs(container: Any) -> dict[int, list[_Run]]:
    runs = defaultdict[int, list[_Run]](list)
    last_times: dict[int, Fraction] = {}
    streams = [*container.streams.video, *container.streams.audio]
    with suppress(need("av", "video").FFmpegError):  # Damage is reported when the frames are read.
        for packet, position in _located(container.demux(*streams)):
            if packet.dts is None or packet.pts is None:
                continue
            index, unit = packet.stream.index, fraction(packet.time_base)
            time, start = packet.dts * unit, packet.pts * unit
            if not (runs[index] and -LONGEST_STEP_BACK < time - last_times[index] < LONGEST_PAUSE):
                runs[index].append(_Run(position, start, start))
            run = runs[index][-1]
            run.start = min(run.start, start)
            run.end = max(run.end, start + (packet.duration or 0) * unit)
            run.previous_position, run.last_position = run.last_position or position, position
            last_times[index] = time
    return runs


def find_jumps(container: Any, video: int) -> tuple[tuple[ClockJump, ...], Fraction]:
    """Read a whole file. Return its jumps, and the time at which its video ends on the steady clock."""
    runs = _runs(container)
    others = {index: own for index, own in runs.items() if index != video}
    jumps = []
    offset = Fraction(0)
    for number, (before, after) in enumerate(pairwise(runs[video]), start=1):
        if any(_plays_through(run, before, after) for own in others.values() for run in own):
            continue
        offset += before.end - after.start
        seams = tuple(
            (index, own[number].first_position if len(own) == len(runs[video]) else _seam(own, before, after))
            for index, own in others.items()
        )
        jumps.append(ClockJump(before.previous_position, after.first_position, offset, seams))
    return tuple(jumps), runs[video][-1].end + offset if runs[video] else Fraction(0)


def _seam(sound: list[_Run], before: _Run, after: _Run) -> int:
    """Find the video's jump in sound that also has gaps. Sound is muxed before or after its picture."""
    starts = (
        run.first_position
        for run in sound[1:]
        if before.first_position < run.first_position and abs(run.start - after.start) < LONGEST_PAUSE
    )
    after_picture = after.first_position
    return min(starts, key=lambda start: abs(start - after_picture), default=after_picture)


def _plays_through(sound: _Run, before: _Run, after: _Run) -> bool:
    """Tell whether a gap in the video is a pause, through which the sound goes on."""
    spans_it = sound.first_position < before.last_position and after.first_position < sound.last_position
    return spans_it and sound.start < before.end < after.start < sound.end


def on_steady_clock(packets: Iterable[Any], jumps: Sequence[ClockJump]) -> Iterator[Any]:
    """Move each packet by the offset of the last jump before it."""
    for packet, position in _located(packets):
        index = packet.stream.index
        if count := bisect_right(jumps, position, key=lambda jump: dict(jump.seams).get(index, jump.after)):
            shift = round(jumps[count - 1].offset / fraction(packet.stream.time_base))
            packet.pts, packet.dts = (
                each if each is None else each + shift for each in (packet.pts, packet.dts)
            )
        yield packet
