"""Checks each request that comes out of a sandbox, and hands those that may go on to `forwarding`."""

import hmac
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

import httpx
from django.conf import settings

from fullbench.host import http
from sandboxes.gateway.forwarder import Forwarding
from sandboxes.gateway.json_http import JsonHandler, Rejected, encoded
from sandboxes.gateway.session import GatewaySession
from sandboxes.network import socket_servers

PORT = 8787
URL = f"http://127.0.0.1:{PORT}"


@contextmanager
def serve_gateway(session: GatewaySession, agent_seconds: float = 1800) -> Iterator[Path]:
    """The token dies with the block."""
    with (
        http.create_client(
            session.route.origin, seconds=settings.STALL_SECONDS, only_public=session.route.only_public
        ) as upstream,
        socket_servers.serve_on_unix_socket(lambda *args: _Handler(session, upstream, *args)) as socket,
    ):
        try:
            yield socket
        finally:
            # A client may give up on a silent stream, or run out of time, before we do.
            session.close(stall_seconds=min(settings.STALL_SECONDS, agent_seconds) * 0.4)


class _Handler(JsonHandler):
    def __init__(self, session: GatewaySession, upstream: httpx.Client, *args: Any) -> None:
        self.session, self.route, self.upstream = session, session.route, upstream
        super().__init__(*args)

    def answer(self) -> None:
        provider, (path, _, query) = self.route.provider, self.path.partition("?")
        offered = self.headers.get("x-api-key") or self.headers.get("authorization", "").removeprefix("Bearer ")
        if not hmac.compare_digest(offered.encode(), self.session.token.encode()):
            raise Rejected(401, "That is not this attempt's token.")
        routes = {each.replace("MODEL", self.route.model): each for each in (*provider.routes, *provider.free_routes)}
        if not (route := routes.get(unquote(path))):
            raise Rejected(404, "The gateway does not forward that route.")
        if not self.session.admit(self.headers.get("user-agent", "")):
            raise Rejected(429, "This attempt is sending too many requests.")
        headers = self._headers()
        with self.session.call(is_free=route in provider.free_routes) as call:
            request = self.read_json()
            if "MODEL" not in route and request.get("model") != self.route.model:
                raise Rejected(400, f"This attempt may use only the model {self.route.model}.")
            if not self.session.is_open:
                raise Rejected(400, "This attempt has reached its spending limit, or has ended.")
            call.removed = provider.restrict(request, self.route.upstream)
            if request.get("stream") is not None:
                # A provider might read any other value otherwise than we do.
                request["stream"] = bool(request["stream"])
            call.is_streamed = route.endswith("-stream") or bool(request.get("stream"))
            path = provider.target(route).replace("MODEL", quote(self.route.model, safe=""))
            url = self.route.origin + path + ("?beta=true" if query == "beta=true" else "")
            outgoing = self.upstream.build_request("POST", url, content=encoded(request), headers=headers)
            Forwarding(self.session, call, self).send(self.upstream, outgoing)

    def _headers(self) -> dict[str, str]:
        provider = self.route.provider
        given = {name: self.headers[name].strip() for name in provider.forwarded_headers if name in self.headers}
        if not all(value.isascii() and value.isprintable() and len(value) < 2000 for value in given.values()):
            raise Rejected(400, "A header is too long, or not plain text.")
        ours = {"content-type": "application/json", **provider.own_headers, **provider.auth_headers(self.route.key)}
        return {**given, **ours, **self.route.key_headers}
