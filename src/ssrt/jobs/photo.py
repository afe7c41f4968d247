"""Upscaling a photo."""

import logging
from collections.abc import Iterable

from ssrt.errors import naming
from ssrt.geometry.shots import Study, study_frames
from ssrt.jobs.tasks import Task
from ssrt.media.layouts import Pixels
from ssrt.media.stereo import Stereo, along_rows, cropped, origin_of
from ssrt.progress import Progress
from ssrt.upscaler.enlarger import Enlarger, Treatment, searching
from ssrt.upscaler.views import take_apart

log = logging.getLogger(__name__)


def study(task: Task, frames: Iterable[tuple[Pixels, Pixels]], shown_aspect: float) -> Study:
    """Work out the task's corrections, and warn of those that cannot be made."""
    found, path = study_frames(frames, task.wishes, shown_aspect), task.sources[0].path
    if found.unmatched:
        where = f" in {found.unmatched} of its {len(found.shots)} shots" if len(found.shots) > 1 else ""
        log.warning(
            "%s: the views have too few matching points%s, and are not aligned or matched", path, where
        )
    if task.sources[0].spherical and (task.request.align or task.request.converge is not None):
        log.warning("%s: it covers 180 or 360 degrees, so it is not aligned as a flat picture would be", path)
    return found


def upscale_photo(task: Task, photo: Stereo, enlarger: Enlarger, progress: Progress) -> tuple[Stereo, Study]:
    """Return the photo as the task wants it, and how it was corrected."""
    is_sideways = origin_of(photo).is_sideways
    framing = task.framing.transposed() if is_sideways else task.framing
    found = study(task, [along_rows(photo)], framing.shown_aspect)
    treatment, search = (
        Treatment(framing, found.shots[0], task.request.denoise),
        searching(task.request.search),
    )
    with naming(task.sources[0].path):
        result = photo.map(
            lambda left, right: enlarger.enlarge(
                take_apart(left), take_apart(right), treatment, search, progress
            )
        )
    return cropped(result, found.kept[is_sideways]), found
