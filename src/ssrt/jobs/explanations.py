"""What a run tells of its choices for one input: how the file was read, the model and the size."""

from collections.abc import Iterator

from ssrt.jobs.job import Job
from ssrt.media.source import NAMED_RIGHT_FIRST, Sources

_SQUEEZE_BASES = {"pixels": "its pixels", "convention": "its shape"}


def reading_of(files: Sources) -> Iterator[str]:
    """Say whatever about the layout and the eyes no header states."""
    first = files[0]
    if first.is_trimmed:
        yield "the two views differ a little in size, so both are cut to {}x{}".format(*first.size)
    if first.card:
        crossed = ", which are mounted the wrong way round" * first.is_right_view
        yield f"read as a stereo card, and cut to its two prints{crossed}"
    elif first.reason == NAMED_RIGHT_FIRST:
        yield first.reason
    elif len(files) == 2 and first.order_basis == "pixels" and first.is_right_view:
        yield f"its pixels show that it is the right view, and {files[1].path.name} the left"
    elif len(files) == 2 and first.order_basis in ("pixels", "convention"):
        why = "as its pixels show" if first.order_basis == "pixels" else "since it was given first"
        yield f"taken as the left view, {why}"
    elif len(files) == 1:
        parts = [f"by {first.reason}"] if first.by_name else []
        if first.order_basis != "stated":
            found = first.order_basis == "pixels"
            parts.append("its pixels show the eye order" if found else "its eyes stay in their order")
        if basis := _SQUEEZE_BASES.get(first.half_basis):
            side = "width" if first.require_layout().kind == "sbs" else "height"
            parts.append(
                f"{'half' if first.require_layout().half else 'full'} {side} is guessed from {basis}"
            )
        if parts:
            yield f"read as {first.layout}: {'; '.join(parts)} (--layout overrules that)"


def may_be_cropped(job: Job) -> bool:
    """Tell whether a result may be smaller than its sizing says, by as much as aligning cuts away."""
    options, sizing = job.processing.alignment, job.processing.sizing
    is_shifted = options.moves and (not options.converges_by_tag or bool(job.input.first.video))
    return (options.align or is_shifted) and not (sizing.fills_box and sizing.box)


def size_of_result(job: Job) -> str:
    """State the size of one view of the result."""
    width, height = job.processing.sizing.stored_size(job.input.first.view_size)
    return f"{'up to ' * may_be_cropped(job)}{width}x{height}"


def explain(job: Job) -> Iterator[str]:
    """Yield the lines for one job."""
    files = job.input.files
    yield from reading_of(files)
    if job.clip.step > 1:
        yield f"televisions show 60 frames a second at most, so one frame in {job.clip.step} is kept"
    why = ""
    if not (job.request.model or job.request.denoise):
        is_degraded = any(file.lossy or file.shows_degradation for file in files)
        why = f", for a picture {'with' if is_degraded else 'without'} noise or compression"
    width, height = files[0].view_size
    yield f"{width}x{height} to {size_of_result(job)} a view, by the {job.model} model{why}"
