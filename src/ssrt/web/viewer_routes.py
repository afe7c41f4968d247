"""The routes from which the page's viewer gets its pictures."""

import json
import threading
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Body, Path, Query, Response
from fastapi.responses import FileResponse

from ssrt.geometry.shots import Wishes
from ssrt.jobs.looking import TYPICAL, pair_at
from ssrt.jobs.tasks import make_task
from ssrt.media.layouts import alike
from ssrt.media.recognition import probe
from ssrt.web import words
from ssrt.web.options import Options
from ssrt.web.pictures import Look, for_browser
from ssrt.web.reader import THUMBNAIL, Reader
from ssrt.web.store import Missing, Store

KEPT_LOOKS = 3
LARGEST_TILE = 512

Share = Annotated[float, Body(ge=0, le=1)]
Settings = Annotated[dict[str, Any], Body()]
Side = Annotated[int, Body(ge=1, le=LARGEST_TILE)]


class ViewerRoutes:
    """Each public method is a route under /api/queue/items/ID. `at` is a share of a video's length."""

    def __init__(self, store: Store, reader: Reader, options: Options) -> None:
        self._store, self._reader, self._options = store, reader, options
        self._looks: dict[tuple[str, float], Look] = {}
        self._decoding, self._enlarging = threading.Lock(), threading.Lock()
        self.router = router = APIRouter(prefix="/api/queue/items/{name}")
        router.get("/thumbnail")(self.thumbnail)
        router.get("/views/{eye}")(self.view)
        router.post("/geometry")(self.geometry)
        router.post("/tile")(self.tile)

    def _look(self, name: str, at: float) -> Look:
        item = replace(self._store.find(name))
        with self._decoding:
            if (key := (item.reading, at)) not in self._looks:
                sources = self._reader.sources(item)
                sources[0].require_layout()
                self._looks = dict([*self._looks.items()][1 - KEPT_LOOKS :]) | {
                    key: Look(sources, at, swap=item.swap)
                }
            return self._looks[key]

    def thumbnail(self, name: str, whole: bool = False) -> Response:
        """The `whole` one shows the picture as it is stored, to choose a layout by."""
        if whole:
            source = probe(self._store.folder / self._store.find(name).files[0], "mono")
            content, media_type = for_browser(pair_at((source,))[0], 2 * THUMBNAIL)
            return Response(content, media_type=media_type)
        if not (path := self._store.folder / f"thumbnails/{self._store.find(name).id}.jpg").exists():
            raise Missing
        return FileResponse(path)

    def view(
        self,
        name: str,
        eye: Annotated[int, Path(ge=0, le=1)],
        at: Annotated[float, Query(ge=0, le=1)] = TYPICAL,
    ) -> Response:
        look = self._look(name, at)
        content, media_type = for_browser([*look.photo][eye], profile=look.profile)
        return Response(content, media_type=media_type)

    def geometry(self, name: str, at: Share, settings: Settings) -> dict[str, Any]:
        request = self._options.request(settings)
        return self._look(name, at).geometry(Wishes(request.align is not False, request.converge))

    def tile(
        self,
        name: str,
        at: Share,
        settings: Settings,
        middle: Annotated[tuple[int, int], Body()],
        width: Side,
        height: Side,
    ) -> Response:
        """Enlarge a crop.

        Both eyes come side by side, and a header says where each lies and what made them.
        """
        look, request = self._look(name, at), self._options.request(settings)
        sources, models = (
            self._reader.sources(self._store.find(name)),
            self._options.models_for(request, "tiles"),
        )
        # How the result is written has no bearing on a tile, so a form that is refused still has a preview.
        sizing = replace(request, to="same", screen=request.screen if look.is_stereo else None)
        task = make_task(sources, sizing, model := models.name(sources), None, models.scale, None)
        wanted = (
            max(np.divide(task.framing.picture_size(look.size), look.size))
            if task.framing.box
            else models.scale
        )
        places = look.places(middle, (width, height))
        with self._enlarging:
            views = look.enlarged(places, models.enlarger(model), min(wanted, max(models.scales)), request)
        content, media_type = for_browser(np.hstack(alike(*views)), profile=look.profile)
        facts = {
            "places": places,
            "label": words.label(replace(request, to="same", align=None, converge=None), model, models.scale),
        }
        return Response(content, media_type=media_type, headers={"X-Tile": json.dumps(facts)})
