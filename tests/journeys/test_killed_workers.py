"""A run of the controls completes correctly although its workers are killed at random."""

import os
import random
import time
from contextlib import ExitStack, suppress

import psutil
import pytest

from tests.benchmarks.tasks.preparation.test_environments import own_cache
from tests.support.calc import add_modules
from tests.support.cli import eventually, is_alive

PRICE = 3


def at_work(cli):
    return set(cli.sql("SELECT id, epoch FROM runs_attempt WHERE state = 'running'"))


@pytest.mark.parametrize(
    ("more_tasks", "repetitions", "kills"), [(0, 3, 3), pytest.param(6, 10, 24, marks=pytest.mark.slow)]
)
def test_each_attempt_has_one_result_and_one_charge_and_nothing_is_left(at, more_tasks, repetitions, kills):
    cli = at("frozen")
    rng = random.Random(1)
    add_modules(cli.repo, more_tasks)
    if more_tasks:
        cli.json("quickstart", "acme/calc", "--no-serve")
    total = (2 + more_tasks) * 2 * repetitions * 2
    scratch = own_cache(cli) / "scratch"
    cli.env["FULLBENCH_ATTEMPT_CREDITS"] = str(PRICE)
    # Bubblewrap's arguments name no folder, but it is given our PATH.
    cli.env["PATH"] = f"{cli.env.get('PATH', os.environ['PATH'])}:{scratch}"
    cli.grant(total * PRICE + 1)
    run = ("run", "calc", "--yes", "--repetitions", repetitions, "--entrant", "reference", "nothing")

    lost = set()
    for number in range(kills):
        with ExitStack() as stack:
            # The first writes the run down. After that, each is a command or a supervisor with its clusters.
            process = stack.enter_context(cli.background(*(run if number % 2 == 0 else ("worker",))))
            before = cli.sql("SELECT count(*) FROM runs_try")
            eventually(lambda before=before: cli.sql("SELECT count(*) FROM runs_try") != before)
            time.sleep(rng.uniform(0, 3 if more_tasks else 0.7))
            members = [psutil.Process(process.pid), *psutil.Process(process.pid).children(recursive=True)]
            # Either the parent alone, or every process of ours at once, as when a host loses power.
            for member in members if rng.random() < 0.5 else members[:1]:
                with suppress(psutil.Error):
                    member.kill()
        eventually(lambda members=members: not any(map(is_alive, members)))
        lost |= at_work(cli)
        # In place of waiting for the leases to run out.
        cli.sql("UPDATE runs_attempt SET lease = '2020-01-01' WHERE state = 'running'")
    assert len(lost) >= kills

    for folder in scratch.iterdir():
        os.utime(folder, (0, 0))
    rows = {row["name"]: (row["valid"], row["passed"]) for row in cli.json(*run)["entrants"]}
    assert rows == {"reference": (total // 2, total // 2), "nothing": (total // 2, 0)}
    assert cli.sql("SELECT count(*), count(DISTINCT graded_id), count(held_credits) FROM runs_attempt") == [
        (total, total, 0)
    ]
    charges = cli.sql("SELECT subject, amount FROM credits_entry WHERE kind = 'charge' AND subject LIKE 'attempt%'")
    assert sorted((subject.partition(",")[0], amount) for subject, amount in charges) == sorted(
        (f"attempt {number}", -PRICE) for number in range(1, total + 1)
    )
    assert cli.json("credits")["balance"] == 1
    assert list(scratch.iterdir()) == []
    everyone = psutil.process_iter(["cmdline", "environ"])
    assert [each.info["cmdline"] for each in everyone if str(scratch) in str(each.info)] == []
