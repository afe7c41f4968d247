"""The routes by which the page changes its queue. The routes are private, and may change with the page."""

import shutil
from contextlib import suppress
from dataclasses import asdict
from pathlib import Path, PurePosixPath
from typing import Annotated, Any

from fastapi import APIRouter, Body, Request
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import FileResponse, StreamingResponse

from ssrt.choices import MAX_CONVERGE, LayoutName, is_number
from ssrt.errors import SSRTError
from ssrt.schema import require
from ssrt.web import words
from ssrt.web.archive import zipped
from ssrt.web.guard import UPLOAD_BYTES
from ssrt.web.options import Options
from ssrt.web.queue import Queue
from ssrt.web.reader import Reader
from ssrt.web.schemas import QueueItem, Result, Selection, new_id
from ssrt.web.store import Missing, Store
from ssrt.web.uploads import receive, store_example, stored_name


class QueueRoutes:
    """Each public method is a route under /api/queue."""

    def __init__(self, store: Store, reader: Reader, queue: Queue, options: Options) -> None:
        self._store = store
        self._reader = reader
        self._queue = queue
        self._options = options
        self._run = new_id()
        self.router = router = APIRouter(prefix="/api/queue")
        router.get("")(self.changes)
        router.get("/choices")(self.choices)
        router.put("/files")(self.upload)
        router.get("/all.zip")(self.download_all)
        for action in (
            self.example,
            self.pair,
            self.join,
            self.outlook,
            self.start,
            self.cancel,
            self.remove,
        ):
            router.post(f"/{action.__name__}")(action)
        router.post("/items/{name}/reading")(self.change_reading)
        router.post("/items/{name}/depth")(self.change_depth)
        router.post("/items/{name}/part")(self.part)
        router.delete("/items/{name}/results/{result}")(self.remove_result)
        router.get("/items/{name}/results/{result}/files/{index}")(self.download)
        router.get("/items/{name}/results/{result}/views/{eye}")(self.result_view)

    def choices(self) -> dict[str, Any]:
        models = [asdict(each) for each in self._options.models]
        return {
            "models": models,
            "detail": self._options.detail,
            "forms": words.FORMS,
            "layouts": words.LAYOUTS,
            "limit": UPLOAD_BYTES,
        }

    def changes(self, since: int = 0, run: str = "") -> dict[str, Any]:
        """Give the items that changed after a revision. One from an earlier run of the server counts as 0."""
        with self._store.lock:
            items = self._store.in_order()
            since = since if run == self._run else 0
            changed = [
                item.model_dump() | {"reading": item.reading}
                for item in items
                if self._store.changed_at[item.id] > since
            ]
            state = {"run": self._run, "revision": self._store.revision, "work": self._queue.summary()}
        disk = {
            "used": self._store.bytes_used(),
            "free": shutil.disk_usage(self._store.folder).free,
            "folder": str(self._store.folder),
        }
        return state | {"order": [item.id for item in items], "changed": changed, "disk": disk}

    async def upload(self, name: str, request: Request, folder: str = "", size: int = 0) -> str:
        """Add a file. The page sends only the `size` of one that is too large."""
        inside = "/".join(stored_name(part) for part in folder.split("/") if part)
        item = QueueItem(files=[f"files/{new_id()}/{stored_name(name)}"], folders=[inside])
        try:
            if size > UPLOAD_BYTES:
                raise SSRTError(
                    f"the page takes {UPLOAD_BYTES >> 30} GB a file; the command takes larger ones"
                )
            await receive(self._store.folder / item.files[0], request.stream())
            await run_in_threadpool(self._reader.read, item)
        except SSRTError as error:
            item.set_state("refused", words.explain(error, self._store.folder, item))
            self._store.save(item)
        return item.id

    def example(self) -> str:
        paths = store_example(*(self._store.folder / "files" / new_id() for _ in range(2)))
        item = QueueItem(
            files=[path.relative_to(self._store.folder).as_posix() for path in paths], folders=["", ""]
        )
        self._reader.read(item)
        return item.id

    def pair(self, body: Selection) -> None:
        self._reader.pair_up(body.items)

    def join(self, body: Selection) -> str:
        require(len(body.items) == 2, "a pair", len(body.items), "two files")
        return self._reader.join(*map(self._store.find, body.items)).id

    def part(self, name: str) -> None:
        self._reader.part(self._store.find(name))

    def change_reading(
        self, name: str, layout: Annotated[LayoutName, Body()], swap: Annotated[bool, Body()]
    ) -> None:
        """Set an item's layout and eye order.

        Two files change places, so each result is named after its picture.
        """
        with self._store.lock:
            if (item := self._store.find(name)).job:
                raise SSRTError("it is being upscaled; cancel that first")
            if len(item.files) == 1:
                item.layout = layout
                item.swap = swap
            elif swap:
                item.files = item.files[::-1]
                item.folders = item.folders[::-1]
            item.converge = None
            self._reader.read(item)

    def change_depth(self, name: str, converge: Annotated[float | None, Body(embed=True)] = None) -> None:
        require(
            converge is None or is_number(converge, -MAX_CONVERGE, MAX_CONVERGE),
            "the depth",
            converge,
            "a percentage",
        )
        with self._store.changing(name) as item:
            item.converge = converge

    def outlook(self, body: Selection) -> dict[str, Any]:
        """Tell for each item what these settings would give, or why they would give nothing."""
        self._options.request(body.settings)
        found: dict[str, Any] = {}
        for item in self._store.in_order():
            if not item.facts.get("isClear") or item.state == "reading":
                continue
            settings = item.own_settings(body.settings)
            try:
                job = self._queue.resolve(item, settings)
                found[item.id] = {
                    "size": job.processing.sizing.stored_size(job.input.first.view_size),
                    "result": item.result_id(settings),
                    "aligns": job.processing.alignment.align,
                }
            except SSRTError as error:
                found[item.id] = {"problem": words.explain(error, self._store.folder, item)}
        return found

    def start(self, body: Selection) -> None:
        self._options.request(body.settings)
        for name in body.items:
            with suppress(Missing):
                if (item := self._store.find(name)).facts.get("isClear"):
                    self._queue.start(name, item.own_settings(body.settings))

    def cancel(self, body: Selection) -> None:
        with self._store.lock:  # So that none of them starts meanwhile.
            for name in (name for name in body.items if name in self._store.items):
                self._queue.cancel(name)

    def remove(self, body: Selection) -> None:
        with self._store.lock:
            self.cancel(body)
            for item in filter(None, map(self._store.items.get, body.items)):
                self._store.delete(item)

    def _result(self, name: str, result: str) -> tuple[Result, Path]:
        if not (found := [each for each in self._store.find(name).results if each.id == result]):
            raise Missing
        return found[0], self._store.folder / "results" / result

    def remove_result(self, name: str, result: str) -> None:
        with self._store.changing(name) as item:
            found, folder = self._result(name, result)
            item.results.remove(found)
            item.state = "ready" if item.state == "done" and not item.results else item.state
        self._store.delete_folder(folder)

    def download(self, name: str, result: str, index: int) -> FileResponse:
        found, folder = self._result(name, result)
        if not 0 <= index < len(found.files):
            raise Missing
        return FileResponse(
            folder / found.files[index], media_type="application/octet-stream", filename=found.files[index]
        )

    def result_view(self, name: str, result: str, eye: int) -> FileResponse:
        if not (path := self._result(name, result)[1] / f".view-{eye}").exists():
            raise Missing
        return FileResponse(path, media_type="application/octet-stream")

    def download_all(self) -> StreamingResponse:
        files = [
            (str(PurePosixPath(item.folders[0], file)), self._store.folder / "results" / result.id / file)
            for item in self._store.in_order()
            for result in item.results
            for file in result.files
        ]
        headers = {"Content-Disposition": 'attachment; filename="ssrt-results.zip"'}
        return StreamingResponse(
            zipped(each for each in files if each[1].exists()), headers=headers, media_type="application/zip"
        )
