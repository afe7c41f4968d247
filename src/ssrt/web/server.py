"""Serving the page."""

import mimetypes
import os
import socket
import threading
import time
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, closing, suppress
from itertools import count
from pathlib import Path
from types import FrameType
from typing import NamedTuple

import uvicorn
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from ssrt.errors import SSRTError, error_context
from ssrt.files import take_lock, write_atomically
from ssrt.web import facts, words
from ssrt.web.access import Access, make_private
from ssrt.web.file_routes import FileRoutes
from ssrt.web.guard import Guard
from ssrt.web.options import Options
from ssrt.web.planner import Planner
from ssrt.web.preview import Previews
from ssrt.web.queue import Queue
from ssrt.web.queue_routes import QueueRoutes
from ssrt.web.reader import Reader
from ssrt.web.store import Missing, Store
from ssrt.web.viewer_routes import ViewerRoutes

HOST = "127.0.0.1"
USUAL_PORT = 8778
"""A fixed port keeps the browser's settings, and lets an open tab find the server again."""
IDLE_SECONDS = 600
"""How long the app outlasts its page and its work. A browser lets a hidden tab ask only once a minute."""


def claim_queue(home: Path) -> tuple[Path, AbstractContextManager[object]]:
    """Lock the first queue in `home` that no other server has, and return its folder and the lock."""
    with error_context(home):
        for earlier in home.glob("queue*/items"):  # The first releases let every account read them.
            with suppress(OSError):
                make_private(earlier.parent)
        for number in count(1):
            folder = home.absolute() / ("queue" if number == 1 else f"queue-{number}")
            make_private(folder)
            with suppress(SSRTError):
                return folder, take_lock(folder / "lock", "it is in use")
    raise AssertionError


def make_app(port: int, options: Options, folder: Path) -> FastAPI:
    """Make the page and its routes, for the queue in `folder`. Work that was broken off goes on."""

    access = Access(folder)
    stopping = threading.Event()

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with ExitStack() as stack:
            reader = stack.enter_context(closing(Reader(store := Store(folder))))
            planner = Planner(store, reader, options)
            previews = Previews(reader.input)
            queue = app.state.queue = stack.enter_context(closing(Queue(store, planner, options)))
            for routes in (FileRoutes, QueueRoutes, ViewerRoutes):
                app.include_router(routes(store, reader, planner, previews, queue, options, stopping).router)
            app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
            for item in store.in_order():
                if item.state == "reading" or (item.facts and item.facts.get("version") != facts.VERSION):
                    reader.refresh(item)
                if item.job is not None:
                    queue.start(item.id, item.job)
            yield

    def refuse(_: object, error: Exception) -> JSONResponse:
        assert isinstance(error, SSRTError)
        return JSONResponse(
            {"detail": words.explain(error, folder)}, 404 if isinstance(error, Missing) else 400
        )

    app = FastAPI(
        lifespan=lifespan,
        openapi_url=None,
        docs_url=None,
        redoc_url=None,
        telemetry={
            "tracing": False,
            "metrics": False,
            "logs": False,
            "operation_spans": False,
            "auto_configure": False,
        },
    )
    app.add_exception_handler(SSRTError, refuse)
    # Windows' registry may give another type, and browsers then refuse the modules.
    mimetypes.add_type("text/javascript", ".js")
    app.add_middleware(Guard, port=port, access=access)
    app.state.access = access
    app.state.stopping = stopping
    return app


def _listen(port: int | None) -> socket.socket:
    try:
        return socket.create_server((HOST, USUAL_PORT if port is None else port))
    except OSError as error:
        if port is None:
            return _listen(0)
        raise SSRTError(
            f"port {port}: {os.strerror(error.errno or 0)}; choose another with --port"
        ) from error


class Ready(NamedTuple):
    address: str
    one_time_address: str
    """An address for the browser that is opened now, since other accounts can see a program's arguments."""
    folder: Path


def serve(
    port: int | None,
    options: Options,
    home: Path,
    on_ready: Callable[[Ready], None],
    *,
    stops_when_idle: bool = False,
) -> None:
    """Serve until interrupted. Port 0 is any free one, and None is the usual one if that is free."""
    with _listen(port) as listener:
        folder, lock = claim_queue(home)
        with lock:
            port = listener.getsockname()[1]
            app = make_app(port, options, folder)

            class Server(uvicorn.Server):
                def handle_exit(self, sig: int, frame: FrameType | None) -> None:
                    app.state.stopping.set()
                    super().handle_exit(sig, frame)

                async def on_tick(self, counter: int) -> bool:
                    access = app.state.access
                    if stops_when_idle and app.state.queue.summary():
                        access.last_seen = time.monotonic()
                    is_idle = stops_when_idle and time.monotonic() - access.last_seen > IDLE_SECONDS
                    return await super().on_tick(counter) or is_idle

            config = uvicorn.Config(
                app, log_level="warning", ws="none", proxy_headers=False, timeout_graceful_shutdown=5
            )
            write_atomically({folder / "address": f"http://{HOST}:{port}/".encode()}, overwrite=True)
            start = f"http://{HOST}:{port}/?token="
            on_ready(Ready(start + app.state.access.secret, start + app.state.access.ticket, folder))
            Server(config).run([listener])
