"""The studio's socket and address."""

import ipaddress
import secrets
import socket
from collections.abc import Callable
from urllib.parse import quote

import uvicorn

from boxpaint.errors import BoxpaintError
from boxpaint.studio.catalog import Catalog

SHORTEST_TOKEN = 12


class Server:
    """Binds at once, so that a port in use is known before the model loads."""

    def __init__(self, host: str, port: int, token: str | None) -> None:
        if token is not None and len(token) < SHORTEST_TOKEN:
            raise BoxpaintError(
                f"A token needs {SHORTEST_TOKEN} characters or more. Leave it out for a random one."
            )
        try:
            self.socket = socket.create_server(
                (host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET
            )
        except OSError as error:
            raise BoxpaintError(
                f"Cannot listen on {host}:{port}: {error.strerror}. Give another --port."
            ) from None
        bound, self.port = self.socket.getsockname()[:2]
        self.bound = ipaddress.ip_address(bound)
        self.token = access_token(self.bound.is_loopback, token)
        self.uvicorn: uvicorn.Server | None = None

    @property
    def address(self) -> str:
        host = f"[{self.bound}]" if self.bound.version == 6 else str(self.bound)
        host = socket.gethostname() if self.bound.is_unspecified else host
        # A fragment is never sent, so the token stays out of logs.
        return f"http://{host}:{self.port}/" + (f"#token={quote(self.token, '')}" if self.token else "")

    def run(self, catalog: Catalog, on_ready: Callable[[str], None]) -> None:
        from boxpaint.studio.api import make_app

        hosts = {"localhost", "127.0.0.1", "::1", str(self.bound)}
        app = make_app(catalog, self.token, hosts, lambda: bool(self.uvicorn and self.uvicorn.should_exit))
        self.uvicorn = uvicorn.Server(
            uvicorn.Config(app, log_level="warning", timeout_graceful_shutdown=5, ws="none")
        )
        on_ready(self.address)
        self.uvicorn.run([self.socket])


def access_token(is_loopback: bool, given: str | None) -> str | None:
    return given or (None if is_loopback else secrets.token_urlsafe(24))
