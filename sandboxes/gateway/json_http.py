"""The base of the HTTP handlers of the gateway and the scripted provider, which take JSON and may stream replies."""

import json
from collections.abc import Callable
from http.server import BaseHTTPRequestHandler
from typing import Any

from pydantic_core import PydanticSerializationError, from_json, to_json

from sandboxes.providers.protocol import Json

MAX_REQUEST_BYTES = 32 * 2**20


class RequestRejected(Exception):
    """A request is refused, with this HTTP status and message."""

    def __init__(self, status: int, message: str) -> None:
        super().__init__(message)
        self.status = status


def decode_json(body: bytes) -> Any:
    """Parses JSON with pydantic, which is several times faster, or else with the standard library.

    pydantic takes neither half a surrogate pair nor very deep nesting.
    """
    try:
        return from_json(body)
    except ValueError:
        return json.loads(body)


def encode_json(request: Json) -> bytes:
    """Serialises JSON with pydantic, or with the standard library if pydantic cannot."""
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
    """An HTTP handler that takes only POST requests. A subclass implements `handle_post`."""

    protocol_version = "HTTP/1.1"

    def handle_post(self) -> None:
        """Answers one request. Raises RequestRejected to answer with an error."""
        raise NotImplementedError

    def do_POST(self) -> None:
        try:
            self.handle_post()
        except RequestRejected as error:
            # The request's body may be unread, so the connection cannot be used again.
            self.send_body(error.status, error_body(error.status, str(error)), {"connection": "close"})

    def do_GET(self) -> None:
        self.send_body(404, b"", {"connection": "close"})

    do_HEAD = do_PUT = do_DELETE = do_GET

    def read_json(self) -> Json:
        """Returns the request's body. Raises RequestRejected unless it is a JSON object within the size limit."""
        length = self.headers.get("content-length", "")
        if not (length.isascii() and length.isdigit()):
            raise RequestRejected(411, "The request must give its length.")
        if len(length) > 10 or int(length) > MAX_REQUEST_BYTES:
            raise RequestRejected(413, f"The request is over {MAX_REQUEST_BYTES:,} bytes.")
        try:
            request = decode_json(self.rfile.read(int(length)))
        except (ValueError, RecursionError):
            request = None
        if not isinstance(request, dict):
            raise RequestRejected(400, "The request must be a JSON object.")
        return request

    def try_send(self, send: Callable[..., None], *args: Any) -> None:
        """Calls `send` with `args`. If the client has gone, marks the connection for closing and does not raise."""
        try:
            send(*args)
        except OSError:
            self.close_connection = True

    def send_body(self, status: int, body: bytes, headers: dict[str, str] | None = None) -> None:
        self._send_head(
            status, {"content-type": "application/json", **(headers or {}), "content-length": str(len(body))}
        )
        self.wfile.write(body)

    def begin_stream(self, content_type: str = "text/event-stream") -> None:
        self._send_head(200, {"content-type": content_type, "transfer-encoding": "chunked"})

    def send_chunk(self, chunk: bytes) -> None:
        """Sends one chunk of a streamed response. An empty chunk ends the stream."""
        self.wfile.write(b"%x\r\n%s\r\n" % (len(chunk), chunk))

    def _send_head(self, status: int, headers: dict[str, str]) -> None:
        self.send_response_only(status)
        for name, value in headers.items():
            self.send_header(name, value)
        self.end_headers()

    def log_message(self, format: str, *args: Any) -> None:
        pass
