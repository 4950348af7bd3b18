"""Puts submodules and Git LFS pointers into test repositories, and stands in for an LFS server's batch API."""

import hashlib
import json
import threading
from contextlib import contextmanager
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

MEDIA_TYPE = "application/vnd.git-lfs+json"
ATTRIBUTES = "*.bin filter=lfs diff=lfs merge=lfs -text\n"


def oid_of(content):
    return hashlib.sha256(content).hexdigest()


def pointer(content):
    return f"version https://git-lfs.github.com/spec/v1\noid sha256:{oid_of(content)}\nsize {len(content)}\n"


def store_locally(repo, content):
    """Puts an object where git-lfs keeps it in a checkout, and returns its pointer."""
    oid = oid_of(content)
    repo.write({f".git/lfs/objects/{oid[:2]}/{oid[2:4]}/{oid}": content})
    return pointer(content)


def add_submodule(repo, path, url, sha):
    """Stages a submodule as a checkout has it before `git submodule update`: pinned, with an empty folder."""
    (repo.path / path).mkdir(parents=True, exist_ok=True)
    for key, value in (("path", path), ("url", url)):
        repo.git("config", "--file", ".gitmodules", f"submodule.{path}.{key}", value)
    repo.git("update-index", "--add", "--cacheinfo", f"160000,{sha},{path}")


@contextmanager
def serving(*contents, tls=None):
    """Serves these objects for any repository. A download is redirected once, as a forge does to its storage.

    `server.requests` has each request's path and Authorization header. Set `server.status` to fail every batch, and
    `server.downloads_at` to send downloads to another server.
    """
    server = SimpleNamespace(objects={oid_of(content): content for content in contents}, requests=[], status=200)

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            server.requests.append((self.path, self.headers.get("authorization")))
            request = json.loads(self.rfile.read(int(self.headers["content-length"])))
            if not self.path.endswith(".git/info/lfs/objects/batch"):
                return self.reply(404, b'{"message": "Not found"}')
            if self.headers["accept"] != MEDIA_TYPE:
                return self.reply(406, b'{"message": "Not acceptable"}')
            if request["operation"] != "download" or len(request["objects"]) > 100:
                return self.reply(422, b'{"message": "Bad request"}')
            answer = {"transfer": "basic", "objects": [each | self.describe(each) for each in request["objects"]]}
            return self.reply(server.status, json.dumps(answer).encode())

        def describe(self, wanted):
            if wanted["oid"] not in server.objects:
                return {"error": {"code": 404, "message": "Object does not exist"}}
            download = {"href": f"{server.downloads_at}/start/{wanted['oid']}", "header": {"X-Ticket": "made-up"}}
            return {"authenticated": True, "actions": {"download": download}}

        def do_GET(self):
            server.requests.append((self.path, self.headers.get("authorization")))
            _, step, oid = self.path.split("/")
            if step == "storage":
                return self.reply(200, server.objects[oid])
            has_ticket = self.headers["x-ticket"] == "made-up"
            return self.reply(302 if has_ticket else 403, b"", Location=f"/storage/{oid}")

        def reply(self, status, body, **headers):
            self.send_response_only(status)
            for name, value in {"Content-Type": MEDIA_TYPE, "Content-Length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as listener:
        if tls:
            listener.socket = tls.wrap_socket(listener.socket, server_side=True)
        server.host = f"localhost:{listener.server_port}"
        server.url = server.downloads_at = f"{'https' if tls else 'http'}://{server.host}"
        threading.Thread(target=listener.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield server
        finally:
            listener.shutdown()
