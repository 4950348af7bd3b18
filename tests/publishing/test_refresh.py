"""A suite of two made repositories, from their addresses to a published page, and then kept fresh. All of it is real."""

import shutil
import signal

import pytest

from sandboxes.scripted import provider as scripted
from tests.support.calc import check
from tests.support.cli import Cli, eventually
from tests.support.repos import Repo

pytestmark = pytest.mark.integration


def add_task(repo, name):
    files = {f"{name}.py": "A = True\n", f"tests/test_{name}.py": check(name, f"{name}.A")}
    return repo.commit(f"Offer the module {name}, with a true constant", files)


@pytest.fixture(scope="module")
def published(once):
    """The folder of a published suite, whose members have two tasks and one, with what each command printed."""

    def build(folder):
        for name, tasks in (("north", "ab"), ("south", "c"), ("barren", "")):
            repo = Repo(folder / "mirrors/acme" / name)
            repo.commit("Start", {"start.py": "", "pyproject.toml": "", "tests/__init__.py": ""})
            for task in tasks:
                add_task(repo, f"{name}_{task}")
        (folder / "repos.csv").write_text("\ufeffname,url\r\nn,acme/north\r\n\r\ns,git@github.com:acme/south.git\r\n")
        cli = Cli(folder / "data", folder / "mirrors")
        commands = [
            ("create", "web", "--since", "2026-01-01", "acme/barren", "acme/gone", "--file", folder / "repos.csv"),
            ("build", "web"),
            ("run", "web", "--entrant", "reference", "codex:scripted-wren", "--repetitions", 1, "--yes"),
            ("publish", "web", "--address", "web", "--title", "Web"),
        ]
        return {command[0]: cli.json("suite", *command) for command in commands}

    return once("suite", build)


@pytest.fixture
def cli(published, tmp_path):
    for part in ("data", "mirrors"):
        shutil.copytree(published[0] / part, tmp_path / part)
    return Cli(tmp_path / "data", tmp_path / "mirrors")


def count_tries(cli):
    return cli.sql("SELECT COUNT(*) FROM runs_try WHERE loss = ''")[0][0]


def test_a_member_that_fails_holds_up_no_other(published):
    said = published[1]
    assert [each["repository"] for each in said["create"]["left_out"]] == ["https://github.com/acme/gone"]
    members = {each["name"]: (each["tasks"], bool(each["problem"])) for each in said["build"]["members"]}
    assert members == {"barren": (0, True), "north": (2, False), "south": (1, False)}
    assert said["build"]["forecast"]["tasks"] == 2
    assert (said["run"]["complete"], said["run"]["all_tasks"]) == (True, 3)


def test_the_quickstart_takes_several_repositories_to_a_published_suite(cli):
    options = {"FULLBENCH_MINIMUM_TASKS": "3", "FULLBENCH_MINIMUM_REPETITIONS": "1"}
    said = cli.json("quickstart", "acme/north", "acme/south", "--scripted", "--no-serve", **options)
    assert {"claude-code:scripted-owl", "codex:scripted-wren"} <= {each["name"] for each in said["entrants"]}
    assert sorted(each["tasks"] for each in said["members"]) == [1, 2]
    assert cli.json("verify", said["snapshot"], "--keys", said["keys"])["ok"]


def test_it_is_regraded_from_an_empty_data_folder_although_one_repository_is_gone(cli, tmp_path):
    cli.json("site", "web", "--out", tmp_path / "site", "--base-url", "https://example.org")
    shutil.rmtree(tmp_path / "mirrors/acme/north")
    keys = tmp_path / "site/.well-known/fullbench-benchmark-keys.json"
    verified = Cli(tmp_path / "empty", tmp_path / "mirrors").json(
        "verify", tmp_path / "site", "--keys", keys, "--regrade"
    )
    assert verified["regrade"] == {"graded": 4, "skipped": 8, "why": {"the repository of north is gone or private": 8}}


def test_a_refresh_runs_only_new_tasks_and_new_entrants_and_publishes_once_though_it_is_killed(cli):
    assert cli.json("refresh", "web")["published"] is False
    add_task(Repo.existing(cli.mirrors / "acme/south"), "south_d")
    tries = count_tries(cli)
    with cli.background("refresh", "web") as process:
        eventually(lambda: count_tries(cli) > tries)
        process.send_signal(signal.SIGKILL)
    cli.sql("UPDATE runs_attempt SET lease = '2020-01-01' WHERE state = 'running'")
    assert cli.json("refresh", "web")["version"] == 2
    assert count_tries(cli) == tries + 4
    refreshed = cli.json("refresh", "web", "--entrant", "nothing")
    assert (refreshed["version"], refreshed["estimate"]["attempts"], count_tries(cli)) == (3, 8, tries + 12)
    assert cli.json("verify", refreshed["snapshot"])["ok"]


def test_an_edit_that_is_not_approved_keeps_a_member_s_last_version(cli):
    [first, *_] = audited = cli.json("audit", "web")["tasks"]
    assert [task["benchmark"] for task in audited] == ["north", "north", "south"]
    edited = cli.run(
        "spec", "north", first["sha"], "--file", "-", stdin="Offer one more module, whose constant is true."
    )
    assert "Next: fullbench approve" in edited.stderr
    refreshed = cli.run("refresh", "web")
    assert "web has nothing new since version 1." in refreshed.stdout
    assert (
        f"north: It gets no new version until the edited spec of {first['sha'][:10]} is approved." in refreshed.stdout
    )
    assert "Next: fullbench refresh web" in cli.run("approve", "north", first["sha"]).stdout
    assert cli.refusal("attempts", "web", status=2)["message"].startswith("web is a suite")


@pytest.mark.slow
def test_workers_refresh_a_benchmark_on_a_schedule_and_mail_its_owner(cli):
    cli.json("publish", "north", "--address", "north", "--title", "North")
    cli.sql("UPDATE workspaces_user SET email = 'owner@example.org'")
    tries = count_tries(cli)
    cli.json("refresh", "north", "--every", "month", "--budget", 5, "--entrant", "nothing")
    with cli.background("worker"):
        [(subject,)] = eventually(lambda: cli.sql("SELECT subject FROM mail_email"), 300)
    assert subject == "[Fullbench] Version 2 of north is published"
    assert count_tries(cli) == tries + 4


def test_at_its_budget_a_refresh_stops_publishes_nothing_and_mails_the_owner(cli):
    cli.sql("UPDATE workspaces_user SET email = 'owner@example.org'")
    cli.json("suite", "drop", "web", "north")
    cli.sql("UPDATE runs_entrant SET unranked_by_owner = 'It is made up.'")
    add_task(Repo.existing(cli.mirrors / "acme/south"), "south_d")
    with scripted.serve_provider(["echo ready > PROBE.txt"]) as provider:
        keys = {"OPENAI_API_KEY": scripted.KEY, "FULLBENCH_OPENAI_URL": provider.origin}
        refreshed = cli.json("refresh", "web", "--entrant", "codex:gpt-6.2-sol", "--budget", "0.001", **keys)
    assert (refreshed["complete"], refreshed["published"]) == (False, False)
    assert "stopped at its budget" in cli.sql("SELECT subject FROM mail_email")[0][0]
    assert cli.sql("SELECT COUNT(*) FROM publishing_publication") == [(1,)]


@pytest.mark.slow
def test_an_evaluation_runs_on_a_private_suite(cli):
    cli.json(
        "suite",
        "create",
        "ours",
        cli.mirrors / "acme/south",
        cli.mirrors / "acme/north",
        "--since",
        "2026-01-01",
        "--most-per-repository",
        1,
    )
    assert [each["tasks"] for each in cli.json("suite", "build", "ours")["members"]] == [1, 1]
    report = cli.json("evaluate", "--benchmark", "ours", "--setup", "reference", "nothing", "--attempts", 1, "--yes")
    assert [(each["name"], each["passed"], each["valid"]) for each in report["setups"]] == [
        ("reference", 2, 2),
        ("nothing", 0, 2),
    ]
