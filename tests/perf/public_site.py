"""Requests a second for a leaderboard of 60,000 attempts and its badge, against an empty view on the same server.

    .venv/bin/python -m tests.perf.public_site

It needs wrk, and uses a data folder of its own. TEST_DATABASE_URL may name an empty PostgreSQL database.
Leave the machine idle.
"""

import re
import statistics
import subprocess
import time

import httpx
from django.http import HttpResponse
from django.urls import path

from tests.perf import with_django


def rate(url):
    output = subprocess.run(["wrk", "-t1", "-c8", "-d4s", url], capture_output=True, text=True, check=True).stdout
    assert "Non-2xx" not in output, output
    return float(re.search(r"Requests/sec:\s+(\S+)", output)[1])


def measure(folder):
    from fullbench import urls
    from fullbench.host import site
    from fullbench.operations import install
    from fullbench.web import asgi_server
    from fullbench.workspaces.local import local_member
    from tests.support import published

    install.install()
    published.generate(local_member(), folder / "mirrors", "large", tasks=500, entrants=20, spread=0.15)
    # First, so that it pays for no other route.
    urls.urlpatterns.insert(0, path("empty", lambda request: HttpResponse()))
    with asgi_server.serve_in_thread(site.listen("127.0.0.1", 0)):
        places = {"empty view": "/empty", "leaderboard": "/b/large", "badge": "/b/large/badge.svg"}
        started = time.perf_counter()
        page = httpx.get(f"{site.origin()}/b/large", timeout=60).raise_for_status()
        print(f"The leaderboard's first request took {time.perf_counter() - started:.1f} s.")
        assets = set(re.findall(r'(?:src|href)="(/static/[^"]+|[^"]+/badge.svg)"', page.text))
        beside = sum(len(httpx.get(site.origin() + each).raise_for_status().content) for each in assets)
        print(f"It is {len(page.content):,} bytes ({page.num_bytes_downloaded:,} zipped), and loads {beside:,} more.")
        rounds = [{name: rate(site.origin() + place) for name, place in places.items()} for _ in range(3)]
    for name in places:
        ratio = statistics.median(each[name] / each["empty view"] for each in rounds)
        print(
            f"{name:<12}{statistics.median(each[name] for each in rounds):6.0f} a second, {ratio:.2f} of the empty view's"
        )


if __name__ == "__main__":
    with_django(measure)
