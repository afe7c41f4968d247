"""Who may use the page: whoever can read its queue's folder."""

import os
import secrets
import sys
import time
from pathlib import Path

from ssrt.errors import SSRTError
from ssrt.files import take_lock, write_atomically


def make_private(folder: Path) -> None:
    """Create a folder that only its owner can enter, or make an existing one so."""
    folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder.chmod(0o700)


def address_if_running(home: Path) -> str | None:
    """Return the address of the server that has the first queue. The browser has its secret in a cookie."""
    if not (path := home / "queue/address").exists():
        return None
    try:
        with take_lock(path.with_name("lock"), "it is in use"):
            return None
    except SSRTError:
        return path.read_text("ascii")


def _is_own_connection(port: int) -> bool:
    """Tell whether this account opened the loopback connection from `port`. Only Linux needs to know."""
    if sys.platform != "linux":
        return True
    rows = (line.split() for name in ("tcp", "tcp6") for line in _socket_table(name))
    return any(
        row[1].endswith(f":{port:04X}") and int(row[7]) == os.getuid() for row in rows if row[3] == "01"
    )


def _socket_table(name: str) -> list[str]:
    path = Path("/proc/net", name)
    return path.read_text().splitlines()[1:] if path.exists() else []


class Access:
    """A queue's secret, which outlasts restarts, and a ticket for the browser that this server opens.

    Linux shows a program's arguments to every account, so the browser is never given the secret itself.
    """

    def __init__(self, folder: Path) -> None:
        make_private(folder)
        path = folder / "secret"
        if not (path.exists() and len(path.read_bytes()) >= 32):
            write_atomically({path: secrets.token_urlsafe(32).encode()}, overwrite=True)
        self.secret = path.read_text().strip()
        self.last_seen = time.monotonic()
        """When the page last made a request."""
        self.ticket: str | None = secrets.token_urlsafe(32)

    def is_secret(self, text: str) -> bool:
        return secrets.compare_digest(text.encode(), self.secret.encode())

    def admits(self, token: str, client: tuple[str, int] | None) -> bool:
        """Accept the secret, or else the ticket: once, and only from this account."""
        is_ticket = self.ticket and secrets.compare_digest(token.encode(), self.ticket.encode())
        if is_ticket and client and _is_own_connection(client[1]):
            self.ticket = None
            return True
        return self.is_secret(token)
