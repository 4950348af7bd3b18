"""Follows every link of a site over HTTP, and serves a folder as a plain file server would."""

import threading
from contextlib import contextmanager
from functools import partial
from html.parser import HTMLParser
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace
from urllib.parse import urldefrag, urljoin

import httpx


class Markup(HTMLParser):
    """The links, loaded resources, ids and tags of an HTML page."""

    def __init__(self, text):
        super().__init__()
        self.links = []
        self.loads = []
        self.ids = set()
        self.tags = []
        self.feed(text)

    def handle_starttag(self, tag, attributes):
        attributes = dict(attributes)
        self.tags.append((tag, attributes))
        self.ids.add(attributes.get("id"))
        if attributes.get("property") in ("og:image", "og:url"):
            self.loads.append(attributes["content"])
        for name in {"href", "src"} & set(attributes):
            (self.links if tag == "a" else self.loads).append(attributes[name])


def crawl(root, *starts):
    """Fetches every URL under the root, and returns the `responses`, the `broken` links and the `foreign` resources."""
    responses = {}
    anchors = set()
    foreign = set()
    ids = {}
    waiting = [root, *starts]
    with httpx.Client(timeout=60, follow_redirects=True, trust_env=False) as client:
        while waiting:
            if (url := waiting.pop()) in responses:
                continue
            responses[url] = response = client.get(url)
            if response.headers.get("content-type", "").startswith("text/html"):
                markup = Markup(response.text)
                ids[url] = markup.ids
                for link in markup.links + markup.loads:
                    target, anchor = urldefrag(urljoin(str(response.url), link))
                    if target.startswith(root):
                        waiting.append(target)
                        anchors.add((target, anchor or None))
                    elif link in markup.loads or httpx.URL(target).host == "127.0.0.1":
                        foreign.add(target)
    broken = [url for url, response in responses.items() if response.status_code != 200]
    broken += [f"{url}#{anchor}" for url, anchor in anchors if anchor and anchor not in ids[url]]
    return SimpleNamespace(responses=responses, broken=broken, foreign=foreign)


@contextmanager
def file_server(folder):
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *args):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()
