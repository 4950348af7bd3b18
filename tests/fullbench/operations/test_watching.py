"""Probes, metrics, logs, the admin's page and the checks for a public site."""

import base64
import json
import re
import subprocess
import sys
import uuid
from datetime import timedelta

import httpx
import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from fullbench.operations.doctor import deployment
from fullbench.operations.models import Worker
from mining.models import MiningRun
from tests.support import versions
from tests.support.cli import Cli, first_json
from tests.support.users import ROOT

PAGE = "/admin/operations/worker/"


@pytest.fixture
def busy(people):
    source, now = versions.frozen(people.owner.workspace).benchmark.source, timezone.now()
    MiningRun.objects.create(
        source=source, state="failed", error="<b>No such host</b>", finished_at=now - timedelta(minutes=9)
    )
    MiningRun.objects.filter(pk=MiningRun.objects.create(source=source).pk).update(
        created_at=now - timedelta(minutes=5)
    )
    for name, seen_at in (("here", now), ("gone", now - timedelta(minutes=2))):
        jobs = {"quick": [], "sandbox": ["attempt 7"]}
        Worker.objects.create(
            pk=uuid.uuid4(), name=name, slots=4, abilities=["docker"], jobs=jobs, is_draining=False, seen_at=seen_at
        )


def test_metrics_take_their_token_and_say_how_the_queue_and_the_workers_stand(busy, client, settings):
    assert client.get("/metrics").status_code == 404
    settings.METRICS_TOKEN = "made-up"
    assert [client.get(path).status_code for path in ("/metrics", "/b")] == [401, 200]
    text = client.get("/metrics", headers={"Authorization": "Bearer made-up"}).text
    families = list(text_string_to_metric_families(text))
    found = {
        (each.name.removeprefix("fullbench_"), *each.labels.values()): each.value
        for family in families
        for each in family.samples
    }
    names = [
        ("jobs", "miningrun", "queued"),
        ("jobs_ended", "miningrun", "failed"),
        ("workers", "silent"),
        ("slots",),
        ("slots_busy",),
    ]
    assert [found[name] for name in names] == [1, 1, 1, 4, 1]
    assert (
        round(found["queue_stalled_seconds", "miningrun"] / 60),
        found["request_seconds_count", "pages", "2xx"] >= 1,
    ) == (5, True)
    documented = set(re.findall(r"`(fullbench_\w+)`", (ROOT / "docs/operating.md").read_text()))
    assert documented == {
        each.name for each in families if each.name.startswith("fullbench_") and "created" not in each.name
    }


def test_the_admin_shows_the_workers_and_the_queue_to_those_who_may_see_them(busy, admin_client, people, client):
    text = admin_client.get(PAGE).text
    assert all(
        each in text
        for each in ("1 of 4", "attempt 7", "silent since", "None has run for about 5 min", "&lt;b&gt;No such")
    )
    assert PAGE in admin_client.get("/admin/").text
    people.owner.user.is_staff = True
    people.owner.user.save()
    client.force_login(people.owner.user)
    assert client.get(PAGE).status_code == 403


def example():
    lines = (ROOT / "deploy/fullbench.env.example").read_text().replace("mail.example.org", "mail.test").splitlines()
    given = dict(line.split("=", 1) for line in lines if line and not line.startswith("#"))
    return {
        name: value or base64.b64encode(bytes(range(48 if "SECRET" in name else 32))).decode()
        for name, value in given.items()
    }


def test_with_the_example_s_settings_the_deployment_checks_are_clean_and_without_them_each_says_its_cure(tmp_path):
    cli = Cli(tmp_path / "data", tmp_path)
    findings = [each for each in cli.json("doctor", "--deploy", status=1)["findings"] if not each["ok"]]
    assert (len(findings) == 9, [each for each in findings if not re.search("FULLBENCH_|_URL", each["cure"])]) == (
        True,
        [],
    )
    argv = [sys.executable, ROOT / "manage.py", "check", "--deploy", "--fail-level", "DEBUG"]
    options = cli.options(**example(), DATABASE_URL="postgres:///none", DJANGO_SETTINGS_MODULE="fullbench.settings")
    assert (
        subprocess.run(argv, capture_output=True, **options).stdout
        == "System check identified no issues (0 silenced).\n"
    )


def test_a_public_site_answers_probes_by_any_name_and_logs_json_with_no_secret(at, tmp_path):
    cli = at("installed")
    (tmp_path / "origin").write_text("https://bench.example.org\r\n")
    cli.env |= {"FULLBENCH_ORIGIN_FILE": str(tmp_path / "origin"), "FULLBENCH_LOG_FORMAT": "JSON"}
    with (tmp_path / "log").open("w") as log, cli.background("web", "--port", 0, "--json", stderr=log) as process:
        assert first_json(process)["url"] == "https://bench.example.org"
        with httpx.Client(base_url=(cli.data / "origin").read_text(), trust_env=False) as client:
            assert client.get("/healthz", headers={"Host": "10.0.0.1"}).json() == {"ok": True}
            assert client.get("/readyz").json()["checks"] == {"database": True, "store": True, "migrations": True}
            assert (
                client.get("/b", headers={"X-Forwarded-Proto": "http"}).headers["Location"]
                == "https://bench.example.org/b"
            )
            page = client.get("/follow/a-secret-token?also=secret")
    assert (page.status_code, page.headers["Strict-Transport-Security"]) == (404, "max-age=31536000")
    last = json.loads((said := (tmp_path / "log").read_text()).splitlines()[-1])
    assert (last["message"], last["route"], last["status"], "secret" in said) == (
        "request",
        "confirm-follow",
        404,
        False,
    )


def test_json_logs_stay_json_when_a_thread_or_a_fork_dies(tmp_path):
    program = """
import django, multiprocessing, threading
django.setup()
from fullbench.util import logs
logs.gather_strays()
for kind in (threading.Thread, multiprocessing.get_context("fork").Process):
    dying = kind(target=int, args=[kind.__name__])
    dying.start()
    dying.join()
"""
    env = {"DJANGO_SETTINGS_MODULE": "fullbench.settings", "FULLBENCH_LOG_FORMAT": "json"}
    options = Cli(tmp_path / "data", tmp_path).options(**env)
    said = subprocess.run([sys.executable, "-c", program], capture_output=True, check=True, **options).stderr
    messages = "".join(json.loads(line)["message"] for line in said.splitlines())
    assert re.findall(r"base 10: '(\w+)'", messages) == ["Thread", "ForkProcess"]


def test_a_site_whose_store_cannot_be_read_lives_and_is_not_ready(at):
    cli = at("installed")
    (cli.data / "files").write_text("Not a folder.")
    with cli.background("web", "--port", 0, "--json") as process:
        url = first_json(process)["url"]
        assert [httpx.get(f"{url}/{name}", trust_env=False).status_code for name in ("healthz", "readyz")] == [200, 503]


def test_keys_and_proxies_that_cannot_work_are_found_and_an_empty_file_is_no_setting(tmp_path, settings):
    settings.SIGNING_KEY, settings.TRUSTED_PROXIES = "A" * 64, ["nginx"]
    assert {"fullbench.W007", "fullbench.W008"} <= {each.id for each in deployment.check()}
    (tmp_path / "key").touch()
    refused = Cli(tmp_path / "data", tmp_path).refusal("rotate-key", FULLBENCH_SIGNING_KEY_FILE=str(tmp_path / "key"))
    assert refused["message"].endswith("which is empty.")


def test_the_first_admin_signs_in_with_no_mail(at):
    cli = at("installed")
    assert cli.refusal("admin", "you@example.org", stdin="short")["code"] == "bad_account"
    cli.json("admin", " You@Example.org", stdin="a long made-up password\r\n")
    with (
        cli.background("web", "--port", 0, "--json") as process,
        httpx.Client(base_url=first_json(process)["url"], follow_redirects=True, trust_env=False) as client,
    ):
        form = client.get(PAGE)
        fields = {"login": "you@example.org", "password": "a long made-up password", "next": PAGE}
        assert (
            "No worker is running"
            in client.post(form.url, data=fields | {"csrfmiddlewaretoken": client.cookies["csrftoken"]}).text
        )
