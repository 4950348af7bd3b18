"""The metrics and the admin's page show the workers and the queue."""

import re
import uuid
from datetime import timedelta

import pytest
from django.utils import timezone
from prometheus_client.parser import text_string_to_metric_families

from fullbench.operations.models import Worker
from mining.models import MiningRun
from tests.support import versions
from tests.support.users import ROOT

WORKERS_PAGE = "/admin/operations/worker/"


@pytest.fixture
def busy_site(people):
    """One failed job, one that has waited five minutes, a live worker with one job, and a silent worker."""
    source = versions.frozen(people.owner.workspace).benchmark.source
    now = timezone.now()
    failed_at = now - timedelta(minutes=9)
    MiningRun.objects.create(source=source, state="failed", error="<b>No such host</b>", finished_at=failed_at)
    waiting = MiningRun.objects.create(source=source)
    MiningRun.objects.filter(pk=waiting.pk).update(created_at=now - timedelta(minutes=5))
    for name, seen_at in (("here", now), ("gone", now - timedelta(minutes=2))):
        jobs = {"quick": [], "sandbox": ["attempt 7"]}
        Worker.objects.create(
            pk=uuid.uuid4(), name=name, slots=4, abilities=["docker"], jobs=jobs, is_draining=False, seen_at=seen_at
        )


@pytest.fixture
def metric_families(busy_site, client, settings):
    """The metrics of the busy site, after one request for a public page."""
    settings.METRICS_TOKEN = "made-up"
    assert client.get("/b").status_code == 200
    response = client.get("/metrics", headers={"Authorization": "Bearer made-up"})
    return list(text_string_to_metric_families(response.text))


def test_metrics_are_off_until_a_token_is_set_and_then_need_it(db, client, settings):
    assert client.get("/metrics").status_code == 404
    settings.METRICS_TOKEN = "made-up"
    assert client.get("/metrics").status_code == 401


def test_metrics_describe_the_queue_the_workers_and_the_requests(metric_families):
    values = {
        (sample.name.removeprefix("fullbench_"), *sample.labels.values()): sample.value
        for family in metric_families
        for sample in family.samples
    }
    assert values["jobs", "miningrun", "queued"] == 1
    assert values["jobs_ended", "miningrun", "failed"] == 1
    assert round(values["queue_stalled_seconds", "miningrun"] / 60) == 5
    assert values["workers", "silent"] == 1
    assert values[("slots",)] == 4
    assert values[("slots_busy",)] == 1
    assert values["request_seconds_count", "pages", "2xx"] >= 1


def test_the_docs_list_exactly_the_metrics_that_exist(metric_families):
    documented = set(re.findall(r"`(fullbench_\w+)`", (ROOT / "docs/guides/operate-a-site.md").read_text()))
    names = {family.name for family in metric_families}
    assert documented == {name for name in names if name.startswith("fullbench_") and "created" not in name}


def test_the_admin_shows_the_workers_and_the_queue(busy_site, admin_client):
    page = admin_client.get(WORKERS_PAGE).text
    assert "1 of 4" in page
    assert "attempt 7" in page
    assert "silent since" in page
    assert "None has run for about 5 min" in page
    assert "&lt;b&gt;No such" in page
    assert WORKERS_PAGE in admin_client.get("/admin/").text


def test_staff_without_the_permission_cannot_see_the_workers(people, client):
    people.owner.user.is_staff = True
    people.owner.user.save()
    client.force_login(people.owner.user)
    assert client.get(WORKERS_PAGE).status_code == 403
