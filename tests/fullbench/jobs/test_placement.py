"""Which jobs a worker takes, and which first."""

import pytest

from benchmarks.runs.models import ControlCheck
from benchmarks.tasks.models import Revision
from fullbench.host import caches
from fullbench.jobs import kinds, leases
from mining.models import MiningRun, Source
from sandboxes.diagnostics import capabilities
from tests.support import versions


def queue_jobs(people, name, number=1, **source):
    """Queues a mining run and control checks of a new benchmark. A one-letter name also names their environment."""
    version = versions.frozen(people.owner.workspace, name)
    Source.objects.filter(benchmark=version.benchmark).update(**source)
    revision = version.tasks.first().revision
    Revision.objects.filter(pk=revision.pk).update(environment=name * 64 if len(name) == 1 else "")
    MiningRun.objects.create(source=version.benchmark.source)
    ControlCheck.objects.bulk_create(ControlCheck(version=version, revision=revision, ref=name) for _ in range(number))


@pytest.mark.parametrize(
    ("abilities", "taken"),
    [
        ((), set()),
        (("docker",), {"plain", "checkout"}),
        (("bubblewrap", capabilities.LARGE_SANDBOX), {"plain", "checkout", "kernel"}),
        (("docker", capabilities.DOCKERFILES), {"plain", "checkout", "own"}),
    ],
)
def test_one_worker_of_several_takes_only_what_it_can_run(people, settings, monkeypatch, abilities, taken):
    monkeypatch.setattr(capabilities, "local_capabilities", lambda: abilities)
    queue_jobs(people, "plain")
    queue_jobs(people, "kernel", recipe="linux-kernel-kunit")
    queue_jobs(people, "own", settings={"commands": {"dockerfile": "FROM x"}})
    queue_jobs(people, "checkout", repository="/on/another/host")
    queue_jobs(people, "import", repository="/on/another/host/too", recipe="imported")
    MiningRun.objects.create(source=versions.frozen(people.owner.workspace, "sample").benchmark.source)
    Source.objects.filter(benchmark__name="sample").update(repository="https://sample.invalid/sample/larder")
    settings.ONE_MACHINE = False
    assert set(kinds.JOB_KINDS[ControlCheck].for_workers().values_list("ref", flat=True)) == taken
    assert kinds.JOB_KINDS[MiningRun].for_workers().count() == 3
    settings.ONE_MACHINE = True
    assert kinds.JOB_KINDS[ControlCheck].for_workers().count() == 5


def test_this_machine_says_what_it_can_run(settings):
    assert capabilities.local_capabilities.__wrapped__() == ("bubblewrap", capabilities.LARGE_SANDBOX)
    settings.LARGE_SANDBOX = False
    assert capabilities.local_capabilities.__wrapped__() == ("bubblewrap",)


def test_a_job_whose_environment_is_cached_goes_first_but_only_so_many_jump_the_queue(people, settings, tmp_path):
    settings.CACHE_DIR = tmp_path
    queue_jobs(people, "a")
    queue_jobs(people, "b", 40)
    caches.get_or_build("environments", f"{'b' * 32}-amd64", lambda folder: None)
    order = "".join(leases.claim(kinds.JOB_KINDS[ControlCheck]).ref for _ in range(41))
    assert order == "b" * (leases.LOOK_AHEAD - 1) + "a" + "b" * (41 - leases.LOOK_AHEAD)
