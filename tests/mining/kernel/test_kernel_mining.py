"""Mining with the kernel's rules: how little history is fetched, and dates from a server that acts as public-inbox."""

import re
import time
from datetime import date
from http.server import BaseHTTPRequestHandler
from itertools import count, pairwise
from types import SimpleNamespace
from urllib.parse import parse_qsl, urlsplit
from xml.sax.saxutils import escape

import pytest

from fullbench.jobs import foreground
from fullbench.jobs.models import JobQuerySet
from mining import sources
from mining.access import ANONYMOUS
from mining.git import mirrors
from mining.kernel import lore, postings
from mining.models import MiningRun
from sandboxes.network import socket_servers
from tests.support.repos import ADDRESS, AUTHOR, Repo

pytestmark = pytest.mark.django_db(transaction=True)
URL = "https://github.com/acme/linux"
_numbers = count()
NO_RESULTS = "<html><head><title>search results</title></head><body><pre>\n[No results found]</pre></body></html>"
BOT_CHECK = "<!doctype html><html><head><title>Making sure you're not a bot!</title></head><body><p>Wait</body></html>"


def both():
    number = next(_numbers)
    return {f"lib/part{number}.c": f"int x = {number};\n", f"lib/part{number}_kunit.c": f"int y = {number};\n"}


@pytest.fixture
def repo(mirrors, settings, tmp_path):
    settings.CACHE_DIR = tmp_path / "cache"
    made = Repo(mirrors / "acme/linux")
    files = dict.fromkeys(["Kconfig", "arch/um/Makefile", "lib/kunit/Makefile", "tools/setup.py", "setup.py"], "\n")
    made.root = made.commit("Start", files, committed="2020-01-01T00:00Z")
    return made


@pytest.fixture
def mine(people):
    def run(since=date(2026, 1, 1), place=URL):
        if not hasattr(run, "source"):
            run.source = sources.build_source(people.owner, place, sources.choose_recipe(place, ""), since, None)
            run.source.save()
        sources.move_window(people.owner, run.source, since, None)
        sources.queue_mining(people.owner, run.source)
        foreground.run_until_done(JobQuerySet(MiningRun))
        run.source.refresh_from_db()
        assert run.source.state == "idle", run.source.latest_run().error
        return {commit.sha: commit for commit in run.source.commits.all()}

    return run


def held():
    listed = mirrors._open_mirror(URL, ANONYMOUS).text("cat-file", "--batch-all-objects", "--batch-check")
    return set(re.findall(r"(?m)^(\w+) commit", listed))


def long_ago(repo, commits):
    return [repo.commit("Old", both(), committed=f"2025-01-01T00:{minute:02}Z") for minute in range(commits)]


def test_a_kernel_has_its_own_limits_and_only_c_is_code(repo, mine):
    test = "lib/math/tests/sum_kunit.c"
    expected = {
        repo.commit("15 files", {**both(), **{f"Documentation/a{n}": "x" for n in range(13)}}): "",
        repo.commit("16 files", {**both(), **{f"Documentation/b{n}": "x" for n in range(14)}}): "too_many_files",
        repo.commit("800 lines", {**both(), "a.txt": "x\n" * 798}): "",
        repo.commit("801 lines", {**both(), "b.txt": "y\n" * 799}): "too_many_lines",
        repo.commit("A header", {test: "1", "include/linux/sum.h": "1"}): "",
        repo.commit(
            "Assembly and Rust", {test: "2", "lib/sum.S": "2", "lib/sum.rs": "2", "lib/Kconfig": "2"}
        ): "no_code",
        repo.commit("KUnit itself", {test: "3", "lib/kunit/test.c": "3", "include/kunit/test.h": "3"}): "no_code",
        repo.commit("A selftest", {"lib/sum.c": "4", "tools/testing/selftests/sum_test.c": "4"}): "no_tests",
    }
    assert {sha: commit.reason for sha, commit in mine().items()} == expected
    assert mine.source.recipe == "linux-kernel-kunit"


def test_only_the_windows_history_is_fetched_and_mining_again_fetches_no_more_of_the_old(repo, mine):
    old, first = long_ago(repo, 30), repo.commit("New", both())
    assert {sha: (commit.reason, commit.parent) for sha, commit in mine().items()} == {first: ("", old[-1])}
    assert held() == {first, *old[-6:]}
    second = repo.commit("Newer", both())
    assert set(mine()) == {first, second}
    assert held() == {first, second, *old[-6:]}
    assert set(mine(date(2025, 1, 1))) == {first, second, *old}


def test_neither_a_merge_of_an_old_branch_nor_wrong_clocks_hide_a_commit(repo, mine):
    old, hidden = long_ago(repo, 50), repo.commit("Behind wrong clocks", both())
    for _ in range(5):
        repo.commit("Wrong clock", both(), committed="2001-01-01T00:00Z")
    later = repo.commit("Later", both())
    assert set(mine()) == {hidden, later}
    repo.git("checkout", "-qb", "topic", old[35])
    topic, _ = repo.commit("An old topic", both(), committed="2025-02-01T00:00Z"), repo.git("checkout", "-q", "main")
    newest = repo.commit("Before the merge", both())
    repo.git("merge", "-q", "--no-edit", "topic")
    found = mine()
    assert {sha: commit.reason for sha, commit in found.items()} == {
        hidden: "",
        later: "",
        newest: "",
        repo.head(): "merge",
    }
    assert (topic in held(), old[0] in held()) == (True, False)


def test_an_empty_window_and_a_shallow_clone_are_mined_and_another_recipe_gets_the_whole_history(repo, mine, tmp_path):
    old = long_ago(repo, 30)
    assert (mine(), old[0] in held()) == ({}, False)
    assert repo.root in mirrors.fetch(URL).text("rev-list", mirrors.HEAD)
    new = [repo.commit("New", both()) for _ in range(3)]
    repo.git("clone", "-q", "--depth=3", repo.path.as_uri(), tmp_path / "clone")
    del mine.source
    found = mine(place=str(tmp_path / "clone"))
    assert [found[sha].reason for sha in new] == ["root", "", ""]


@pytest.fixture
def archive(settings, monkeypatch):
    monkeypatch.setattr(lore, "PAUSE_SECONDS", 0)
    monkeypatch.setattr(lore, "ANSWER_SECONDS", 0.5)
    archive = SimpleNamespace(mails=[], asked=[], mode="")

    def matches(mail, query):
        if found := re.fullmatch(r'patchid:(\w+)|mid:"(.*)"', query):
            return (found[1] or found[2]) in (mail.get("patch_id"), mail.get("id"))
        subject, address, name = re.fullmatch(r's:"([^"]*)" AND \(f:"([^"]*)" OR f:"([^"]*)"\)', query).groups()
        words = " ".join(re.findall(r"\w+", mail["title"].lower()))
        return " ".join(re.findall(r"\w+", subject)) in words and mail.get("from", ADDRESS) in (address, name)

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            path, asked = urlsplit(self.path).path, dict(parse_qsl(urlsplit(self.path).query))
            archive.asked.append(
                SimpleNamespace(q=asked.pop("q"), at=time.monotonic(), agent=self.headers["user-agent"])
            )
            assert (path, asked) == ("/all/", {"x": "A", "o": "-1"})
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


def written(repo, message):
    sha = repo.commit(message, both(), authored="2026-01-10T12:00Z", committed="2026-03-01T12:00Z")
    return sha, repo.git("patch-id", "--stable", stdin=repo.git("show", sha)).split()[0].decode()


def dated(commit):
    return str(commit.public_date), commit.public_date_origin


def test_the_date_is_that_of_the_earliest_posting_by_patch_id_link_or_subject(repo, mine, archive):
    by_id, patch_id = written(repo, "lib: mend one")
    revised, revised_id = written(repo, 'lib: mend "two" AND (more)')
    linked, _ = written(
        repo, "lib: Mend three\n\nLink: https://lore.kernel.org/r/report@x\nLink: https://patch.msgid.link/3%40x"
    )
    unposted, _ = written(repo, "lib: mend four")
    backported, late_id = written(repo, "lib: mend five")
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
    found = mine()
    assert [dated(found[sha]) for sha in (by_id, revised, linked, unposted, backported)] == [
        ("2026-02-03", "lore"),
        ("2026-01-05", "lore"),
        ("2026-01-20", "lore"),
        ("2026-01-10", "author_date"),
        ("2026-01-10", "author_date"),
    ]
    assert {each.agent for each in archive.asked} == {"fullbench"}
    assert not any("eligible" in each.q for each in archive.asked)


def test_requests_are_paced_and_never_repeated_and_no_author_is_kept(repo, mine, archive, monkeypatch, settings):
    monkeypatch.setattr(lore, "PAUSE_SECONDS", 0.3)
    sha, patch_id = written(repo, "lib: mend one")
    archive.mails = [{"title": "[PATCH] lib: mend one", "at": "2026-02-03T00:00:00Z", "patch_id": patch_id}]
    written(repo, "lib: mend two")
    mine()
    assert len(archive.asked) == 4
    assert all(later.at - earlier.at > 0.25 for earlier, later in pairwise(archive.asked))
    mine.source.delete()
    del mine.source
    assert (dated(mine()[sha]), len(archive.asked)) == (("2026-02-03", "lore"), 4)
    kept = "".join(path.read_text() for path in (settings.CACHE_DIR / "lore").iterdir())
    assert (AUTHOR in kept, ADDRESS in kept) == (False, False)


@pytest.mark.parametrize("mode", ["bot check", "tidy bot check", "silent", "busy", "wrong address", "cut off"])
def test_a_failed_look_up_leaves_the_author_date_says_so_and_is_tried_on_the_next_pass(repo, mine, archive, mode):
    commits = [written(repo, f"lib: mend {number}") for number in range(5)]
    archive.mails = [{"title": "[PATCH] x", "at": "2026-02-03T00:00:00Z", "patch_id": each} for _, each in commits]
    archive.mode = mode
    assert {dated(commit) for commit in mine().values()} == {("2026-01-10", "author_date")}
    assert (len(archive.asked), "5 commits" in postings.lookup_warning(mine.source)) == (3, True)
    archive.mode = ""
    assert {dated(commit) for commit in mine().values()} == {("2026-02-03", "lore")}
    assert postings.lookup_warning(mine.source) == ""


def test_nothing_is_asked_about_a_private_source_or_with_no_address(repo, mine, archive, settings):
    sha, _ = written(repo, "lib: mend one")
    assert dated(mine(place=str(repo.path))[sha]) == ("2026-01-10", "author_date")
    del mine.source
    settings.LORE_URL = ""
    assert (dated(mine()[sha]), archive.asked) == (("2026-01-10", "author_date"), [])
