"""The routes of the first release's page, which programs may have been written against.

Their drops are not in the queue. They lie in a temporary folder, until they are deleted or the server stops.
"""

import secrets
import shutil
from collections.abc import Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Body, Request, Response
from fastapi.responses import FileResponse

from ssrt.errors import SSRTError, reason_of
from ssrt.jobs.inputs import find_inputs
from ssrt.jobs.looking import TYPICAL, recognised
from ssrt.media.names import named_pairs
from ssrt.media.source import Sources
from ssrt.web import words
from ssrt.web.guard import UPLOAD_BYTES
from ssrt.web.options import Options
from ssrt.web.pictures import Look, Place, Shown, for_browser
from ssrt.web.runner import Cancelled, Job, plan_task
from ssrt.web.store import Missing
from ssrt.web.uploads import receive, store_example, stored_name

T = TypeVar("T")

MOST_FILES, PREVIEW = 200, (320, 224)


@dataclass
class _Work:
    """It is what a route calls an order."""

    state: Literal["waiting", "running", "done", "failed", "cancelled"] = "waiting"
    message: str = ""
    is_cancelled: bool = False
    job: Job | None = None
    views: list[Shown] = field(default_factory=list)
    places: Sequence[Place | None] = ()
    files: list[Path] = field(default_factory=list)

    def progress(self, share: float) -> None:
        if self.is_cancelled:
            raise Cancelled

    def cancel(self) -> None:
        self.is_cancelled = True
        if self.job:
            self.job.cancelled.set()


@dataclass
class _Files:
    """It is what a route calls a drop."""

    folder: Path
    paths: list[Path] = field(default_factory=list)
    items: list[Sources] = field(default_factory=list)
    work: dict[str, _Work] = field(default_factory=dict)


def _find(things: Mapping[Any, T] | Sequence[T], key: Any) -> T:
    try:
        return things[key]
    except LookupError:
        raise Missing from None


class DropRoutes:
    """Each public method but `close` is a route under /api. One upscales at a time; showing does not wait."""

    def __init__(self, folder: Path, options: Options) -> None:
        self._folder, self._options, self._drops = folder, options, dict[str, _Files]()
        self._upscaling, self._showing = ThreadPoolExecutor(1), ThreadPoolExecutor(1)
        self.router, order = APIRouter(prefix="/api"), "/drops/{drop}/orders/{order}"
        self.router.get("/choices")(self.list_choices)
        self.router.post("/drops")(self.add_drop)
        self.router.delete("/drops/{drop}")(self.remove_drop)
        self.router.put("/drops/{drop}/files")(self.upload)
        self.router.post("/drops/{drop}/reading")(self.read)
        self.router.post("/drops/{drop}/orders")(self.add_order)
        self.router.get(order)(self.describe)
        self.router.delete(order)(self.cancel)
        self.router.get(order + "/views/{index}")(self.view)
        self.router.get(order + "/files/{index}")(self.download)

    def close(self) -> None:
        """Stop all work."""
        for name in list(self._drops):
            self.remove_drop(name)
        self._upscaling.shutdown()
        self._showing.shutdown()

    def list_choices(self) -> dict[str, Any]:
        return {
            "models": [{"title": each.title, "scales": each.scales} for each in self._options.models],
            "limit": UPLOAD_BYTES,
        }

    def add_drop(self, example: bool = False) -> str:
        folder = self._folder / (name := secrets.token_hex(16))
        self._drops[name] = _Files(folder, store_example(folder / "in", folder / "in") if example else [])
        return name

    def remove_drop(self, drop: str) -> None:
        found = _find(self._drops, drop)
        del self._drops[drop]
        for work in found.work.values():
            work.cancel()
        for thread in (self._showing, self._upscaling):  # It comes after whatever is still writing there.
            thread.submit(shutil.rmtree, found.folder, ignore_errors=True)

    async def upload(self, drop: str, name: str, request: Request) -> None:
        if len((found := _find(self._drops, drop)).paths) >= MOST_FILES:
            raise SSRTError(f"a drop takes {MOST_FILES} files; the command takes any number")
        if (path := found.folder / "in" / stored_name(name)).exists():
            path = path.parent / f"copy-{secrets.token_hex(4)}" / path.name
        await receive(path, request.stream())
        found.paths.append(path)

    def read(self, drop: str, layout: str = "auto") -> dict[str, Any]:
        found, problems = _find(self._drops, drop), list[SSRTError]()
        paths, found.items = sorted(found.paths, key=lambda path: path.name.casefold()), []
        try:
            inputs = find_inputs(
                next(named_pairs(paths), paths) if len(paths) == 2 else paths, layout, found.folder / "out"
            )
            problems += inputs.problems.values()
            for item in inputs.items:
                try:
                    (sources := tuple(map(recognised, item.sources)))[0].require_layout()
                    found.items.append(sources)
                except SSRTError as error:
                    problems.append(error)
        except SSRTError as error:
            problems.append(error)
        return {
            "items": [*map(_describe, found.items)],
            "problems": [words.explain(each, self._folder) for each in problems],
        }

    def add_order(
        self,
        drop: str,
        item: Annotated[int, Body(ge=0)],
        kind: Annotated[Literal["original", "preview", "whole"], Body()],
        model: Annotated[int, Body(ge=0)] = 0,
        scale: Annotated[int, Body(ge=2, le=4)] = 4,
        to: Annotated[str, Body()] = "same",
        swap: Annotated[bool, Body()] = False,
        x: Annotated[float, Body(ge=0, le=1)] = 0.5,
        y: Annotated[float, Body(ge=0, le=1)] = 0.5,
    ) -> str:
        found, name = _find(self._drops, drop), secrets.token_hex(8)
        sources, chosen = _find(found.items, item), _find(self._options.models, model).model
        settings, work = (
            {"model": chosen, "scale": scale, "to": to, "swap": swap},
            found.work.setdefault(name, _Work()),
        )

        def run() -> None:
            try:
                work.progress(0)
                work.state = "running"
                if kind == "whole":
                    self._upscale(work, sources, settings, found.folder / "out" / name)
                else:
                    self._show(work, sources, settings, (x, y) if kind == "preview" else None)
                work.state = "done"
            except Cancelled:
                work.state = "cancelled"
            except Exception as error:  # Nothing else would tell the caller.
                work.state, work.message = (
                    "failed",
                    words.explain(reason_of(error, sources[0].path), self._folder),
                )

        (self._showing if kind == "original" else self._upscaling).submit(run)
        return name

    def _upscale(self, work: _Work, sources: Sources, settings: dict[str, Any], folder: Path) -> None:
        work.job = job = Job(plan_task(sources, settings, self._options, folder))
        work.progress(0)
        job.run(self._options, settings)
        work.files, work.places = (
            [path for path in job.task.paths if path.exists()],
            [None] * len(job.view_types),
        )
        work.views = [
            Shown((folder / f".view-{eye}").read_bytes(), each) for eye, each in enumerate(job.view_types)
        ]
        if job.failures:
            raise job.failures[0]

    def _show(
        self, work: _Work, sources: Sources, settings: dict[str, Any], centre: tuple[float, float] | None
    ) -> None:
        look, request = (
            Look(sources, TYPICAL, swap=settings["swap"]),
            self._options.request(settings | {"to": "same"}),
        )
        photo, work.places = look.photo, [None, None]
        if centre:
            work.places = places = look.places((centre[0] * look.size[0], centre[1] * look.size[1]), PREVIEW)
            models = self._options.models_for(request, "previews")
            photo = look.enlarged(
                places, models.enlarger(models.name(sources)), models.scale, request, work.progress
            )
        work.views = [*map(for_browser, photo)]

    def _work(self, drop: str, order: str) -> _Work:
        return _find(_find(self._drops, drop).work, order)

    def describe(self, drop: str, order: str) -> dict[str, Any]:
        work = self._work(drop, order)
        return {
            "state": work.state,
            "share": work.job.share if work.job else float(work.state == "done"),
            "words": work.message or (work.job.words if work.job else ""),
            "places": work.places[: len(work.views)],
            "files": [path.name for path in work.files],
        }

    def cancel(self, drop: str, order: str) -> None:
        self._work(drop, order).cancel()

    def view(self, drop: str, order: str, index: int) -> Response:
        content, media_type = _find(self._work(drop, order).views, index)
        return Response(content, media_type=media_type)

    def download(self, drop: str, order: str, index: int) -> FileResponse:
        path = _find(self._work(drop, order).files, index)
        return FileResponse(path, media_type="application/octet-stream", filename=path.name)


def _describe(sources: Sources) -> dict[str, Any]:
    first = sources[0]
    named = first.container not in ("plain", "video")
    return {
        "name": " + ".join(source.path.name for source in sources),
        "kind": "two files" if len(sources) == 2 else first.container if named else str(first.layout),
        "size": first.view_size,
        "video": bool(first.video),
        "stretch": first.require_layout().stretch,
    }
