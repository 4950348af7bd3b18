"""A gateway on the host, with a client that talks to it as a sandbox would."""

from contextlib import contextmanager

import httpx
from hypothesis import strategies as st

from sandboxes.gateway import server
from sandboxes.gateway.json_http import JsonHandler
from sandboxes.gateway.session import GatewaySession, Route
from sandboxes.network import socket_servers
from sandboxes.providers.pricing import Prices
from sandboxes.providers.protocol import WireFormat
from sandboxes.providers.table import PROVIDERS

KEY = "made-up-key-0123456789"
PRICES = Prices(input="10", cache_read="1", cache_write="12.5", output="50")
ANY_JSON = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False) | st.text(st.characters()),
    lambda inner: st.lists(inner) | st.dictionaries(st.text(), inner),
)


@contextmanager
def connect(session):
    """Serves the session's gateway, and yields an HTTP client that is connected to it."""
    with (
        server.serve_gateway(session) as socket,
        httpx.Client(transport=httpx.HTTPTransport(uds=str(socket)), base_url="http://gateway") as client,
    ):
        yield client


@contextmanager
def gateway(provider, origin, limit=None):
    """Yields a session for the model "m", and a function that posts a streamed request in the provider's format."""
    session = GatewaySession(Route(provider, origin, KEY, "m", PRICES, limit, "pin"))
    with connect(session) as client:

        def post(path="", token=session.token, **fields):
            body = {"model": "m", "stream": True, **fields}
            route = provider.routes[0]
            if provider.wire == WireFormat.BEDROCK:
                route = provider.routes[0 if body.pop("stream") else 1].replace("MODEL", body.pop("model"))
                body["anthropic_version"] = "bedrock-2023-05-31"
            elif provider.wire == WireFormat.GEMINI:
                method = "streamGenerateContent?alt=sse" if body.pop("stream") else "generateContent"
                route = f"/v1beta/models/{body.pop('model')}:{method}"
                body.setdefault("contents", [{"role": "user", "parts": [{"text": "Hello"}]}])
            # A client that uses Azure speaks to the gateway as to OpenAI itself.
            headers = (PROVIDERS["openai"] if provider.name == "azure" else provider).auth_headers(token)
            return client.post(path or route, json=body, headers=headers)

        yield session, post


@contextmanager
def fixed_provider(status, body, headers=None):
    """Serves a provider that gives every request the same response, and yields its URL."""

    class Handler(JsonHandler):
        def handle_post(self):
            self.read_json()
            self.send_body(status, body, headers)

    with socket_servers.serve_on_loopback(Handler) as port:
        yield f"http://127.0.0.1:{port}"
