"""The ASGI layers between uvicorn and the applications."""

from typing import Any, cast

from a2wsgi import WSGIMiddleware
from django.conf import settings
from starlette.types import ASGIApp, Message, Receive, Scope, Send

_THREADS = 16
# An oversized request is read this far, so that its sender gets the response and not a broken connection.
_MAX_DRAINED_BYTES = 64 * 2**20


def run_on_threads(wsgi_application: Any) -> ASGIApp:
    """Serves a WSGI application on a fixed pool of threads, which keep their database connections.

    Django's own ASGI handler would take a new thread, and so a new connection, for each request.
    """
    return cast(ASGIApp, WSGIMiddleware(wsgi_application, workers=_THREADS))


def buffer_requests(application: ASGIApp, too_large: ASGIApp) -> ASGIApp:
    """Wraps an ASGI application so that it gets a request only once the whole body has arrived.

    This keeps slow senders from occupying every thread. A request whose body is over DATA_UPLOAD_MAX_MEMORY_SIZE bytes
    goes to `too_large` instead. The wrapper also drops headers with an underscore in their names, and sets the
    request's scheme to the one that the visitor used.
    """

    async def buffered(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http":
            return await application(scope, receive, send)
        body = bytearray()
        size = 0
        has_more = True
        while has_more and size < _MAX_DRAINED_BYTES:
            message = await receive()
            if message["type"] == "http.disconnect":
                return None
            chunk = message.get("body", b"")
            has_more = message.get("more_body", False)
            size += len(chunk)
            if size <= settings.DATA_UPLOAD_MAX_MEMORY_SIZE:
                body += chunk
        if size > len(body):
            return await too_large(scope, receive, send)
        scope = {**scope, "headers": _safe_headers(scope, size), "scheme": _scheme(scope)}
        return await application(scope, replay({"type": "http.request", "body": bytes(body)}, receive), send)

    return buffered


def replay(message: Message, receive: Receive) -> Receive:
    """Returns an ASGI `receive` function that returns `message` on its first call, and calls `receive` after that."""
    pending = [message]

    async def receive_with_replay() -> Message:
        return pending.pop() if pending else await receive()

    return receive_with_replay


def _safe_headers(scope: Scope, body_size: int) -> list[tuple[bytes, bytes]]:
    # WSGI would read the header X_Y as X-Y, which would get it past a proxy that removes X-Y.
    headers = [(name, value) for name, value in scope["headers"] if b"_" not in name and name != b"content-length"]
    return [*headers, (b"content-length", b"%d" % body_size)]


def _scheme(scope: Scope) -> str:
    """Returns "http" or "https", whichever the visitor used for this request.

    A site that redirects to https assumes https, unless the X-Forwarded-Proto header says http.
    """
    if not settings.SECURE_SSL_REDIRECT:
        return str(scope["scheme"])
    # Fullbench speaks no TLS, so an https site has a proxy. One that sends no header must not cause endless redirects.
    return "http" if (b"x-forwarded-proto", b"http") in scope["headers"] else "https"
