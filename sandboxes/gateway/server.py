"""Checks each request, forwards it with the real key, and reads the reply as it streams back."""

import hmac
import json
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import httpx

from fullbench import http
from fullbench.text import one_line
from sandboxes import sockets
from sandboxes.gateway.exchange import JsonHandler, Rejected
from sandboxes.gateway.protocol import Reply
from sandboxes.gateway.session import Session

PORT = 8787
URL = f"http://127.0.0.1:{PORT}"
STALL_SECONDS = 600

_CONDITIONS = {401: "key_rejected", 402: "key_rejected", 403: "key_rejected", 408: "outage", 429: "rate_limit"}


@contextmanager
def serving(session: Session) -> Iterator[Path]:
    """The token dies with the block."""
    with (
        http.client(session.route.origin, seconds=STALL_SECONDS) as upstream,
        sockets.on_unix_socket(lambda *args: _Handler(session, upstream, *args)) as socket,
    ):
        try:
            yield socket
        finally:
            session.close()


class _Handler(JsonHandler):
    def __init__(self, session: Session, upstream: httpx.Client, *args: Any) -> None:
        self.session, self.route, self.upstream = session, session.route, upstream
        super().__init__(*args)

    def answer(self) -> None:
        provider, (path, _, query) = self.route.provider, self.path.partition("?")
        offered = self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")
        if not hmac.compare_digest(offered.encode(), self.session.token.encode()):
            raise Rejected(401, "That is not this attempt's token.")
        if path not in (*provider.routes, *provider.free_routes):
            raise Rejected(404, "The gateway does not forward that route.")
        if not self.session.admit():
            raise Rejected(429, "This attempt is sending too many requests.")
        with self.session.turn():
            request = self.read_json()
            if request.get("model") != self.route.model:
                raise Rejected(400, f"This attempt may use only the model {self.route.model}.")
            if not self.session.is_open:
                raise Rejected(400, "This attempt has reached its spending limit, or has ended.")
            removed = provider.restrict(request)
            target = path + ("?beta=true" if query == "beta=true" else "")
            self._forward(target, json.dumps(request).encode(), removed, free=path in provider.free_routes)

    def _forward(self, target: str, body: bytes, removed: list[str], free: bool) -> None:
        provider, reply, error, retry_after = self.route.provider, Reply(), "", 0
        headers = {name: self.headers[name] for name in provider.forwarded_headers if name in self.headers}
        if not all(value.isascii() and value.isprintable() for value in headers.values()):
            raise Rejected(400, "A header is not plain text.")
        headers = {name: value.strip() for name, value in headers.items()} | provider.authorisation(self.route.key)
        headers["content-type"] = "application/json"
        began = False
        try:
            with self.upstream.stream("POST", self.route.origin + target, content=body, headers=headers) as response:
                if response.status_code == 200:
                    began = True
                    self._relay(response, reply)
                else:
                    error, retry_after = self._pass_error_on(response, reply)
        except (httpx.HTTPError, RuntimeError) as failure:
            reply.condition, error = ("outage", f"{provider.title} could not be reached ({type(failure).__name__}).")
            self.close_connection = True
            if not began:
                raise Rejected(502, error) from failure
        finally:
            if not free:
                self.session.record(reply, removed, error, retry_after)

    def _relay(self, response: httpx.Response, reply: Reply) -> None:
        kind = response.headers.get("content-type", "application/json")
        streamed, pending = "event-stream" in kind, b""
        self._try(self.begin_stream, kind)
        # A reply is paid for whether or not the client stays to hear it, so it is read to its end.
        for chunk in response.iter_bytes():
            pending += chunk
            if streamed:
                *lines, pending = pending.split(b"\n")
                for line in lines:
                    if line.startswith(b"data:"):
                        self._read(line[5:], reply)
            if chunk:
                self._try(self.send_chunk, chunk)
        self._read(pending.removeprefix(b"data:"), reply)
        if not reply.complete:
            reply.condition = "cut_short"
        self._try(self.send_chunk, b"")

    def _read(self, data: bytes, reply: Reply) -> None:
        with suppress(ValueError, AttributeError, TypeError):
            self.route.provider.read(json.loads(data), reply)

    def _pass_error_on(self, response: httpx.Response, reply: Reply) -> tuple[str, int]:
        status, wait = response.status_code, response.headers.get("retry-after", "")
        reply.condition = _CONDITIONS.get(status, "outage" if status >= 500 else "")
        body = response.read().replace(self.route.key.encode(), b"[key]")
        headers = {"retry-after": wait} if wait.isdecimal() else {}
        if reply.condition == "key_rejected":
            # Providers quote a part of the key that they turn away.
            body = json.dumps({"type": "error", "error": {"message": "The provider rejected the key."}}).encode()
            headers["x-should-retry"] = "false"
        self._try(self.send_whole, status, body, headers)
        said = one_line(body.decode(errors="replace"))[:300]
        return f"{self.route.provider.title} answered {status}: {said}", min(int(headers.get("retry-after", 0)), 3600)

    def _try(self, send: Callable[..., None], *args: Any) -> None:
        try:
            send(*args)
        except OSError:
            self.close_connection = True
