"""Benchmarks whose tests need a service, a set-up step or their own commands, from mining to other people's hands."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from tests.benchmarks.tasks.validation.test_custom_commands import RUNNER
from tests.support import peers
from tests.support.cli import Cli, first_json
from tests.support.repos import Repo

pytestmark = [pytest.mark.integration, pytest.mark.slow]

SHELL_SETTINGS = """
tests: t/
services: redis
setup: redis-cli set word hello
commands:
  test: sh run.sh >$JUNIT_REPORT
  canary: {file: t/NAME.sh, content: 'false'}
"""
# Forks the page in a second team, and prints whether each of the fork's tasks validates to the page's own blueprint.
FORK = """
import django, json
django.setup()
from benchmarks.tasks.models import Task
from benchmarks.tasks.preparation.task_preparer import open_preparer
from benchmarks.tasks.validation.harness_search import validate_with_fallbacks
from fullbench.workspaces import teams
from fullbench.workspaces.models import User
from mining import miner
from publishing.community import forks
guest = teams.create_team(User.objects.create_user("guest@example.org"), "Guests")
fork = forks.fork_page(guest, forks.find_publication("greeter"))
miner.run_mining(fork.source.latest_run())()
matches = []
for task in Task.objects.create_missing(fork):
    with open_preparer(task) as preparer:
        report = validate_with_fallbacks(preparer, lambda check: None)
    matches.append(report.blueprint == task.pinned_definition().blueprint)
print(json.dumps(matches))
"""
WORKFLOW = """
jobs:
  test:
    services:
      db: {image: "postgres:17", env: {POSTGRES_USER: shop, POSTGRES_PASSWORD: made-up}, ports: ["5544:5432"]}
    env: {SHOP_DB: "postgresql://shop:made-up@localhost:5544/shop"}
    steps:
      - run: psql -f schema.sql
      - run: pytest
"""
SHOP = """import os

import pg8000.native


def total():
    connection = pg8000.native.Connection("shop", password="made-up", port=int(os.environ["SHOP_DB"][-9:-5]))
    return connection.run("select count(price) from orders")[0][0]
"""


def test_a_public_benchmark_with_its_own_commands_is_published_regraded_and_forked(at, tmp_path):
    cli = at("installed")
    repo = Repo(cli.mirrors / "acme/greeter")
    repo.commit("Start", {"run.sh": RUNNER, "greet.sh": "redis-cli get word\n", "t/old.sh": "sh greet.sh | grep hello"})
    by_name = {"greet.sh": 'echo "$(redis-cli get word) $1"\n', "t/name.sh": "sh greet.sh you | grep 'hello you'"}
    repo.commit("Greet a person by name when one is given", by_name)
    loudly = {"shout.sh": "sh greet.sh | tr a-z A-Z\n", "t/shout.sh": "sh shout.sh | grep HELLO"}
    repo.commit("Offer shout.sh, which greets in capital letters", loudly)
    (tmp_path / "settings.yaml").write_text(SHELL_SETTINGS)

    options = ("--name", "greeter", "--since", "2026-01-01", "--settings-file", tmp_path / "settings.yaml")
    assert cli.json("mine", "acme/greeter", "--public", *options)["private"] is False
    assert cli.json("mine", "acme/greeter", *options)["private"] is False
    cli.json("draft", "greeter")
    cli.json("approve", "greeter", "--all")
    assert [task["state"] for task in cli.json("validate", "greeter")["tasks"]] == ["valid", "valid"]
    cli.json("freeze", "greeter")
    cli.json("run", "greeter", "--yes", "--entrant", "claude-code:scripted-owl")
    publication = cli.json("publish", "greeter", "--address", "greeter", "--title", "Greeter")

    source = json.loads(Path(publication["snapshot"]).read_text())["snapshot"]["source"]
    assert source["recipe"] == "commands"
    assert source["settings"]["setup"] == ["redis-cli set word hello"]
    with cli.background("web", "--port", 0, "--json") as server:
        stranger = Cli(tmp_path / "stranger", cli.mirrors)
        verified = stranger.json("verify", f"{first_json(server)['url']}/b/greeter", "--regrade")
    assert verified["regrade"] == {"graded": 12, "skipped": 0, "why": {}}
    options = cli.options(DJANGO_SETTINGS_MODULE="fullbench.settings")
    assert json.loads(subprocess.check_output([sys.executable, "-c", FORK], **options)) == [True, True]


def test_a_pasted_proposal_gives_a_python_task_its_database_here_and_in_an_export(at, engine, tmp_path):
    cli = at("installed")
    repo = Repo(tmp_path / "shop")
    schema = "create table orders (price int); insert into orders values (3), (4);\n"
    files = {
        "shop.py": SHOP,
        "schema.sql": schema,
        "requirements.txt": "pg8000\n",
        ".github/workflows/ci.yml": WORKFLOW,
    }
    repo.commit("Start", files)
    test = "import shop\n\n\ndef test_total():\n    assert shop.total() == 7\n"
    repo.commit(
        "Make the total add up the prices", {"shop.py": SHOP.replace("count", "sum"), "tests/test_shop.py": test}
    )
    mine = ("mine", repo.path, "--name", "shop", "--since", "2026-01-01", "--private")

    (tmp_path / "settings.yaml").write_text(cli.json(*mine)["proposed_settings"])
    assert cli.json(*mine, "--settings-file", tmp_path / "settings.yaml")["proposed_settings"] is None
    [validated] = cli.json("validate", "shop")["tasks"]
    assert validated["state"] == "valid", validated

    cli.json("export", "shop", "--format", "harbor", "--out", tmp_path / "out")
    [task] = (tmp_path / "out/tasks").iterdir()
    cli.json("import", tmp_path / "out", "--name", "again")
    with peers.builder(engine) as build:
        build(task / "environment", image := "fullbench-tests/shop")
    uses_database = "timeout 60 sh -c 'until psql -c \"delete from orders\"; do sleep 0.2; done'"
    # The last patch passes only if the set-up runs again on it.
    expected_rewards = {
        f"{uses_database}; /solution/solve.sh": "1",
        "echo >>shop.py": "0",
        "echo 'insert into orders select 0 from generate_series(1, 5);' >>schema.sql": "1",
    }
    for script, expected in expected_rewards.items():
        reward, log = peers.reward(image, task, script)
        assert reward == expected, log
