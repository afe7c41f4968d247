"""Writing a video piece by piece, decoding and encoding while the next frame is changed."""

import os
from collections.abc import Sequence
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from functools import partial
from itertools import count, islice
from pathlib import Path
from typing import Any, Protocol

import numpy as np

from ssrt.errors import SSRTError, naming
from ssrt.files import check_writable
from ssrt.media.forms import Form, squeezed_axis
from ssrt.media.layouts import Pixels, anaglyph, size_of, stretch
from ssrt.media.video.clip import Frame, Times, Video, changed, decoded, quarter_turns
from ssrt.media.video.encoder import Encoder, choose_encoding, ffmpeg_errors
from ssrt.media.video.joining import Output
from ssrt.media.video.pieces import Pieces, kept_pieces
from ssrt.overlap import Behind, ahead

PIECE_PIXELS = 8_000_000
"""Input pixels of one view in a piece: about half a minute's work for a bundled model on two cores."""
PIECE_FRAMES = (8, 60)
"""The least and the most. Each piece starts with a key frame, so short ones make a larger file."""


class Watcher(Protocol):
    """Follows the writing of a video that can be resumed."""

    job: str
    """Names all that the frames depend on, besides the video's files and how they are written."""

    def resume(self, frames: int, state: Any) -> None:
        """So many frames were finished earlier, when `state` gave this."""

    def advance(self) -> None:
        """One more frame is done."""

    def state(self) -> Any:
        """What later frames need to know of those so far, as JSON."""


@dataclass(frozen=True)
class VideoWriter:
    """Make one with `plan_video`."""

    video: Video
    form: Form
    outputs: list[Output]

    def check(self, scale: int) -> None:
        """Refuse outputs that could not hold the video at `scale` times its size."""
        source = self.video._sources[0]
        width, height = source.view_size[:: -1 if quarter_turns(source) % 2 else 1]
        axis = squeezed_axis(self.video._sources, self.form)
        size = width * scale * (1 + (axis == 1)), height * scale * (1 + (axis == 0))
        for output in self.outputs:
            with naming(output.path), ffmpeg_errors():
                output.check(self.form.layout.stored_size(size))

    def write(self, *, overwrite: bool, watcher: Watcher | None = None) -> None:
        """If the input is cut off or damaged, this writes what could be decoded and then raises."""
        paths, damage = [output.path for output in self.outputs], list[str]()
        files = [
            (each.path.resolve(), each.path.stat().st_size, each.path.stat().st_mtime_ns)
            for each in self.video._sources
        ]
        settings = [(each.source.layout, each.encoding, each.layout, each.span) for each in self.outputs]
        job = repr((files, self.video._swap, self.form, settings, watcher.job)) if watcher else None
        with kept_pieces(paths[0], job) as pieces:
            self._encode(pieces, damage, watcher)
            if not any(pieces.records()):
                raise SSRTError(
                    "; ".join(damage) or f"{self.video._sources[0].path}: no frame lies in that time range"
                )
            drafts = [pieces.folder / f"whole-{index}.part" for index in range(len(paths))]
            for index, (output, draft) in enumerate(zip(self.outputs, drafts, strict=True)):
                timed = (
                    (pieces.file(piece, index), [times[index % len(times)] for times in record["times"]])
                    for piece, record in enumerate(pieces.records())
                )
                with naming(output.path, "cannot be written"), ffmpeg_errors():
                    output.join(timed, pieces.file(0, index), draft)
                    with draft.open("r+b") as file:
                        os.fsync(file.fileno())
            check_writable(paths, overwrite=overwrite)  # Hours may have passed.
            for draft, path in zip(drafts, paths, strict=True):
                draft.replace(path)
        if damage:
            raise SSRTError(
                f"{'; '.join(damage)}; what could be decoded is in {' and '.join(map(str, paths))}"
            )

    def _encode(self, pieces: Pieces, damage: list[str], watcher: Watcher | None) -> None:
        first_piece, done, state = 0, 0, None
        for record in pieces.records():
            first_piece, done, state = first_piece + 1, done + len(record["times"]), record["state"]
        if watcher and done:
            watcher.resume(done, state)
        width, height = self.video._sources[0].view_size
        length = int(np.clip(PIECE_PIXELS // (width * height), *PIECE_FRAMES))
        with closing(ahead(decoded(self.video, damage, skip=done))) as frames, Behind() as behind:
            for number in count(first_piece):
                piece = _Piece(self, pieces, number)
                for frame in islice(frames, length):
                    behind.do(partial(piece.add, changed(self.video, frame)))
                    if watcher:
                        watcher.advance()
                behind.wait()
                if not piece.times:
                    return
                behind.do(partial(piece.finish, watcher.state() if watcher else None))

    def stored(self, frame: Frame) -> list[Pixels]:
        """What each output holds of a frame."""
        views = [frame.left, frame.right]
        if (axis := squeezed_axis(self.video._sources, self.form)) is not None:
            views = [stretch(view, axis) for view in views]
        if self.form.kind in ("pair", "mono"):
            views = [
                np.rot90(view, -quarter_turns(each.source))
                for view, each in zip(views, self.outputs, strict=False)
            ]
        width, height = self.outputs[0].encoding.trimmed(size_of(views[0]))
        views = [view[:height, :width] for view in views]
        if self.form.kind == "packed":
            return [self.form.layout.join(*views)]
        return [anaglyph(*views)] if self.form.kind == "anaglyph" else views


class _Piece:
    """The one being encoded."""

    def __init__(self, writer: VideoWriter, pieces: Pieces, number: int) -> None:
        self.writer, self.pieces, self.number = writer, pieces, number
        self.times: list[Times] = []
        self.encoders: list[Encoder] = []

    def add(self, frame: Frame) -> None:
        for index, (output, pixels) in enumerate(
            zip(self.writer.outputs, self.writer.stored(frame), strict=True)
        ):
            with naming(output.path, "cannot be encoded"), ffmpeg_errors():
                if not self.times:
                    file = self.pieces.file(self.number, index)
                    self.encoders.append(Encoder(file, output.encoding, size_of(pixels), output.pixel_aspect))
                self.encoders[index].add(pixels)
        self.times.append(frame.times)

    def finish(self, state: Any) -> None:
        with naming(self.writer.outputs[0].path, "cannot be encoded"), ffmpeg_errors():
            for encoder in self.encoders:
                encoder.finish()
            self.pieces.finish(self.number, {"times": self.times, "state": state})


def plan_video(
    video: Video, form: Form, paths: Sequence[Path], codec: str, quality: int | None
) -> VideoWriter:
    """For `paths`, which are two for a pair and otherwise one."""
    outputs = []
    for index, path in enumerate(paths):
        source = video._sources[index % len(video._sources)]
        assert source.video is not None
        # Views that were turned upright are turned back only if they stay apart.
        upright = form.kind not in ("pair", "mono") and quarter_turns(source) != 0
        aspect: Fraction = source.video.pixel_aspect ** (-1 if upright and quarter_turns(source) % 2 else 1)
        with naming(path):
            encoding = choose_encoding(source.video, path.suffix, codec, quality)
        rotation = 0 if upright else source.video.rotation
        outputs.append(Output(path, source, encoding, form.layout, rotation, aspect, video._span))
    return VideoWriter(video, form, outputs)
