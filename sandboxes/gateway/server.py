"""Serves the gateway to one sandbox: checks each request, filters it, and hands it to the forwarder."""

import hmac
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, quote, unquote

import httpx
from django.conf import settings

from fullbench.host import http
from fullbench.util.text import one_line
from sandboxes.gateway.forwarder import Forwarder
from sandboxes.gateway.json_http import JsonHandler, RequestRejected, encode_json
from sandboxes.gateway.session import GatewaySession
from sandboxes.network import socket_servers
from sandboxes.providers.protocol import WireFormat

PORT = 8787
# The gateway's address inside a sandbox.
URL = f"http://127.0.0.1:{PORT}"
_GEMINI_MODEL = re.compile(r"/v1(?:beta)?/models/(.*):")
_NOT_FORWARDED = "The gateway does not forward that route."


@contextmanager
def serve_gateway(session: GatewaySession, agent_seconds: float = 1800) -> Iterator[Path]:
    """Serves the gateway on a Unix socket and yields its path. The session's token expires when the block ends.

    `agent_seconds` is the agent's time limit. It is used only to judge, when the block ends, whether a reply that is
    still under way has stalled.
    """
    route = session.route
    with (
        http.create_client(route.origin, seconds=settings.STALL_SECONDS, only_public=route.only_public) as upstream,
        socket_servers.serve_on_unix_socket(lambda *args: _Handler(session, upstream, *args)) as socket,
    ):
        try:
            yield socket
        finally:
            # A client may give up on a silent stream, or run out of time, before we do.
            session.close(stall_seconds=min(settings.STALL_SECONDS, agent_seconds) * 0.4)


class _Handler(JsonHandler):
    def __init__(self, session: GatewaySession, upstream: httpx.Client, *args: Any) -> None:
        self.session = session
        self.route = session.route
        self.provider = session.route.provider
        self.upstream = upstream
        super().__init__(*args)

    def handle_post(self) -> None:
        try:
            self._check_and_forward()
        except RequestRejected as rejection:
            self.session.note_rejection(f"{self._describe_request()}: {rejection}")
            raise

    def do_GET(self) -> None:
        self.session.note_rejection(f"{self._describe_request()}: {_NOT_FORWARDED}")
        super().do_GET()

    def _describe_request(self) -> str:
        return one_line(f"{self.command} {self.path.partition('?')[0]}")[:200]

    def _check_and_forward(self) -> None:
        self._require_token()
        api_route = self._match_route()
        if not self.session.admit(self.headers.get("user-agent", "")):
            raise RequestRejected(429, "This attempt is sending too many requests.")
        headers = self._upstream_headers()
        with self.session.call(is_free=api_route in self.provider.free_routes) as call:
            request = self.read_json()
            if "MODEL" not in api_route and request.get("model") != self.route.model:
                raise RequestRejected(400, f"This attempt may use only the model {self.route.model}.")
            if not self.session.is_open:
                raise RequestRejected(400, "This attempt has reached its spending limit, or has ended.")
            call.removed = self.provider.filter_request(request, self.route.upstream)
            if request.get("stream") is not None:
                # A provider might read any other value differently from us.
                request["stream"] = bool(request["stream"])
            call.is_streamed = "stream" in api_route or bool(request.get("stream"))
            url = self._upstream_url(api_route)
            outgoing = self.upstream.build_request("POST", url, content=encode_json(request), headers=headers)
            listeners = [] if call.is_free else self.session.listeners
            for listener in listeners:
                call.events = []
                listener.on_request(request)
            Forwarder(self.session, call, self).forward(self.upstream, outgoing)
            for listener in listeners:
                listener.on_reply(call)

    def _require_token(self) -> None:
        token = (
            self.headers.get("x-api-key")
            or self.headers.get("x-goog-api-key")
            or self.headers.get("authorization", "").removeprefix("Bearer ")
            or dict(parse_qsl(self.path.partition("?")[2])).get("key", "")
        )
        if not hmac.compare_digest(token.encode(), self.session.token.encode()):
            raise RequestRejected(401, "That is not this attempt's token.")

    def _match_route(self) -> str:
        """Returns the provider's API path template that the request matches.

        In a template, the word MODEL stands for the model's name. Raises RequestRejected, with status 404, if the
        request matches no path that the gateway forwards.
        """
        path = unquote(self.path.partition("?")[0])
        for api_route in (*self.provider.routes, *self.provider.free_routes):
            if api_route.replace("MODEL", self.route.model) == path:
                return api_route
        named = _GEMINI_MODEL.match(path) if self.provider.wire == WireFormat.GEMINI else None
        if named and named[1] != self.route.model:
            raise RequestRejected(400, f"This attempt may use only the model {self.route.model}.")
        raise RequestRejected(404, _NOT_FORWARDED)

    def _upstream_url(self, api_route: str) -> str:
        path = self.provider.upstream_path(api_route).replace("MODEL", quote(self.route.model, safe=""))
        query = "?beta=true" if self.path.partition("?")[2] == "beta=true" and "?" not in path else ""
        return self.route.origin + path + query

    def _upstream_headers(self) -> dict[str, str]:
        """Returns the headers for the provider, with the real API key in place of the sandbox's token."""
        names = self.provider.forwarded_headers
        forwarded = {name: self.headers[name].strip() for name in names if name in self.headers}
        if not all(value.isascii() and value.isprintable() and len(value) < 2000 for value in forwarded.values()):
            raise RequestRejected(400, "A header is too long, or not plain text.")
        return {
            **forwarded,
            "content-type": "application/json",
            **self.provider.extra_headers,
            **self.provider.auth_headers(self.route.key),
            **self.route.key_headers,
        }
