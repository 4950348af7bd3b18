"""Outbound HTTP can be interrupted."""

from http.server import BaseHTTPRequestHandler
from threading import Event

import pytest

from fullbench.host import http
from fullbench.util import interrupts
from sandboxes.network import socket_servers


@pytest.mark.integration
@pytest.mark.parametrize("start_of_response", [b"", b"HTTP/1.0 200 OK\r\n\r\nThe start"])
def test_work_can_be_interrupted_while_a_server_is_silent(start_of_response):
    is_silent = Event()
    may_end = Event()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.wfile.write(start_of_response)
            may_end.wait(0.3)
            is_silent.set()
            may_end.wait()

    with socket_servers.serve_on_loopback(Handler) as port:
        try:
            with pytest.raises(interrupts.Interrupted), interrupts.when(is_silent.is_set):
                list(http.download(f"http://127.0.0.1:{port}"))
        finally:
            may_end.set()
