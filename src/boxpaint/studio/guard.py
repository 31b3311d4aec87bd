"""What every request passes first: who may ask, how much, and how many at once."""

import asyncio
import secrets
from collections import Counter
from collections.abc import Collection
from urllib.parse import unquote_to_bytes, urlsplit

from starlette.datastructures import Headers, MutableHeaders
from starlette.exceptions import HTTPException
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

# The largest photo comes back from an edit as a PNG of up to 128 MiB in base64, and must fit again.
MAX_BODY_BYTES = 160 * 2**20
UPLOAD_PAUSE_SECONDS = 30
# Of each kind, running or waiting.
MAX_REQUESTS = 8
HEADERS = {
    "Content-Security-Policy": (
        "default-src 'self'; connect-src 'self' data:; img-src 'self' data: blob:; frame-ancestors 'none'"
    ),
    "X-Content-Type-Options": "nosniff",
    "Referrer-Policy": "no-referrer",
    "Cache-Control": "no-cache",
}
TOO_LARGE = f"The request is larger than the limit of {MAX_BODY_BYTES >> 20} MiB."


class Guard:
    def __init__(self, app: ASGIApp, token: str | None, hosts: Collection[str]) -> None:
        self.app, self.token, self.hosts = app, token, hosts
        self.open: Counter[bool] = Counter()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await self.app(scope, receive, send)

        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(HEADERS)
            await send(message)

        posts, draws = scope["method"] == "POST", scope["path"] not in ("/api/open", "/api/annotations")
        refusal = self._refusal(Headers(scope=scope), scope["path"])
        if not refusal and posts and self.open[draws] >= MAX_REQUESTS:
            refusal = 429, "The studio is busy. Try again in a moment."
        if refusal:
            response = JSONResponse(
                {"error": refusal[1]}, refusal[0], {"Retry-After": "1"} if refusal[0] == 429 else {}
            )
            return await response(scope, receive, send_with_headers)
        self.open[draws] += posts
        try:
            await self.app(scope, _bounded(receive), send_with_headers)
        finally:
            self.open[draws] -= posts

    def _refusal(self, headers: Headers, path: str) -> tuple[int, str] | None:
        host, origin = headers.get("host", ""), headers.get("origin")
        # Without a token, the name is all that tells this machine from a site that points its DNS here.
        if not self.token and _host_name(host) not in self.hosts:
            return 403, "The studio answers only to localhost."
        if origin is not None and origin not in (f"http://{host}", f"https://{host}"):
            return 403, "The studio takes no requests from other sites."
        if self.token and path.startswith("/api/"):
            given = headers.get("authorization", "").removeprefix("Bearer ").encode("latin-1")
            # A browser cannot put every character in a header, so the page sends the token percent-encoded.
            spellings = given, unquote_to_bytes(given)
            if not any(secrets.compare_digest(one, self.token.encode()) for one in spellings):
                return 401, "The token is missing or wrong. Open the address that the studio printed."
        length = headers.get("content-length", "0")
        return (413, TOO_LARGE) if length.isdecimal() and int(length) > MAX_BODY_BYTES else None


def _host_name(host: str) -> str | None:
    try:
        return urlsplit(f"//{host}").hostname
    except ValueError:
        return None


def _bounded(receive: Receive) -> Receive:
    """For bodies that state no length, or never end."""
    received, uploading = 0, True

    async def bounded() -> Message:
        nonlocal received, uploading
        try:
            message = await asyncio.wait_for(receive(), UPLOAD_PAUSE_SECONDS if uploading else None)
        except TimeoutError:
            raise HTTPException(408, "The upload stalled.") from None
        received, uploading = received + len(message.get("body", b"")), message.get("more_body", False)
        if received > MAX_BODY_BYTES:
            raise HTTPException(413, TOO_LARGE)
        return message

    return bounded
