"""The HTTP that the gateway and the scripted provider both speak."""

import json
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from typing import Any

from pydantic_core import PydanticSerializationError, from_json, to_json

from sandboxes.providers.protocol import Json

MOST_REQUEST_BYTES = 32 * 2**20


class Rejected(Exception):
    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def decoded(body: bytes) -> Any:
    """The first way is several times quicker, but takes neither half a surrogate pair nor very deep nesting."""
    try:
        return from_json(body)
    except ValueError:
        return json.loads(body)


def encoded(request: Json) -> bytes:
    """It has two ways for the same reason."""
    try:
        return to_json(request)
    except PydanticSerializationError:
        return json.dumps(request).encode()


def error_body(status: int, message: str) -> bytes:
    """Returns an error in the form that all the clients can read."""
    kind = {401: "authentication_error", 429: "rate_limit_error"}.get(status, "invalid_request_error")
    error = {"type": "api_error" if status >= 500 else kind, "message": message}
    return json.dumps({"type": "error", "error": error}).encode()


class JsonHandler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def answer(self) -> None:
        raise NotImplementedError

    def do_POST(self) -> None:
        try:
            self.answer()
        except Rejected as error:
            # The request's body may be unread, so the connection cannot be used again.
            self.send_whole(error.status, error_body(error.status, str(error)), {"connection": "close"})

    def do_GET(self) -> None:
        self.send_whole(404, b"", {"connection": "close"})

    do_HEAD = do_PUT = do_DELETE = do_GET

    def read_json(self) -> Json:
        length = self.headers.get("content-length", "")
        if not (length.isascii() and length.isdigit()):
            raise Rejected(411, "The request must give its length.")
        if len(length) > 10 or int(length) > MOST_REQUEST_BYTES:
            raise Rejected(413, f"The request is over {MOST_REQUEST_BYTES:,} bytes.")
        try:
            request = decoded(self.rfile.read(int(length)))
        except (ValueError, RecursionError):
            request = None
        if not isinstance(request, dict):
            raise Rejected(400, "The request must be a JSON object.")
        return request

    def tell(self, send: Callable[..., None], *args: Any) -> None:
        """Calls one of the methods that send, and goes on even if the client has gone."""
        try:
            send(*args)
        except OSError:
            self.close_connection = True

    def send_whole(self, status: int, body: bytes, headers: dict[str, str] | None = None) -> None:
        self._begin(status, {"content-type": "application/json", **(headers or {}), "content-length": str(len(body))})
        self.wfile.write(body)

    def begin_stream(self, content_type: str = "text/event-stream") -> None:
        self._begin(200, {"content-type": content_type, "transfer-encoding": "chunked"})

    def send_chunk(self, chunk: bytes) -> None:
        """An empty one ends the stream."""
        self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def _begin(self, status: int, headers: dict[str, str]) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass
