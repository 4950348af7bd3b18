"""Sends /mcp, /a2a and the agent card to their SDKs, once the request has shown a token, and the rest to the site."""

import logging
import threading
from functools import cache
from importlib import import_module

from django.conf import settings
from django.db import Error
from django.http.request import split_domain_port, validate_host
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from fullbench.agent_api import dispatch
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import sqlite_file
from fullbench.util import json_limits
from fullbench.web import proxies
from fullbench.workspaces import api_tokens

logger = logging.getLogger(__name__)

MCP_PATH, A2A_PATH, CARD_PATH = "/mcp", "/a2a", "/.well-known/agent-card.json"
# Where the SDKs' handlers find who is asking.
CALLER = "fullbench.caller"

_MODULES = {MCP_PATH: "mcp_server", A2A_PATH: "a2a_server", CARD_PATH: "a2a_server"}
_STATUSES = {
    Code.BAD_TOKEN: 401,
    Code.WRONG_ORIGIN: 403,
    Code.WRONG_HOST: 421,
    Code.REQUEST_TOO_LARGE: 413,
    Code.INFRA_ERROR: 503,
}
_loading = threading.Lock()


def beside(website: ASGIApp) -> ASGIApp:
    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "http" or (path := scope["path"].rstrip("/")) not in _MODULES:
            await website(scope, receive, send)
            return
        # The bridge has read the whole request, and gives it as one message.
        waiting = [await receive()]

        async def receive_again() -> Message:
            return waiting.pop() if waiting else await receive()

        try:
            application, caller = await dispatch.off_the_loop(_admit, path, scope, waiting[0].get("body", b""))
        except Refusal as refusal:
            application, caller = refusing(refusal), None
        await application({**scope, "path": path, CALLER: caller}, receive_again, send)

    return route


def too_large() -> ASGIApp:
    message = f"A request may have {settings.DATA_UPLOAD_MAX_MEMORY_SIZE:,} bytes."
    return refusing(Refusal(Code.REQUEST_TOO_LARGE, message, "Send less at a time."))


def refusing(refusal: Refusal) -> ASGIApp:
    """As a JSON-RPC error, which both protocols' clients can show."""
    error = {"code": -32600, "message": f"{refusal.code}: {refusal}", "data": dispatch.error_of(refusal)["error"]}
    headers = {"WWW-Authenticate": 'Bearer realm="Fullbench"'} if refusal.code == Code.BAD_TOKEN else None
    return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, _STATUSES[refusal.code], headers)


def _admit(path: str, scope: Scope, body: bytes) -> tuple[ASGIApp, api_tokens.Caller | None]:
    headers = Headers(scope=scope)
    proxies.notice_untrusted((scope.get("client") or [""])[0], headers)
    if not _is_ours(headers.get("host", "")):
        raise Refusal(Code.WRONG_HOST, "This site is not at that host name.", "Use the address in FULLBENCH_ORIGIN.")
    caller = None if path == CARD_PATH else _caller(headers)
    # The SDKs parse a request on the event loop, where every other request waits for them.
    json_limits.require_at_most(body, dispatch.MOST_VALUES)
    with _loading:
        return _application(_MODULES[path]), caller


def _caller(headers: Headers) -> api_tokens.Caller:
    if "origin" in headers and not _is_ours(headers["origin"].partition("://")[2]):
        raise Refusal(Code.WRONG_ORIGIN, "Another site's script may not call this.", "Send no Origin header.")
    scheme, _, token = headers.get("authorization", "").strip().partition(" ")
    if scheme.lower() != "bearer" or not token:
        step = "Send `Authorization: Bearer TOKEN`, with one from the workspace's API tokens page."
        raise Refusal(Code.BAD_TOKEN, "This takes an API token.", step)
    try:
        sqlite_file.require_present()
        return api_tokens.authenticate(token)
    except (Error, sqlite_file.Lost) as error:
        logger.error("%s", sqlite_file.explain(error) or error)
        raise Refusal(Code.INFRA_ERROR, "The database did not answer.", "Try again in a moment.") from error


def _is_ours(host: str) -> bool:
    return validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS)


@cache
def _application(module: str) -> ASGIApp:
    """An SDK takes a second or two to load, which a site that no agent uses need not wait for."""
    application: ASGIApp = import_module(f"{__package__}.{module}").application()
    return application
