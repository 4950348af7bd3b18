"""A stand-in for a company's GitHub or GitLab: real git over HTTPS behind a token, and the documented API."""

import base64
import json
import os
import ssl
import subprocess
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN = "made-up-forge-token"


def certificate(folder):
    options = "req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2 -subj /CN=localhost -addext subjectAltName=DNS:localhost"
    subprocess.run(
        ["openssl", *options.split(), "-keyout", folder / "key.pem", "-out", folder / "ca.pem"],
        check=True,
        capture_output=True,
    )
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(folder / "ca.pem", folder / "key.pem")
    return context, (folder / "ca.pem").read_text()


@contextmanager
def serving(folder):
    """Serves the repositories in a folder. The API gives the `answers` for each path, with two items to a page."""
    forge = SimpleNamespace(answers={}, asked=[], refusals=[])

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = urlsplit(self.path).path
            query = urlsplit(self.path).query
            scheme, _, credentials = self.headers.get("authorization", "").partition(" ")
            if (
                base64.b64decode(credentials).decode().partition(":")[2] if scheme == "Basic" else credentials
            ) != TOKEN:
                return self.reply(401, b"{}", {"WWW-Authenticate": 'Basic realm="forge"'})
            return self.api(path, dict(parse_qsl(query))) if path.startswith("/api/") else self.git(path, query)

        do_POST = do_GET

        def api(self, path, query):
            forge.asked.append(self.path)
            if forge.refusals and (refusal := forge.refusals.pop(0)):
                return self.reply(refusal[0], b'{"message": "Slow down"}', refusal[1])
            answer = forge.answers.get(path)
            page = int(query.get("page", 1))
            headers = {}
            if isinstance(answer, list):
                if len(answer) > 2 * page:
                    headers["Link"] = (
                        f'<https://elsewhere.invalid{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
                    )
                answer = answer[2 * page - 2 : 2 * page]
            return self.reply(404 if answer is None else 200, json.dumps(answer).encode(), headers)

        def git(self, path, query):
            env = {
                "PATH": os.environ["PATH"],
                "GIT_PROJECT_ROOT": str(folder),
                "GIT_HTTP_EXPORT_ALL": "1",
                "PATH_INFO": path.replace(".git/", "/.git/"),
                "QUERY_STRING": query,
                "REQUEST_METHOD": self.command,
                "CONTENT_TYPE": self.headers.get("content-type", ""),
                "HTTP_CONTENT_ENCODING": self.headers.get("content-encoding", ""),
                "GIT_PROTOCOL": self.headers.get("git-protocol", ""),
            }
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            head, _, body = subprocess.run(
                ["git", "http-backend"], env=env, input=body, capture_output=True
            ).stdout.partition(b"\r\n\r\n")
            headers = dict(line.split(": ", 1) for line in head.decode().splitlines())
            self.reply(int(headers.pop("Status", "200").split()[0]), body, headers)

        def reply(self, status, body, headers):
            self.send_response_only(status)
            for name, value in {**headers, "Content-Length": len(body)}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    context, forge.certificate = certificate(folder)
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.socket = context.wrap_socket(server.socket, server_side=True)
        forge.url = f"https://localhost:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield forge
        finally:
            server.shutdown()
