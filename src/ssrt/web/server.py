"""Serving the page."""

import mimetypes
import os
import socket
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractContextManager, ExitStack, asynccontextmanager, closing, suppress
from itertools import count
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from ssrt.errors import SSRTError, error_context
from ssrt.files import take_lock
from ssrt.web import words
from ssrt.web.guard import Guard
from ssrt.web.options import Options
from ssrt.web.queue import Queue
from ssrt.web.queue_routes import QueueRoutes
from ssrt.web.reader import Reader
from ssrt.web.store import Missing, Store
from ssrt.web.viewer_routes import ViewerRoutes

HOST = "127.0.0.1"


def claim_queue(home: Path) -> tuple[Path, AbstractContextManager[object]]:
    """Lock the first queue in `home` that no other server has, and return its folder and the lock."""
    with error_context(home):
        for number in count(1):
            folder = home.absolute() / ("queue" if number == 1 else f"queue-{number}")
            with suppress(SSRTError):
                return folder, take_lock(folder / "lock", "it is in use")
    raise AssertionError


def make_app(port: int, options: Options, folder: Path) -> FastAPI:
    """Make the page and its routes, for the queue in `folder`. Work that was broken off goes on."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with ExitStack() as stack:
            reader = stack.enter_context(closing(Reader(store := Store(folder))))
            queue = stack.enter_context(closing(Queue(store, reader, options)))
            app.include_router(QueueRoutes(store, reader, queue, options).router)
            app.include_router(ViewerRoutes(store, reader, options).router)
            app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
            for item in store.in_order():
                if item.state == "reading":
                    reader.read(item)
                elif item.job is not None:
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
    app.add_middleware(Guard, port=port)
    return app


def serve(port: int, options: Options, home: Path, on_ready: Callable[[str, Path], None]) -> None:
    """Serve until interrupted. Port 0 is any free one, and `on_ready` is told the address and the queue."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise SSRTError(
            f"port {port}: {os.strerror(error.errno or 0)}; choose another with --port"
        ) from error
    folder, lock = claim_queue(home)
    with listener, lock:
        port = listener.getsockname()[1]
        app = make_app(port, options, folder)
        config = uvicorn.Config(
            app, log_level="warning", ws="none", proxy_headers=False, timeout_graceful_shutdown=2
        )
        on_ready(f"http://{HOST}:{port}/", folder)
        uvicorn.Server(config).run([listener])
