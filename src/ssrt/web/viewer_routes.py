"""The routes from which the page's viewer gets its pictures."""

import json
import threading
from dataclasses import replace
from functools import lru_cache
from typing import Annotated, Any

import numpy as np
from fastapi import APIRouter, Path, Query, Response
from fastapi.responses import FileResponse

from ssrt.geometry.shots import AlignOptions
from ssrt.jobs.inference import TYPICAL, decode_frame
from ssrt.jobs.job import choose_format, choose_model, choose_sizing
from ssrt.media.layouts import alike
from ssrt.media.recognition import probe
from ssrt.web import words
from ssrt.web.options import Options
from ssrt.web.preview import Preview, for_browser
from ssrt.web.reader import THUMBNAIL, Reader
from ssrt.web.schemas import PreviewQuery, TileQuery
from ssrt.web.store import Missing, Store

CACHED_PREVIEWS = 3


class ViewerRoutes:
    """Each public method is a route under /api/queue/items/ID. `at` is a fraction of a video's length."""

    def __init__(self, store: Store, reader: Reader, options: Options) -> None:
        self._store = store
        self._reader = reader
        self._options = options
        self._cached_preview = lru_cache(CACHED_PREVIEWS)(Preview)
        self._decoding = threading.Lock()
        self._upscaling = threading.Lock()
        self.router = router = APIRouter(prefix="/api/queue/items/{name}")
        router.get("/thumbnail")(self.thumbnail)
        router.get("/views/{eye}")(self.view)
        router.post("/geometry")(self.geometry)
        router.post("/tile")(self.tile)

    def _preview(self, name: str, at: float) -> Preview:
        item = self._store.find(name).model_copy()
        with self._decoding:
            sources = self._reader.sources(item)
            sources[0].require_layout()
            return self._cached_preview(sources, at, swap=item.swap)

    def thumbnail(self, name: str, whole: bool = False) -> Response:
        """Send both views or, if `whole`, the picture as it is stored, to choose a layout by."""
        if whole:
            source = probe(self._store.folder / self._store.find(name).files[0], "mono")
            content, media_type = for_browser(decode_frame((source,))[0], 2 * THUMBNAIL)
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
        preview = self._preview(name, at)
        content, media_type = for_browser([*preview.photo][eye], profile=preview.profile)
        return Response(content, media_type=media_type)

    def geometry(self, name: str, query: PreviewQuery) -> dict[str, Any]:
        request = self._options.request(query.settings)
        return self._preview(name, query.at).geometry(
            AlignOptions(request.align is not False, request.converge)
        )

    def tile(self, name: str, query: TileQuery) -> Response:
        """Upscale a crop. Both eyes come side by side, with their boxes and their label in a header."""
        preview = self._preview(name, query.at)
        files = self._reader.sources(self._store.find(name))
        # The output's format has no bearing on a tile, so one that is refused still has a preview.
        request = replace(self._options.request(query.settings), to="same", align=None, converge=None)
        models = self._options.models_for(request, "tiles")
        model = choose_model(files, request)
        assert model is not None
        sized = request if preview.is_stereo else replace(request, screen=None)
        sizing = choose_sizing(files, sized, models.scale, choose_format(files, sized, None))
        scale = (
            max(np.divide(sizing.picture_size(preview.size), preview.size)) if sizing.box else models.scale
        )
        boxes = preview.crop_boxes(query.middle, (query.width, query.height))
        with self._upscaling:
            views = preview.upscale_crops(
                boxes, models.upscaler(model), min(scale, max(models.scales)), request
            )
        content, media_type = for_browser(np.hstack(alike(*views)), profile=preview.profile)
        header = json.dumps({"places": boxes, "label": words.label(request, model, models.scale)})
        return Response(content, media_type=media_type, headers={"X-Tile": header})
