"""A package index for Python and npm, and a company's HTTP proxy, that speak the real protocols on loopback."""

import base64
import hashlib
import io
import json
import socket
import tarfile
import zipfile
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler
from urllib.parse import unquote, urlsplit

from sandboxes.network import certificates, connections, socket_servers


def wheel(name, version):
    content = io.BytesIO()
    facts = f"{name}-{version}.dist-info"
    files = {
        f"{name}.py": f"VERSION = {version!r}\n",
        f"{facts}/METADATA": f"Metadata-Version: 2.1\nName: {name}\nVersion: {version}\n",
        f"{facts}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        f"{facts}/RECORD": "",
    }
    with zipfile.ZipFile(content, "w") as archive:
        for path, text in files.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return content.getvalue()


def tarball(name, version):
    content = io.BytesIO()
    manifest = json.dumps({"name": name, "version": version}).encode()
    with tarfile.open(fileobj=content, mode="w") as archive:
        member = tarfile.TarInfo("package/package.json")
        member.size = len(manifest)
        archive.addfile(member, io.BytesIO(manifest))
    return content.getvalue()


@dataclass
class Index:
    """A package index that has version 9.0.0 of any package that it is asked for."""

    url: str = ""
    login: str = ""
    # The status to answer for each path that holds one of these words.
    failing: dict = field(default_factory=dict)
    paths: list = field(default_factory=list)

    def answer(self, path):
        name = path.strip("/").removeprefix("simple/")
        if path.endswith(".whl"):
            return "application/zip", wheel(path.rpartition("/")[2].partition("-")[0], "9.0.0")
        if path.startswith("/simple/"):
            file = f"{name.replace('-', '_')}-9.0.0-py3-none-any.whl"
            return "text/html", f'<a href="/files/{file}">{file}</a>'.encode()
        if path.endswith(".tgz"):
            return "application/octet-stream", tarball(name.partition("/-/")[0], "9.0.0")
        dist = {
            "tarball": f"{self.url}/{name}/-/{name.rpartition('/')[2]}-9.0.0.tgz",
            "shasum": hashlib.sha1(tarball(name, "9.0.0")).hexdigest(),
        }
        versions = {"9.0.0": {"name": name, "version": "9.0.0", "dist": dist}}
        document = {"name": name, "dist-tags": {"latest": "9.0.0"}, "versions": versions}
        return "application/json", json.dumps(document).encode()


@contextmanager
def serving_index(scheme="http", login=""):
    """Serves an `Index` on loopback. Over HTTPS, its certificate is signed by the sandboxes' own authority."""
    index = Index(login=login)

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def setup(self):
            if scheme == "https":
                context = certificates.server_context("localhost")
                self.request = context.wrap_socket(self.request.dup(), server_side=True)
            super().setup()

        def finish(self):
            super().finish()
            self.request.close()

        def do_GET(self):
            path = unquote(self.path)
            index.paths.append(path)
            status = next((status for word, status in index.failing.items() if word in path), 200)
            if index.login and self.headers["authorization"] != basic(index.login):
                status = 401
            kind, body = index.answer(path) if status == 200 else ("text/plain", b"")
            self.send_response_only(status, "")
            self.send_header("Content-Type", kind)
            self.send_header("Content-Length", len(body))
            if self.close_connection:
                # Without this, a client may send its next request just before the connection closes.
                self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_PUT = do_GET

    with socket_servers.serve_on_loopback(Handler) as port:
        index.url = f"{scheme}://localhost:{port}"
        yield index


def basic(login):
    return f"Basic {base64.b64encode(login.encode()).decode()}"


@contextmanager
def company_proxy(ports, login):
    """Runs an HTTP proxy that reaches only the loopback ports in `ports`, and yields its URL and the hosts asked for."""
    asked = []

    class Handler(BaseHTTPRequestHandler):
        rbufsize = 0

        def do_GET(self):
            is_tunnel = self.command == "CONNECT"
            url = urlsplit(f"//{self.path}" if is_tunnel else self.path)
            asked.append(url.hostname)
            if self.headers["proxy-authorization"] != basic(login):
                return self.send_error(407)
            if url.hostname not in ports:
                return self.send_error(403)
            with socket.create_connection(("127.0.0.1", ports[url.hostname])) as upstream:
                if is_tunnel:
                    self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
                else:
                    upstream.sendall(f"{self.command} {url.path} HTTP/1.0\r\n\r\n".encode())
                return connections.relay(self.connection, upstream)

        do_CONNECT = do_HEAD = do_GET

        def log_message(self, *arguments):
            pass

    with socket_servers.serve_on_loopback(Handler) as port:
        yield f"http://{login}@127.0.0.1:{port}", asked
