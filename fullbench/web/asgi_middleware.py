"""What stands between the ASGI server and the applications."""

from typing import Any, cast

from a2wsgi import WSGIMiddleware
from django.conf import settings
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_THREADS = 16
# A request that is too large is read this far, so that its sender gets the answer and not a broken connection.
_DRAINED_BYTES = 64 * 2**20


def on_threads(wsgi: Any) -> ASGIApp:
    """Django's own ASGI handler takes a new thread, and so a new database connection, for each request."""
    return cast(ASGIApp, WSGIMiddleware(wsgi, workers=_THREADS))


def _scheme(scope: Scope) -> str:
    """We speak no TLS, so an https site has a proxy. One that says nothing must not bring endless redirects."""
    if not settings.SECURE_SSL_REDIRECT:
        return str(scope["scheme"])
    return "http" if (b"x-forwarded-proto", b"http") in scope["headers"] else "https"


def when_whole(application: ASGIApp, too_large: ASGIApp) -> ASGIApp:
    """A request takes a thread only once all of it has come, so slow senders cannot hold them all."""

    async def read_first(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await application(scope, receive, send)
        body, size, is_ended = bytearray(), 0, False
        while not is_ended and size < _DRAINED_BYTES:
            if (message := await receive())["type"] == "http.disconnect":
                return None
            size, is_ended = size + len(message.get("body", b"")), not message.get("more_body")
            body += message.get("body", b"") if size <= settings.DATA_UPLOAD_MAX_MEMORY_SIZE else b""
        if size > len(body):
            return await too_large(scope, receive, send)
        waiting: list[Message] = [{"type": "http.request", "body": bytes(body)}]

        async def again() -> Message:
            return waiting.pop() if waiting else await receive()

        # WSGI would read X_Y as X-Y, which a proxy in front may not have.
        kept = [(name, value) for name, value in scope["headers"] if b"_" not in name and name != b"content-length"]
        changed = {"headers": [*kept, (b"content-length", b"%d" % size)], "scheme": _scheme(scope)}
        return await application({**scope, **changed}, again, send)

    return read_first
