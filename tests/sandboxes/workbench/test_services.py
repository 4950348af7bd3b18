"""Real servers run beside the set-up, the tests and the agent, and one that does not start is never a patch's fault."""

from contextlib import ExitStack
from datetime import UTC, datetime

import pytest

from sandboxes import agents
from sandboxes.builds.errors import BuildFailed
from sandboxes.clients import CLIENTS
from sandboxes.gateway.session import GatewaySession, Route
from sandboxes.harness import Services
from sandboxes.protocol import Command
from sandboxes.providers.pricing import Prices
from sandboxes.providers.table import PROVIDERS
from sandboxes.recipes.prerequisites.harnesses import with_prerequisites
from sandboxes.recipes.prerequisites.settings import Prerequisites
from sandboxes.recipes.protocol import Project
from sandboxes.scripted import provider as scripted
from sandboxes.workbench import git_trees
from sandboxes.workbench.base import Workbench
from sandboxes.workbench.services import ServiceFault
from tests.support.benches import plain_bench, plain_harness
from tests.support.repos import Repo

pytestmark = pytest.mark.integration
PASSWORD = "it's \\ $made up"
LOGIN = {"user": "shop", "password": PASSWORD, "database": "shop-test"}
# For each service: its settings, a command that stores 42, one that prints it, and one with a wrong password.
EXAMPLES = {
    "redis": (
        {"port": 6380, "password": PASSWORD},
        'redis-cli -p 6380 -a "$SECRET" set answer 42',
        'redis-cli -h localhost -p 6380 -a "$SECRET" get answer',
        "redis-cli -e -p 6380 get answer",
    ),
    "postgresql": (
        {"port": 5433, **LOGIN},
        "psql -c 'create table answers as select 42'",
        "psql -At \"$DATABASE_URL\" -c 'table answers'",
        "PGPASSWORD=wrong psql -c 'select 1'",
    ),
    "mysql": (
        {"port": 3307, **LOGIN},
        "mysql -u root -h localhost shop-test -e 'create table answers as select 42'",
        "mysql -N -u shop shop-test -e 'table answers'",
        "mysql -u shop -pwrong -e 'select 1'",
    ),
}


@pytest.fixture
def bench_with(tmp_path):
    """Returns a function that makes a workbench from a test command and settings, or from a harness's own fields."""
    repo = Repo(tmp_path / "repo")
    repo.commit("Start", {"data.sh": "true\n"})
    with ExitStack() as stack:
        trees = stack.enter_context(git_trees.open_tree_store([repo.path / ".git/objects"]))

        def make(test, settings=(), **fields):
            project = Project({}, {}, datetime(2026, 1, 1, tzinfo=UTC))
            harness = plain_harness(test=("sh", "-ec", test), **fields)
            harness = with_prerequisites(harness, Prerequisites(**dict(settings)), project, compiles_tests=False)
            return Workbench(trees, plain_bench(trees, repo.head()).base, harness)

        yield make


def check_service(bench_with, name):
    settings, store, show, intrude = EXAMPLES[name]
    needs = {"services": {name: settings}, "setup": store, "variables": {"SECRET": PASSWORD}}
    bench = bench_with(f"{show}; ! {intrude}", needs)

    tests = bench.run_tests((), (), ()).result
    with bench.open_agent_sandbox() as agent:
        spoil = "chmod -R 0 /tmp/fullbench-services || true"
        first = agent.run(Command(["sh", "-ec", f"{show}; {spoil}"], bench.harness.variables))
        second = agent.run(Command(["sh", "-ec", show], bench.harness.variables))
        patch = agent.capture().stdout

    assert tests.ok, tests.log
    assert tests.stdout == b"42\n"
    assert first.stdout == b"42\n"
    assert second.stdout == b"42\n"
    assert patch == b""


@pytest.mark.parametrize(
    "name", ["redis", pytest.param("postgresql", marks=pytest.mark.slow), pytest.param("mysql", marks=pytest.mark.slow)]
)
def test_the_tests_and_each_command_of_an_agent_find_what_the_set_up_stored(bench_with, name):
    check_service(bench_with, name)


@pytest.mark.slow
@pytest.mark.parametrize("name", EXAMPLES)
def test_services_run_in_docker_too(bench_with, on_docker, name):
    check_service(bench_with, name)


@pytest.mark.slow
def test_all_services_run_together_with_no_settings(bench_with):
    test = "psql -Atc 'select 1'; mysql -N -u root test -e 'select 2'; redis-cli -u $REDIS_URL incrby n 3"

    result = bench_with(test, {"services": "postgres, mysql, redis"}).run_tests((), (), ()).result

    assert result.stdout == b"1\n2\n3\n"


@pytest.mark.slow
@pytest.mark.parametrize(("name", "model"), [("claude-code", "claude-sonnet-5-5"), ("codex", "gpt-6.2-sol")])
def test_a_real_client_finds_a_service_running_from_one_of_its_commands_to_the_next(bench_with, name, model):
    client = agents.ConfiguredClient(CLIENTS[name], "high")
    commands = ["redis-cli -u $REDIS_URL set answer forty-two", "redis-cli get answer >answer.txt"]
    prices = Prices(input="0", cache_read="0", output="1")

    with (
        scripted.serve_provider(commands) as upstream,
        agents.open_runner(bench_with("true", {"services": "redis"}), [client]) as runner,
    ):
        route = Route(PROVIDERS[client.client.provider], upstream.origin, upstream.key, model, prices, None, "pin")
        runner.run(client, GatewaySession(route), "Use Redis.", seconds=120)
        patch = runner.agent_sandbox.capture().stdout

    assert b"+forty-two" in patch


def test_a_service_that_does_not_start_is_a_fault_and_not_a_failed_build(bench_with):
    bench = bench_with("true", services=Services(toolchains=(), start="echo No room.; false"))

    with pytest.raises(ServiceFault, match="No room"):
        bench.prepare()


def test_a_service_that_starts_on_no_set_up_is_not_blamed_on_a_patch(bench_with):
    # Only the tests' sandbox has a selection.
    services = Services(toolchains=(), start="test ! -e /fullbench/selection.json")
    bench = bench_with("true", services=services, set_up_inputs=("*",))

    with pytest.raises(ServiceFault):
        bench.run_tests([bench.trees.add_file("new", b"")], (), ())


def test_a_patch_cannot_pass_its_failure_off_as_a_fault(bench_with):
    bench = bench_with("echo redis did not start. >&2; exit 1", services=Services(toolchains=(), start="true"))

    result = bench.run_tests((), (), ()).result

    assert result.exit_code == 1
    assert result.stderr == b"redis did not start.\n"


def test_a_patch_whose_set_up_damages_the_data_breaks_the_build(bench_with):
    bench = bench_with("true", {"services": "redis", "setup": "sh data.sh"})
    damage = b"redis-cli shutdown nosave; echo damaged >/tmp/fullbench-services/redis/dump.rdb\n"

    with pytest.raises(BuildFailed, match="damaged a service's data"):
        bench.run_tests([bench.trees.add_file("data.sh", damage)], (), ())


@pytest.mark.slow
def test_a_package_that_debian_lacks_is_named(bench_with):
    with pytest.raises(BuildFailed, match=r"has no package gettex\.t"):
        bench_with("true", {"packages": "gettex.t"}).prepare()
