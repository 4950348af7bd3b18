"""Private repositories, and their pull requests, from a company's forge or from git alone."""

import time
from datetime import date
from types import SimpleNamespace
from unittest import mock

import pytest
import yaml

from benchmarks.creation import private_benchmarks
from benchmarks.lifecycle import delete
from benchmarks.tasks import upstream
from benchmarks.tasks.models import Task
from benchmarks.tasks.specs import spec_actions
from fullbench.errors import Refusal
from fullbench.jobs import foreground, kinds, leases
from fullbench.jobs.models import JobQuerySet
from fullbench.workspaces import provider_keys
from mining import sources
from mining.forges import linked_issues
from mining.git import mirrors
from mining.models import MiningRun
from tests.support import forges
from tests.support.calc import check
from tests.support.repos import Repo

pytestmark = [pytest.mark.integration, pytest.mark.django_db(transaction=True)]


def change(name):
    return {f"{name}.py": "A = 1\n"}, {f"tests/test_{name}.py": check(name, f"{name}.A")}


@pytest.fixture
def history(tmp_path):
    """Request 1 is merged, 2 squashed and 3 rebased; then comes a commit that was pushed."""
    repo = Repo(tmp_path / "acme/calc")
    start = repo.commit("Start", {"calc.py": ""})
    repo.git("switch", "-qc", "one")
    repo.commit("Give the first module its letter", change("one")[0])
    repo.commit("Test the first", change("one")[1])
    repo.git("switch", "-q", "main")
    repo.git("merge", "--no-ff", "one", "-m", "Merge pull request #1 from someone/one\n\nThe first module")
    merged = repo.head()
    squashed = repo.commit("Give the second module its letter (#2)", change("two")[0] | change("two")[1])
    halves = [
        repo.commit(subject, files)
        for subject, files in zip(("Code of three", "Tests of three"), change("three"), strict=True)
    ]
    pushed = repo.commit("Give the fourth module its letter", change("four")[0] | change("four")[1])
    return SimpleNamespace(repo=repo, start=start, merged=merged, squashed=squashed, halves=halves, pushed=pushed)


@pytest.fixture
def forge(tmp_path, settings, people, history):
    settings.DATA_DIR = tmp_path
    with forges.serving(tmp_path) as served:
        settings.GIT_HOSTS = [served.url.removeprefix("https://")]
        provider_keys.add_key(people.owner, "https://LOCALHOST/acme", forges.TOKEN)
        yield served
    linked_issues._backoffs.clear()


def answers(kind, history):
    """Returns the forge's JSON about the history's requests, by path."""
    when = "2026-03-02T00:00:00Z"
    tips = {3: history.halves[1], 2: history.squashed, 1: history.merged}
    issue = {
        "title": "The third has no letter",
        "body": "Asking the third module for its letter fails.",
        "confidential": True,
    }
    old = {"updated_at": "2020-01-01T00:00:00Z"}
    if kind == "github":
        base = "/api/v3/repos/acme/calc"
        pulls = [
            {
                "number": n,
                "title": f"Request {n}",
                "body": f"Closes #{n + 4}",
                "updated_at": when,
                "merged_at": when,
                "merge_commit_sha": tip,
                "head": {"sha": "0" * 40},
            }
            for n, tip in tips.items()
        ]
        pulls.insert(1, pulls[0] | {"number": 9, "merged_at": None})
        commits = [
            {"commit": {"message": f"{subject}\n\nMore."}, "parents": [{}]}
            for subject in ("Code of three", "Tests of three")
        ]
        return {f"{base}/pulls": [*pulls, old, old, old], f"{base}/pulls/3/commits": commits, f"{base}/issues/7": issue}
    base = "/api/v4/projects/acme%2Fcalc"
    where = {1: "merge_commit_sha", 2: "squash_commit_sha", 3: "sha"}
    pulls = [
        {
            "iid": n,
            "title": f"Request {n}",
            "description": f"Closes #{n + 4}",
            "updated_at": when,
            "state": "merged",
            where[n]: tip,
        }
        for n, tip in tips.items()
    ]
    commits = [{"message": subject, "parent_ids": []} for subject in ("Tests of three", "Code of three")]
    return {
        f"{base}/merge_requests": [*pulls, old, old, old, old],
        f"{base}/merge_requests/3/commits": commits,
        f"{base}/issues/7": issue,
    }


def create_benchmark(member, typed, **source_settings):
    repository = sources.resolve_private_repository(member, str(typed), allow_local=True)
    parsed = private_benchmarks.read_settings(member, yaml.dump(source_settings))
    return private_benchmarks.create_private(
        member,
        "",
        repository,
        private_benchmarks.choose_recipe(member, repository, parsed),
        parsed,
        date(2026, 1, 1),
        None,
    )


def mined(benchmark):
    foreground.run_until_done(JobQuerySet(MiningRun).all())
    benchmark.source.refresh_from_db()
    assert benchmark.source.latest_run().error == ""
    return {commit.sha: commit for commit in benchmark.source.window_commits()}


def settings_for(forge, kind="github"):
    return {"unit": "pull requests", "forge": {"kind": kind}, "certificate": forge.certificate}


@pytest.mark.parametrize("kind", ["github", "gitlab"])
def test_each_way_of_merging_gives_one_task_with_its_issue(forge, people, history, kind):
    forge.answers = answers(kind, history)
    benchmark = create_benchmark(people.owner, f"{forge.url}/Acme/calc.git", **settings_for(forge, kind))
    commits = mined(benchmark)
    assert [
        (commit.sha, commit.parent, commit.pull_number, commit.code_files)
        for commit in commits.values()
        if not commit.reason
    ] == [
        (history.merged, history.start, 1, ["one.py"]),
        (history.squashed, history.merged, 2, ["two.py"]),
        (history.halves[1], history.squashed, 3, ["three.py"]),
        (history.pushed, history.halves[1], None, ["four.py"]),
    ]
    assert len(commits) == 5
    assert [path for path in forge.asked if "page=4" in path] == []
    foreground.run_until_done(spec_actions.draft_specs(people.owner, benchmark))
    spec = Task.objects.get_by_commit(benchmark, "#3").spec
    assert spec.origin == "issue"
    assert spec.state == "approved"
    assert spec.text.partition("\n")[0] == "The third has no letter"


def test_a_token_that_comes_later_brings_the_requests_and_their_issues(forge, people, history):
    forge.answers = answers("github", history)
    source_settings = settings_for(forge) | {"forge": {"kind": "github", "url": f"{forge.url}/acme/calc"}}
    with mock.patch("fullbench.workspaces.provider_keys.key_for_host", return_value=""):
        benchmark = create_benchmark(people.owner, history.repo.path, **source_settings)
        assert [commit.pull_number for commit in mined(benchmark).values() if not commit.reason] == [1, 2, None]
        foreground.run_until_done(spec_actions.draft_specs(people.owner, benchmark))
    private_benchmarks.queue_mining(people.owner, benchmark)
    assert [commit.pull_number for commit in mined(benchmark).values() if not commit.reason] == [1, 2, 3, None]
    assert not benchmark.tasks.exclude(spec=None).exists()


def test_without_a_token_git_alone_knows_merges_and_squashes(people, history, settings):
    settings.FORGE_TOKENS = {"github": "the operator's"}
    settings.FORGE_URLS = {"github": "http://127.0.0.1:9"}
    commits = mined(
        create_benchmark(
            people.owner, history.repo.path, unit="pull_requests", forge={"url": "git@github.com:acme/calc.git"}
        )
    )
    assert [(commit.pull_number, commit.reason) for commit in commits.values()] == [
        (None, "root"),
        (1, ""),
        (2, ""),
        (None, "no_tests"),
        (None, "no_code"),
        (None, ""),
    ]
    assert commits[history.merged].message == "The first module\n\nGive the first module its letter\n\nTest the first"


@pytest.mark.parametrize(
    ("kind", "status", "headers"),
    [("github", 403, "x-ratelimit"), ("github", 429, "retry-after"), ("gitlab", 429, "ratelimit")],
)
def test_a_long_rate_limit_puts_mining_off_and_a_short_one_is_waited_out(forge, people, history, kind, status, headers):
    def limited(seconds):
        until = {f"{headers}-remaining": "0", f"{headers}-reset": str(int(time.time()) + seconds)}
        return status, {headers: str(seconds)} if headers == "retry-after" else until

    forge.answers = answers(kind, history)
    forge.refusals = [None, limited(3000)]
    benchmark = create_benchmark(people.owner, f"{forge.url}/acme/calc", **settings_for(forge, kind))
    job = kinds.JOB_KINDS[MiningRun]
    leases.run_job(job, leases.claim(job))
    run = benchmark.source.latest_run()
    assert run.state == "queued"
    assert round((run.not_before.timestamp() - time.time()) / 100) == 30
    assert len(forge.asked) == 2
    MiningRun.objects.update(not_before=None)
    forge.refusals = [None, limited(1)]
    assert len(mined(benchmark)) == 5


def test_each_failure_of_access_is_named_and_no_other_workspace_gets_the_mirror(forge, people, history):
    forge.answers = answers("github", history)
    url = f"{forge.url}/acme/calc"
    benchmark = create_benchmark(people.owner, url, **settings_for(forge))
    mined(benchmark)
    for member, typed, source_settings, code in [
        (people.owner, url, {}, "untrusted_certificate"),
        (people.owner, f"{url}-gone", settings_for(forge), "no_access"),
        (people.outsider, url, settings_for(forge), "no_access"),
        (people.owner, "https://git.example.org/a/b", {}, "host_not_allowed"),
    ]:
        with pytest.raises(Refusal) as refused:
            create_benchmark(member, typed, **source_settings)
        assert refused.value.code == code
    mirror = mirrors.mirror_with_commit(url, history.pushed, None, benchmark.source.access())
    mirror_files = [path for path in mirror.path.rglob("*") if path.is_file()]
    assert [path for path in mirror_files if forges.TOKEN.encode() in path.read_bytes()] == []
    assert not mirrors._has_commit(mirrors._open_mirror(url, mirrors.ANONYMOUS), history.pushed)
    delete.delete_benchmark(people.primary_owner, benchmark)
    assert not mirror.path.exists()


@pytest.mark.parametrize("unit", ["commits", "pull_requests"])
def test_a_monorepo_s_filters_choose_again_when_they_change(people, tmp_path, unit):
    repo = Repo(tmp_path / "mono")
    repo.commit("Start", {"README": ""})
    files = {"api/a.py": "A = 1\n", "api/checks/a.py": "import a\n", "api/old/b.py": "", "web/logo.png": b"\0"}
    both = repo.commit("Both", files)
    repo.commit("Elsewhere", {"web/x.py": "", "web/tests/test_x.py": ""})
    benchmark = create_benchmark(people.owner, repo.path, unit=unit, folder="./api/")
    assert [commit.reason for commit in mined(benchmark).values()] == ["root", "no_tests", "no_tests"]
    for more, expected in [
        ("", ("", ["checks/a.py"], ["a.py"])),
        ("max_files: 2", ("too_many_files", ["checks/a.py"], ["a.py"])),
    ]:
        source_settings = private_benchmarks.read_settings(
            people.owner, f"unit: {unit}\nfolder: api\ntests: checks/\npaths: '!old/'\n{more}"
        )
        private_benchmarks.change_settings(people.owner, benchmark, "python", source_settings)
        commit = mined(benchmark)[both]
        assert (commit.reason, commit.test_files, commit.code_files) == expected
    assert upstream.diff(benchmark.source, commit).startswith(b"diff --git a/a.py b/a.py\nnew file")
    read_back = private_benchmarks.read_settings(people.owner, private_benchmarks.settings_as_yaml(benchmark))
    assert read_back.parsed_settings == source_settings.parsed_settings
