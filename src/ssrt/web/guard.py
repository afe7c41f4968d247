"""Keeping other accounts, other sites and oversized requests away from the page's server."""

import asyncio
import time
from contextlib import suppress

from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.responses import JSONResponse, PlainTextResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ssrt.web.access import Access

UPLOAD_BYTES, OTHER_BYTES = 4 << 30, 1 << 20
"""The most bytes in one uploaded file, and in any other request."""
COOKIE_SECONDS = 365 * 86_400

_HEADERS = {
    "Content-Security-Policy": "default-src 'self'; frame-ancestors 'none'; base-uri 'none'",
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


class Guard:
    """Middleware that checks the secret, the Host (against DNS rebinding) and the Origin."""

    def __init__(self, app: ASGIApp, port: int, access: Access) -> None:
        self.app = app
        self.hosts = {f"{name}:{port}".removesuffix(":80") for name in ("127.0.0.1", "localhost")}
        self._access = access
        self._cookie = f"ssrt-{port}"  # Browsers share cookies among a host's ports.

    def _refusal(self, request: HTTPConnection, *, is_admitted: bool) -> tuple[int, str] | None:
        headers = request.headers
        host = headers.get("host", "").lower()
        length = headers.get("content-length", "0")
        if host not in self.hosts or headers.get("origin", f"http://{host}") != f"http://{host}":
            return 403, "only ssrt's own page may use this server"
        if not is_admitted:
            return 403, "this page is private; open the whole address that “ssrt ui” printed"
        if "transfer-encoding" in headers or not length.isdecimal():
            return 411, "a request must state its length"
        if int(length) > (UPLOAD_BYTES if request.scope["method"] == "PUT" else OTHER_BYTES):
            return (
                413,
                f"the page takes files of up to {UPLOAD_BYTES >> 30} GB; the command takes larger ones",
            )
        return None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)
        request = HTTPConnection(scope)
        has_token = self._access.admits(request.query_params.get("token", ""), request.client)
        has_cookie = self._access.is_secret(request.cookies.get(self._cookie, ""))
        refusal = self._refusal(request, is_admitted=has_token or has_cookie)
        if not refusal:
            self._access.last_seen = time.monotonic()
        added = Response(headers=_HEADERS)
        if has_token and not refusal:
            added.set_cookie(self._cookie, self._access.secret, COOKIE_SECONDS, httponly=True, samesite="lax")

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                del added.headers["content-length"]
                MutableHeaders(scope=message).update(added.headers)
            await send(message)

        app = self.app
        if refusal:
            status, words = refusal
            is_for_a_person = scope["path"] == "/"
            app = (
                PlainTextResponse(f"ssrt: {words}", status)
                if is_for_a_person
                else JSONResponse({"detail": words}, status)
            )
        with suppress(asyncio.CancelledError):  # The server is stopping, and would log that as a fault.
            await app(scope, receive, send_with_headers)
