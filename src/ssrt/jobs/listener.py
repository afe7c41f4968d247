"""How a run tells its caller what happens."""

from collections.abc import Sequence
from pathlib import Path

from ssrt.errors import SSRTError
from ssrt.geometry.shots import Study
from ssrt.media.stereo import Stereo


class Listener:
    """It hears how a batch goes, from any thread, and keeps the outcome. Subclasses show it as well."""

    def __init__(self) -> None:
        self.results: list[Sequence[Path]] = []
        self.failures: list[SSRTError] = []

    def progress(self, share: float) -> None:
        """Hear that so much of all the work is done."""

    def status(self, text: str) -> None:
        """Hear a few words on what is being done now."""

    def made(self, photo: Stereo, study: Study) -> None:
        """See the views that a photo's files were written from, and how they were corrected."""

    def wrote(self, paths: Sequence[Path]) -> None:
        """Hear that a task is done."""
        self.results.append(paths)

    def failed(self, error: SSRTError) -> None:
        """Hear that an input could not be upscaled, or only in part."""
        self.failures.append(error)
