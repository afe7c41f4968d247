"""Serving the page, and clearing up after it."""

import os
import socket
import tempfile
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from pathlib import Path

import uvicorn
from fastapi import FastAPI
from fastapi.responses import JSONResponse
from fastapi.staticfiles import StaticFiles

from ssrt.errors import SSRTError
from ssrt.jobs.models import Models
from ssrt.model.config import SCALES
from ssrt.upscaler import BICUBIC
from ssrt.web.guard import Guard
from ssrt.web.routes import Choice, Desk

HOST = "127.0.0.1"

CHOICES = [
    Choice("Automatic", None, SCALES),
    Choice("Photo: for what cameras save", "photo", SCALES),
    Choice("Clean: for sharp, lossless pictures", "clean", SCALES),
    Choice("Bicubic: no network", BICUBIC, SCALES),
]

MakeModels = Callable[[str | None, int], Models]


def make_app(port: int, choices: list[Choice], make_models: MakeModels) -> FastAPI:
    """The page and its routes. Its temporary folder lasts from its start to its shutdown."""

    @asynccontextmanager
    async def lifespan(app: FastAPI) -> AsyncIterator[None]:
        with tempfile.TemporaryDirectory(prefix="ssrt-ui-") as folder:
            desk = Desk(Path(folder), choices, make_models)
            app.include_router(desk.router())
            app.mount("/", StaticFiles(directory=Path(__file__).with_name("static"), html=True))
            try:
                yield
            finally:
                desk.close()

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
    app.add_exception_handler(SSRTError, lambda _, error: JSONResponse({"detail": str(error)}, 400))
    app.add_middleware(Guard, port=port)
    return app


def serve(port: int, choices: list[Choice], make_models: MakeModels, on_ready: Callable[[str], None]) -> None:
    """Serve until interrupted. Port 0 is any free one, and `on_ready` is told the address."""
    try:
        listener = socket.create_server((HOST, port))
    except OSError as error:
        raise SSRTError(
            f"port {port}: {os.strerror(error.errno or 0)}; choose another with --port"
        ) from error
    with listener:
        port = listener.getsockname()[1]
        app = make_app(port, choices, make_models)
        config = uvicorn.Config(
            app, log_level="warning", ws="none", proxy_headers=False, timeout_graceful_shutdown=2
        )
        on_ready(f"http://{HOST}:{port}/")
        uvicorn.Server(config).run([listener])
