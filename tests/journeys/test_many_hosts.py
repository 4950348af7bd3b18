"""Workers on hosts of their own, with real PostgreSQL and a real S3-compatible server, through each kind of fault."""

import json
import subprocess
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from types import SimpleNamespace

import psutil
import pytest

from fullbench.host import caches
from tests.support import calc, servers
from tests.support.cli import Cli, eventually

PRICE = 3
# The calc benchmark has two tasks, and each is attempted in two arms.
ATTEMPTS_PER_REPETITION = 4
ENTRANTS = ["reference", "nothing", "codex:scripted-wren"]
DOWNLOAD_CODEX = """
import django
django.setup()
from sandboxes.clients import CLIENTS, installer
installer.client_layers(CLIENTS["codex"])
"""


def host(network, folder, cache=None):
    """Returns the command line of a new host. With no internet, it is given copies of what it would download."""
    folder.mkdir()
    cli = Cli(folder / "data", folder / "mirrors")
    cli.env |= network.env | {"FULLBENCH_ATTEMPT_CREDITS": str(PRICE), "FULLBENCH_MONTHLY_ATTEMPTS": "9999"}
    if cache:
        (folder / "cache").mkdir()
        subprocess.run(["cp", "-al", *cache, folder / "cache"], check=True)
        cli.env["FULLBENCH_CACHE_DIR"] = str(folder / "cache")
    return cli


def worker(stack, network, folder, cache):
    cli = host(network, folder, cache)
    number, cli.inside = network.host()
    options = {"FULLBENCH_SLOTS": "1", "FULLBENCH_LOG_FORMAT": "json", "FULLBENCH_WORKER_NAME": folder.name}
    process = stack.enter_context(
        cli.background("worker", stderr=stack.enter_context((folder / "log").open("w")), **options)
    )

    def events():
        lines = map(json.loads, (folder / "log").read_text().splitlines(keepends=True))
        return [each for each in lines if each["message"] == "job"]

    return SimpleNamespace(name=folder.name, number=number, process=process, events=events, cache=folder / "cache")


def graded(cli):
    return cli.sql("SELECT count(*) FROM runs_attempt WHERE outcome != ''")[0][0]


def wait_for_progress(cli, attempts):
    """Waits until that many more attempts have been graded."""
    wanted = graded(cli) + attempts
    eventually(lambda: time.sleep(0.5) or graded(cli) >= wanted, 600)


def assert_run_completes(cli, total):
    """Waits for the run to end, and asserts that each attempt has one result and one charge."""
    eventually(lambda: time.sleep(1) or graded(cli) == total, 3600)
    assert cli.sql("SELECT DISTINCT state, error FROM runs_attempt") == [("done", "")]
    assert cli.sql("SELECT count(*), count(DISTINCT graded_id), count(held_credits) FROM runs_attempt") == [
        (total, total, 0)
    ]
    charges = cli.sql("SELECT subject, amount FROM credits_entry WHERE kind = 'charge' AND subject LIKE 'attempt%'")
    assert sorted((subject.partition(",")[0], amount) for subject, amount in charges) == sorted(
        (f"attempt {number}", -PRICE) for number in range(1, total + 1)
    )
    assert cli.json("credits")["balance"] == 1
    passed = {row["name"]: row["passed"] / row["valid"] for row in cli.json("report", "calc")["entrants"]}
    assert passed["reference"] == 1
    assert passed.get("nothing", 0) == 0


@contextmanager
def running_on_a_site(laptop, folder, repetitions):
    """Moves the calc benchmark to a site with one worker, and starts a run of its reference there.

    Yields the site's network, the first host's command line and the worker.
    """
    laptop.json("backup", folder / "laptop.zip")
    with servers.site(folder) as network, ExitStack() as stack:
        cli = host(network, folder / "first")
        cli.json("restore", folder / "laptop.zip")
        cli.grant(ATTEMPTS_PER_REPETITION * repetitions * PRICE + 1)
        cli.queue_run("calc", "reference", repetitions=repetitions)
        cache = [caches.folder(kind) for kind in ("images", "toolchains", "environments")]
        yield network, cli, worker(stack, network, folder / "worker", cache)


def test_a_worker_on_another_host_grades_a_run(at, tmp_path):
    with running_on_a_site(at("frozen"), tmp_path, repetitions=1) as (_, cli, _):
        assert_run_completes(cli, ATTEMPTS_PER_REPETITION)
        assert "a + b" in cli.json("attempts", "calc", 1, "--show", "patch")["patch"]


@pytest.mark.slow
def test_a_run_outlives_a_restart_of_the_database_and_of_the_store_and_its_backup_fits_one_machine(at, tmp_path):
    with running_on_a_site(at("frozen"), tmp_path, repetitions=3) as (network, cli, only):
        wait_for_progress(cli, 1)
        network.database.stop()
        network.database.start()
        wait_for_progress(cli, 1)
        network.store.stop()
        assert cli.json("doctor", "--deploy", status=1)["findings"][3]["detail"].startswith("The store does not answer")
        network.store.start()
        assert_run_completes(cli, 3 * ATTEMPTS_PER_REPETITION)
        assert not {"fault", "failed"} & {each["ending"] for each in only.events()}
        cli.json("backup", tmp_path / "site.zip")
        report = cli.json("report", "calc")
    back = Cli(tmp_path / "back", tmp_path)
    assert back.refusal("restore", tmp_path / "site.zip")["code"] == "secrets_missing"
    back.env |= {name: value for name, value in network.env.items() if name.endswith(("_KEY", "_KEYS"))}
    back.json("restore", tmp_path / "site.zip")
    assert back.json("report", "calc") == report
    assert "a + b" in back.json("attempts", "calc", 1, "--show", "patch")["patch"]


@pytest.mark.slow
def test_four_hosts_finish_two_thousand_attempts_through_every_fault(tmp_path):
    with servers.site(tmp_path) as network, ExitStack() as stack:
        cli = host(network, tmp_path / "first", [caches.folder("toolchains")])
        total = 34 * 2 * 10 * len(ENTRANTS)
        calc.add_modules(calc.repository(cli.mirrors), 32)
        cli.json("quickstart", calc.URL, "--since", "2026-01-01", "--no-serve")
        subprocess.run(
            [cli.program.replace("bin/fullbench", "bin/python"), "-c", DOWNLOAD_CODEX],
            check=True,
            **cli.options(DJANGO_SETTINGS_MODULE="fullbench.settings"),
        )
        cli.grant(total * PRICE + 1)
        cli.queue_run("calc", *ENTRANTS, repetitions=10)
        cache = [tmp_path / "first/cache" / kind for kind in ("toolchains", "environments", "clients")]
        workers = [worker(stack, network, tmp_path / f"worker-{number}", cache) for number in range(4)]
        killed, cut, *_ = workers
        eventually(lambda: time.sleep(1) or all(each.events() for each in workers), 600)

        wait_for_progress(cli, 50)
        for member in [
            psutil.Process(killed.process.pid),
            *psutil.Process(killed.process.pid).children(recursive=True),
        ]:
            with suppress(psutil.Error):
                member.kill()
        wait_for_progress(cli, 50)
        network.connect(cut.number, False)
        time.sleep(75)
        before = sum(each["ending"] == "done" for each in cut.events())
        network.connect(cut.number, True)
        eventually(lambda: time.sleep(1) or sum(each["ending"] == "done" for each in cut.events()) > before + 5, 300)
        network.database.stop()
        time.sleep(5)
        network.database.start()
        wait_for_progress(cli, 50)
        network.store.stop()
        time.sleep(60)
        network.store.start()
        assert graded(cli) < total / 2

        assert_run_completes(cli, total)
        endings = Counter(each["ending"] for one in workers for each in one.events())
        tries, lapses = cli.sql("SELECT (SELECT count(*) FROM runs_try), sum(lapses) FROM runs_attempt")[0]
        print(f"{total} attempts, {tries} tries, {lapses} lapsed leases; {dict(endings)}")
        # Each took the first host's image from the store.
        assert len(cli.sql("SELECT DISTINCT image_digest FROM runs_try")) == 1
        done = cli.json("publish", "calc", "--address", "calc", "--title", "Calc")
        assert cli.json("verify", done["snapshot"])["ok"]
