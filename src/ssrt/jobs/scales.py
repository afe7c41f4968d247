"""The default scale: the largest that gives a result which screens, players and ssrt itself can open."""

from dataclasses import replace

from ssrt.jobs.inference import infer
from ssrt.jobs.job import PlanEntry, choose_format, choose_sizing, resolve_output
from ssrt.media.layouts import OVER_UNDER, SBS
from ssrt.media.source import Sources

LONGEST_DEFAULT_VIEW = 8192


def with_default_scale(entry: PlanEntry) -> PlanEntry:
    """Choose the scale. The input is decoded only if the layouts that it may have would differ in that."""
    first, *others = files = entry.input.files
    layouts = (
        [first.require_layout()] if first.layout and (others or not first.is_doubtful) else [SBS, OVER_UNDER]
    )
    if first.layout is None or first.half_basis == "unexamined":
        layouts = [replace(layout, half=half) for layout in layouts for half in (False, True)]
    possible = [(replace(first, layout=layout), *others) for layout in layouts]
    scales = {_largest_scale(entry, each) for each in possible} if min(first.size) > 1 else set()
    may_be_card = first.layout is None or first.container == "card"
    if scales == {4} or (len(scales) == 1 and not may_be_card):
        return replace(entry, scale=scales.pop())
    files = infer(files)
    files[0].require_layout()
    return replace(entry, scale=_largest_scale(entry, files), input=replace(entry.input, files=files))


def _largest_scale(entry: PlanEntry, files: Sources) -> int:
    output_format = choose_format(files, entry.request, entry.suffix)
    clip = entry.clip._replace(sources=files) if files[0].video else None
    output = resolve_output(output_format, entry.paths, entry.request, clip, files[0].view_size)
    for scale in (4, 3, 2):
        view = choose_sizing(files, entry.request, scale, output_format).stored_size(files[0].view_size)
        is_playable = all(video.encoding.fits_a_level(video.frame_size(view)) for video in output.videos)
        if max(view) <= LONGEST_DEFAULT_VIEW and is_playable and not output.why_too_large(view):
            return scale
    return 1
