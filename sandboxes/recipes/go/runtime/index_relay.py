"""Lets go reach a module proxy on the host's loopback address.

Go sends no request for a loopback address through an HTTP proxy, and the build proxy is a sandbox's only way out.
"""

import base64
import netrc
import os
import shutil
import threading
import urllib.error
import urllib.request
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import urlsplit


def reachable_url(index_url: str) -> str:
    """Returns a URL at which go can reach a module proxy. For one on loopback, it starts a relay in this process."""
    host = urlsplit(index_url).hostname or ""
    if host not in ("localhost", "::1") and not host.startswith("127."):
        return index_url
    headers = {}
    if "NETRC" in os.environ and (login := netrc.netrc(os.environ["NETRC"]).authenticators(host)):
        headers["Authorization"] = f"Basic {base64.b64encode(f'{login[0]}:{login[2]}'.encode()).decode()}"

    class Relay(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            request = urllib.request.Request(index_url + self.path)
            for name, value in headers.items():
                request.add_unredirected_header(name, value)
            try:
                response = urllib.request.urlopen(request, timeout=600)
            except urllib.error.HTTPError as error:
                response = error
            with response:
                self.send_response_only(response.status)
                self.end_headers()
                shutil.copyfileobj(response, self.wfile)

    server = ThreadingHTTPServer(("127.0.0.1", 0), Relay)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    return f"http://127.0.0.1:{server.server_port}"
