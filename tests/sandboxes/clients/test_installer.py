"""Downloading a client from a registry that the test serves."""

from http.server import BaseHTTPRequestHandler

import pytest

from fullbench.errors import Fault, Refusal
from sandboxes.clients import CLIENTS, installer
from sandboxes.network import socket_servers
from tests.sandboxes.network.helpers import Hello

pytestmark = pytest.mark.integration


class NotFound(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response_only(404)
        self.end_headers()


def test_a_download_that_does_not_match_its_pin_is_refused(settings, tmp_path):
    settings.CACHE_DIR = tmp_path
    with socket_servers.serve_on_loopback(Hello) as port:
        settings.NPM_URL = f"http://127.0.0.1:{port}"
        with pytest.raises(Fault, match="pinned hash"):
            installer.client_layers(CLIENTS["codex"])
    assert [path.suffix for path in (tmp_path / "clients").iterdir()] in ([], [".lock"])


def test_a_version_that_the_registry_does_not_have_is_refused(settings):
    with socket_servers.serve_on_loopback(NotFound) as port:
        settings.NPM_URL = f"http://127.0.0.1:{port}"
        with pytest.raises(Refusal, match=r"Codex has no version 3\.10 "):
            installer.require_version(CLIENTS["codex"], "3.10")
