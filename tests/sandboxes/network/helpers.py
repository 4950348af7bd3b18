"""A small web server, and a client that talks to the sandboxes' proxy from the host."""

import socket
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler


class Hello(BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response_only(200)
        self.end_headers()
        self.wfile.write(f"hello {self.path}".encode())


def connect_to_proxy(proxy_socket):
    client = HTTPConnection("proxy")
    client.sock = socket.socket(socket.AF_UNIX)
    client.sock.connect(str(proxy_socket))
    return client


def status_through(proxy_socket, url, method="GET"):
    """Sends one request through the proxy, and returns the status of its response."""
    client = connect_to_proxy(proxy_socket)
    client.request(method, url)
    status = client.getresponse().status
    client.close()
    return status
