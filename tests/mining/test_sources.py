"""Sources, read from a real git server over HTTP."""

import os
import random
import signal
import subprocess
from datetime import date, timedelta
from http.server import BaseHTTPRequestHandler
from pathlib import Path
from types import SimpleNamespace

import pytest
from django.db.models.functions import Now

from fullbench.errors import Refusal
from fullbench.jobs import lanes, leases
from mining import licences, sources
from mining.models import MiningRun
from sandboxes.network import socket_servers
from tests.mining.test_miner import code_and_test
from tests.support.cli import eventually
from tests.support.repos import Repo

pytestmark = [pytest.mark.integration, pytest.mark.django_db(transaction=True)]
DAY = date(2026, 1, 1)


@pytest.fixture
def forge(tmp_path, settings, monkeypatch):
    forge = SimpleNamespace(status=200, credentials=set(), stalls=False, waiting=0, repo=Repo(tmp_path / "acme/lib"))
    forge.repo.commit(
        "Start", {**code_and_test(), "LICENSE": Path("/usr/share/common-licenses/Apache-2.0").read_text()}
    )

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            forge.credentials.add(self.headers["authorization"])
            if forge.status != 200:
                return self.send_error(forge.status)
            path, _, query = self.path.partition("?")
            env = {"GIT_PROJECT_ROOT": str(tmp_path), "GIT_HTTP_EXPORT_ALL": "1", "REQUEST_METHOD": self.command}
            env |= {"PATH_INFO": path, "QUERY_STRING": query, "CONTENT_TYPE": self.headers.get("content-type", "")}
            env |= {"GIT_PROTOCOL": self.headers.get("git-protocol", "")}
            body = self.rfile.read(int(self.headers.get("content-length", 0)))
            answer = subprocess.run(["git", "http-backend"], env=os.environ | env, input=body, capture_output=True)
            if forge.stalls and b"packfile" in answer.stdout:
                self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer.stdout[:-100])
                forge.waiting += 1
                self.rfile.read()
                forge.waiting -= 1
                return None
            return self.wfile.write(b"HTTP/1.0 200 OK\r\n" + answer.stdout)

        do_POST = do_GET

    monkeypatch.setattr(leases, "BACK_OFF", timedelta())
    with socket_servers.serve_on_loopback(Handler) as port:
        settings.GIT_MIRRORS = [f"https://github.com/=http://127.0.0.1:{port}/"]
        settings.CACHE_DIR = tmp_path / "cache"
        yield forge


def mined(people, until=None):
    source = sources.build_source(
        people.owner,
        "https://github.com/acme/lib",
        sources.choose_recipe("https://github.com/acme/lib", ""),
        DAY,
        until,
    )
    source.save()
    sources.queue_mining(people.owner, source)
    return after_jobs(source)


def after_jobs(source, days_later=0):
    """Runs the sweep and the queued jobs as if that many days had passed, and returns the refreshed source."""
    MiningRun.objects.update(created_at=Now() - timedelta(days=days_later))
    lanes.sweep()
    lanes.take_work("quick")
    source.refresh_from_db()
    return source


def test_a_public_repository_is_read_anonymously_and_its_licence_is_found(people, forge):
    source = mined(people)
    assert source.state == "idle"
    assert source.licence == "Apache-2.0"
    assert source.commits.count() == 1
    assert forge.credentials == {None}


def test_a_missing_licence_is_told_from_an_unrecognised_one():
    assert licences.detect({"README": b""}) == ""
    assert licences.detect({"COPYING": b"Mine \xff"}) == "other"


def test_ctrl_c_in_the_middle_of_a_fetch_stops_git_and_the_same_command_goes_on(at, forge, settings):
    cli = at("installed")
    command = ("mine", "https://github.com/acme/lib", "--name", "lib", "--since", DAY, "--recipe", "python")
    cli.env |= {"FULLBENCH_GIT_MIRRORS": settings.GIT_MIRRORS[0], "FULLBENCH_CACHE_DIR": str(settings.CACHE_DIR)}
    forge.stalls = True
    with cli.background(*command) as process:
        eventually(lambda: forge.waiting)
        process.send_signal(signal.SIGINT)
        assert process.wait(60) == 130
    eventually(lambda: not forge.waiting)
    forge.stalls = False
    assert [commit["subject"] for commit in cli.json(*command)["commits"]] == ["Start"]


@pytest.mark.parametrize("status", [401, 404])
def test_a_private_or_missing_repository_is_refused_with_no_prompt(people, forge, status):
    forge.status = status
    with pytest.raises(Refusal, match="private, or does not exist"):
        mined(people)


def test_a_huge_repository_is_refused(people, forge, settings):
    forge.repo.commit("Large", {"large.bin": random.Random(1).randbytes(2 * 2**20)})
    settings.REPOSITORY_MB = 1
    with pytest.raises(Refusal, match="over the limit of 1 MB"):
        mined(people)

    # As the forges do, it now sends the files' names alone. So the recipe is known at once, and it is mining that fails.
    with (forge.repo.path / ".git/config").open("a") as config:
        config.write("[uploadpack]\nallowFilter = true\n")
    source = mined(people)
    assert source.recipe == "python"
    assert source.state == "failed"
    assert "over the limit of 1 MB" in source.latest_run().error


@pytest.mark.parametrize(("until", "commits"), [(None, 2), (date(2026, 12, 1), 1)])
def test_only_an_open_window_is_mined_again_after_a_week(people, forge, until, commits):
    source = mined(people, until)
    forge.repo.commit("New", code_and_test())
    assert after_jobs(source, days_later=6).commits.count() == 1
    assert after_jobs(source, days_later=8).commits.count() == commits


@pytest.mark.parametrize("until", [None, date(2026, 12, 1)])
def test_the_weekly_check_tells_private_from_an_outage(people, forge, until):
    source = mined(people, until)
    seen = []
    for forge.status in (503, 404, 503, 200):
        seen.append(after_jobs(source, days_later=8).hidden_since is not None)
    assert seen == [False, True, True, False]
