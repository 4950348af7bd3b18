"""Routes requests for /mcp, /a2a and the A2A agent card to the MCP or A2A server, and all others to the website.

It first checks an agent request's host name and size and, except for the agent card, its origin and API token.
"""

import logging
import threading
from functools import cache
from importlib import import_module

from django.conf import settings
from django.db import Error
from django.http.request import split_domain_port, validate_host
from starlette.datastructures import Headers
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from fullbench.agent_api import dispatch
from fullbench.agent_api.error_results import database_unavailable, error_result
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.host import sqlite_file
from fullbench.util import json_limits
from fullbench.web import asgi_middleware, proxies
from fullbench.workspaces import api_tokens

logger = logging.getLogger(__name__)

MCP_PATH = "/mcp"
A2A_PATH = "/a2a"
CARD_PATH = "/.well-known/agent-card.json"
# The key of the ASGI scope under which the SDKs' handlers find the caller.
CALLER_KEY = "fullbench.caller"

_MODULE_BY_PATH = {MCP_PATH: "mcp_server", A2A_PATH: "a2a_server", CARD_PATH: "a2a_server"}
_STATUS_BY_CODE = {
    Code.BAD_TOKEN: 401,
    Code.WRONG_ORIGIN: 403,
    Code.WRONG_HOST: 421,
    Code.REQUEST_TOO_LARGE: 413,
    Code.INFRA_ERROR: 503,
}
_loading_lock = threading.Lock()


def with_agent_api(website: ASGIApp) -> ASGIApp:
    """Returns an ASGI application that serves the agent API's paths, and passes every other request to the website."""

    async def route(scope: Scope, receive: Receive, send: Send) -> None:
        path = scope["path"].rstrip("/") if scope["type"] == "http" else ""
        if path not in _MODULE_BY_PATH:
            await website(scope, receive, send)
            return
        # `asgi_middleware.buffer_requests` has read the whole request, and gives it as one message.
        message = await receive()
        caller = None
        try:
            application, caller = await dispatch.run_in_thread(_admit, path, scope, message.get("body", b""))
        except Refusal as refusal:
            application = _error_response(refusal)
        await application({**scope, "path": path, CALLER_KEY: caller}, asgi_middleware.replay(message, receive), send)

    return route


def too_large_response() -> ASGIApp:
    """Returns a JSON-RPC error response, with status 413, for a request body over DATA_UPLOAD_MAX_MEMORY_SIZE bytes."""
    message = f"A request may have {settings.DATA_UPLOAD_MAX_MEMORY_SIZE:,} bytes."
    return _error_response(Refusal(Code.REQUEST_TOO_LARGE, message, "Send less at a time."))


def _error_response(refusal: Refusal) -> ASGIApp:
    """Returns an HTTP response that holds a refusal as a JSON-RPC error, which both MCP and A2A clients can show."""
    error = {"code": -32600, "message": f"{refusal.code}: {refusal}", "data": error_result(refusal)["error"]}
    headers = {"WWW-Authenticate": 'Bearer realm="Fullbench"'} if refusal.code == Code.BAD_TOKEN else None
    return JSONResponse({"jsonrpc": "2.0", "id": None, "error": error}, _STATUS_BY_CODE[refusal.code], headers)


def _admit(path: str, scope: Scope, body: bytes) -> tuple[ASGIApp, api_tokens.Caller | None]:
    """Checks the host name, caller and size of a request to the agent API, and returns (ASGI application, caller).

    The caller is None for the A2A agent card, which needs no API token.
    """
    headers = Headers(scope=scope)
    client_address = scope["client"][0] if scope.get("client") else ""
    proxies.report_if_untrusted(client_address, headers)
    if not _is_allowed_host(headers.get("host", "")):
        raise Refusal(Code.WRONG_HOST, "This site is not at that host name.", "Use the address in FULLBENCH_ORIGIN.")
    caller = None if path == CARD_PATH else _authenticate(headers)
    # The SDKs parse a request on the event loop, where every other request waits for them.
    json_limits.require_at_most(body, dispatch.MAX_VALUES)
    with _loading_lock:
        return _load_application(_MODULE_BY_PATH[path]), caller


def _authenticate(headers: Headers) -> api_tokens.Caller:
    if "origin" in headers and not _is_allowed_host(headers["origin"].partition("://")[2]):
        raise Refusal(Code.WRONG_ORIGIN, "Another site's script may not call this.", "Send no Origin header.")
    scheme, _, token = headers.get("authorization", "").strip().partition(" ")
    if scheme.lower() != "bearer" or not token:
        step = "Send `Authorization: Bearer TOKEN`, with one from the workspace's API tokens page."
        raise Refusal(Code.BAD_TOKEN, "This takes an API token.", step)
    try:
        sqlite_file.require_present()
        return api_tokens.authenticate(token)
    except (Error, sqlite_file.DatabaseLost) as error:
        logger.error("%s", sqlite_file.explain(error) or error)
        raise database_unavailable() from error


def _is_allowed_host(host: str) -> bool:
    return validate_host(split_domain_port(host)[0], settings.ALLOWED_HOSTS)


@cache
def _load_application(module: str) -> ASGIApp:
    """Imports the named module, which is the MCP or the A2A server, and returns its ASGI application.

    This is put off until first use, since importing either SDK takes a second or two and most sites use neither.
    """
    application: ASGIApp = import_module(f"{__package__}.{module}").create_application()
    return application
