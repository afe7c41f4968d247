"""What the page asks of its server. These routes are the page's own, and may change with it."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar

from fastapi import APIRouter, Body, HTTPException, Request
from fastapi.responses import FileResponse
from starlette.requests import ClientDisconnect

from ssrt.errors import SSRTError
from ssrt.jobs.models import Models
from ssrt.jobs.orders import Order
from ssrt.jobs.settings import Settings
from ssrt.jobs.workspace import Drop
from ssrt.web.guard import UPLOAD_BYTES

T = TypeVar("T")


@dataclass(frozen=True)
class Choice:
    """An entry of the page's list of models. `model` is what `--model` takes, or None to go by the file."""

    title: str
    model: str | None
    scales: Sequence[int]


def _find(things: Mapping[Any, T] | Sequence[T], key: Any) -> T:
    try:
        return things[key]
    except LookupError:
        raise HTTPException(404, "the server no longer has that; please drop the file again") from None


class Desk:
    """The drops and orders of all open pages. One upscales at a time; showing a file does not wait."""

    def __init__(
        self, folder: Path, choices: list[Choice], make_models: Callable[[str | None, int], Models]
    ) -> None:
        self.folder, self.choices, self.models = folder, choices, lru_cache(maxsize=2)(make_models)
        self.drops: dict[str, Drop] = {}
        self.orders: dict[str, dict[str, Order]] = {}
        self.upscaling, self.showing = ThreadPoolExecutor(1), ThreadPoolExecutor(1)

    def close(self) -> None:
        """Stop all work."""
        for name in list(self.drops):
            self.remove_drop(name)
        self.upscaling.shutdown()
        self.showing.shutdown()

    def router(self) -> APIRouter:
        """The methods below, under /api."""
        router, order = APIRouter(prefix="/api"), "/drops/{drop}/orders/{order}"
        router.get("/choices")(self.list_choices)
        router.post("/drops")(self.add_drop)
        router.delete("/drops/{drop}")(self.remove_drop)
        router.put("/drops/{drop}/files")(self.upload)
        router.post("/drops/{drop}/reading")(self.read)
        router.post("/drops/{drop}/orders")(self.add_order)
        router.get(order)(self.describe)
        router.delete(order)(self.cancel)
        router.get(order + "/views/{index}")(self.view)
        router.get(order + "/files/{index}")(self.download)
        return router

    def list_choices(self) -> dict[str, Any]:
        return {
            "models": [{"title": each.title, "scales": each.scales} for each in self.choices],
            "limit": UPLOAD_BYTES,
        }

    def add_drop(self, example: bool = False) -> str:
        name = secrets.token_hex(16)
        self.drops[name], self.orders[name] = Drop(self.folder / name), {}
        if example:
            self.drops[name].add_example()
        return name

    def remove_drop(self, drop: str) -> None:
        found = _find(self.drops, drop)
        del self.drops[drop]
        for order in self.orders.pop(drop).values():
            order.cancelled = True
        for queue in (self.showing, self.upscaling):  # After whatever is still writing there.
            queue.submit(found.remove)

    async def upload(self, drop: str, name: str, request: Request) -> None:
        try:
            with _find(self.drops, drop).receiving(name) as file:
                async for chunk in request.stream():
                    file.write(chunk)
        except ClientDisconnect:
            raise SSRTError("the upload was broken off") from None

    def read(self, drop: str, layout: str = "auto") -> dict[str, Any]:
        return _find(self.drops, drop).read(layout)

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
        found, name = _find(self.drops, drop), secrets.token_hex(8)
        load = partial(self.models, _find(self.choices, model).model, scale)
        order = Order(
            kind, _find(found.items, item), Settings(to=to, swap=swap), found.folder / "out" / name, (x, y)
        )
        self.orders[drop][name] = order
        (self.showing if kind == "original" else self.upscaling).submit(order.run, load)
        return name

    def _order(self, drop: str, order: str) -> Order:
        return _find(_find(self.orders, drop), order)

    def describe(self, drop: str, order: str) -> dict[str, Any]:
        found = self._order(drop, order)
        return {
            "state": found.state,
            "share": found.share,
            "words": _find(self.drops, drop).in_plain_words(found.words),
            "places": [view["place"] for view in found.views],
            "files": [path.name for path in found.files],
        }

    def cancel(self, drop: str, order: str) -> None:
        self._order(drop, order).cancelled = True

    def view(self, drop: str, order: str, index: int) -> FileResponse:
        view = _find(self._order(drop, order).views, index)
        return FileResponse(view["file"], media_type=view["type"])

    def download(self, drop: str, order: str, index: int) -> FileResponse:
        path = _find(self._order(drop, order).files, index)
        return FileResponse(path, media_type="application/octet-stream", filename=path.name)
