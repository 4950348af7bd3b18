"""Dating a kernel's commits by their first posting, from a local server that answers as public-inbox does."""

import re
import time
from http.server import BaseHTTPRequestHandler
from itertools import pairwise
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit
from xml.sax.saxutils import escape

import pytest

from mining.kernel import lore, postings
from sandboxes.network import socket_servers
from tests.mining.kernel.test_kernel_mining import code_and_test
from tests.support.repos import ADDRESS, AUTHOR

pytestmark = [pytest.mark.integration, pytest.mark.django_db(transaction=True)]


NO_RESULTS = "<html><head><title>search results</title></head><body><pre>\n[No results found]</pre></body></html>"
BOT_CHECK = "<!doctype html><html><head><title>Making sure you're not a bot!</title></head><body><p>Wait</body></html>"


@pytest.fixture
def archive(settings, monkeypatch):
    """A mailing list archive that searches its `mails`, or fails in the way that its `mode` names."""
    monkeypatch.setattr(lore, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(lore, "TIMEOUT_SECONDS", 0.5)
    archive = SimpleNamespace(mails=[], asked=[], mode="")

    def matches(mail, query):
        if match := re.fullmatch(r'patchid:(\w+)|mid:"(.*)"', query):
            return (match[1] or match[2]) in (mail.get("patch_id"), mail.get("id"))
        subject, address, name = re.fullmatch(r's:"([^"]*)" AND \(f:"([^"]*)" OR f:"([^"]*)"\)', query).groups()
        words = " ".join(re.findall(r"\w+", mail["title"].lower()))
        return " ".join(re.findall(r"\w+", subject)) in words and mail.get("from", ADDRESS) in (address, name)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path = urlsplit(self.path).path
            asked = dict(parse_qsl(urlsplit(self.path).query))
            archive.asked.append(
                SimpleNamespace(q=asked.pop("q"), at=time.monotonic(), agent=self.headers["user-agent"])
            )
            assert path == "/all/"
            assert asked == {"x": "A", "o": "-1"}
            entries = "".join(
                f"<entry><author><name>Someone</name><email>{mail.get('from', ADDRESS)}</email></author>"
                f"<title>{escape(mail['title'])}</title><updated>{mail['at']}</updated></entry>"
                for mail in sorted(archive.mails, key=lambda mail: mail["at"])
                if matches(mail, archive.asked[-1].q)
            )
            feed = (
                f'<?xml version="1.0" encoding="us-ascii"?><feed xmlns="http://www.w3.org/2005/Atom">{entries}</feed>'
            )
            if archive.mode == "silent":
                time.sleep(1)
                return
            status, body = {
                "": (200, feed) if entries else (404, NO_RESULTS),
                "bot check": (200, BOT_CHECK),
                "tidy bot check": (200, "<html><body>Wait</body></html>"),
                "busy": (503, "Later"),
                "wrong address": (404, "Not Found"),
                "cut off": (200, feed[:-20]),
            }[archive.mode]
            self.send_response(status)
            self.end_headers()
            self.wfile.write(body.encode())

    with socket_servers.serve_on_loopback(Handler) as port:
        settings.LORE_URL = f"http://127.0.0.1:{port}"
        yield archive


def commit_patch(repo, message):
    """Commits a patch that was authored in January and committed in March, and returns its id and its patch id."""
    sha = repo.commit(message, code_and_test(), authored="2026-01-10T12:00Z", committed="2026-03-01T12:00Z")
    return sha, repo.git("patch-id", "--stable", stdin=repo.git("show", sha)).split()[0].decode()


def date_and_origin(commit):
    return str(commit.public_date), commit.public_date_origin


def test_the_date_is_that_of_the_earliest_posting_by_patch_id_link_or_subject(repo, mine, archive):
    by_id, patch_id = commit_patch(repo, "lib: mend one")
    revised, revised_id = commit_patch(repo, 'lib: mend "two" AND (more)')
    linked, _ = commit_patch(
        repo, "lib: Mend three\n\nLink: https://lore.kernel.org/r/report@x\nLink: https://patch.msgid.link/3%40x"
    )
    unposted, _ = commit_patch(repo, "lib: mend four")
    backported, late_id = commit_patch(repo, "lib: mend five")
    archive.mails = [
        {"title": "[PATCH] lib: mend one", "at": "2026-02-03T23:59:59Z", "patch_id": patch_id},
        {"title": "[PATCH 6.1] lib: mend one", "at": "2026-02-20T00:00:00Z", "patch_id": patch_id},
        {"title": '[PATCH v3 2/4] lib: mend "two" AND (more)', "at": "2026-02-10T00:00:00Z", "patch_id": revised_id},
        {"title": '[RFC][PATCH 1/2] lib: mend "two" AND (more)', "at": "2026-01-05T00:00:00Z"},
        {
            "title": "[PATCH] lib: break three",
            "at": "2025-06-01T00:00:00Z",
            "id": "report@x",
            "from": "other@example.org",
        },
        {"title": "[PATCH v2] three: mend it", "at": "2026-02-01T00:00:00Z", "id": "3@x"},
        {"title": "[PATCH] three: mend it", "at": "2026-01-20T00:00:00Z"},
        {"title": "Re: [PATCH] lib: mend four", "at": "2025-01-01T00:00:00Z"},
        {"title": "[PATCH] lib: mend four and more", "at": "2025-01-01T00:00:00Z"},
        {"title": "[PATCH] lib: mend four", "at": "2025-01-01T00:00:00Z", "from": "other@example.org"},
        {"title": "[PATCH 6.1] lib: mend five", "at": "2026-04-01T00:00:00Z", "patch_id": late_id},
    ]
    repo.commit("Not eligible", {"README": "x"})
    commits = mine()
    assert [date_and_origin(commits[sha]) for sha in (by_id, revised, linked, unposted, backported)] == [
        ("2026-02-03", "lore"),
        ("2026-01-05", "lore"),
        ("2026-01-20", "lore"),
        ("2026-01-10", "author_date"),
        ("2026-01-10", "author_date"),
    ]
    assert {item.agent for item in archive.asked} == {"fullbench"}
    assert not any("eligible" in item.q for item in archive.asked)


def test_requests_are_paced_and_never_repeated_and_no_author_is_kept(repo, mine, archive, monkeypatch, settings):
    monkeypatch.setattr(lore, "PAUSE_SECONDS", 0.3)
    sha, patch_id = commit_patch(repo, "lib: mend one")
    archive.mails = [{"title": "[PATCH] lib: mend one", "at": "2026-02-03T00:00:00Z", "patch_id": patch_id}]
    commit_patch(repo, "lib: mend two")
    mine()
    assert len(archive.asked) == 4
    assert all(later.at - earlier.at > 0.25 for earlier, later in pairwise(archive.asked))
    mine.source.delete()
    del mine.source
    assert date_and_origin(mine()[sha]) == ("2026-02-03", "lore")
    assert len(archive.asked) == 4
    cached = "".join(path.read_text() for path in (settings.CACHE_DIR / "lore").iterdir())
    assert AUTHOR not in cached
    assert ADDRESS not in cached


@pytest.mark.parametrize("mode", ["bot check", "tidy bot check", "silent", "busy", "wrong address", "cut off"])
def test_a_failed_look_up_leaves_the_author_date_says_so_and_is_tried_on_the_next_pass(repo, mine, archive, mode):
    commits = [commit_patch(repo, f"lib: mend {number}") for number in range(5)]
    archive.mails = [{"title": "[PATCH] x", "at": "2026-02-03T00:00:00Z", "patch_id": item} for _, item in commits]
    archive.mode = mode
    assert {date_and_origin(commit) for commit in mine().values()} == {("2026-01-10", "author_date")}
    assert len(archive.asked) == 3
    assert "5 commits" in postings.lookup_warning(mine.source)
    archive.mode = ""
    assert {date_and_origin(commit) for commit in mine().values()} == {("2026-02-03", "lore")}
    assert postings.lookup_warning(mine.source) == ""


def test_nothing_is_asked_about_a_private_source_or_with_no_address(repo, mine, archive, settings):
    sha, _ = commit_patch(repo, "lib: mend one")
    assert date_and_origin(mine(repository=str(repo.path))[sha]) == ("2026-01-10", "author_date")
    del mine.source
    settings.LORE_URL = ""
    assert date_and_origin(mine()[sha]) == ("2026-01-10", "author_date")
    assert archive.asked == []
