"""Starts a real PostgreSQL server, and runs the database tests and a whole journey on it."""

import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import httpx
import psycopg
import pytest
from mcp import StdioServerParameters

from tests.support import agents, calc, servers
from tests.support.cli import Cli, first_json
from tests.support.users import ROOT

pytestmark = pytest.mark.integration


@pytest.fixture
def database_url():
    with servers.postgres() as server:
        yield server.url


# The sweeps repeat the queries of other tests, and most integration tests spend their time outside the database.
# Those of jobs, credits and runs stay in `make test`, since they depend on how the database locks rows.
LONG = "sweeps or (integration and not (jobs or credits or ratelimits or runs or evaluations))"


@pytest.mark.parametrize(
    "chosen", [pytest.param(f"not ({LONG})", id="most"), pytest.param(LONG, id="long", marks=pytest.mark.slow)]
)
def test_the_database_tests_pass(database_url, shared_folder, chosen):
    with psycopg.connect(database_url, autocommit=True) as database:
        # It sees only rows that were rolled back, and would teach the planner that every table stays empty.
        database.execute("ALTER SYSTEM SET autovacuum = off")
        database.execute("SELECT pg_reload_conf()")
    env = {name: value for name, value in os.environ.items() if not name.startswith("PYTEST_")}
    env |= {"TEST_DATABASE_URL": database_url, "TEST_SHARED_DIR": str(shared_folder)}
    argv = [sys.executable, "-m", "pytest", "-q", "-m", "database and not slow", "-k", chosen, "--durations=5"]
    done = subprocess.run(argv, cwd=ROOT, env=env, capture_output=True, text=True)
    print(done.stdout)
    assert done.returncode == 0, done.stderr


@pytest.mark.slow
def test_while_the_database_is_away_pages_and_tools_say_so_and_afterwards_they_work(tmp_path):
    cli = Cli(tmp_path / "data", tmp_path / "mirrors")
    with servers.postgres() as database:
        cli.env["DATABASE_URL"] = database.url
        with cli.background("web", "--port", 0, "--json") as process:
            said = first_json(process)
            with (
                httpx.Client(base_url=said["url"], follow_redirects=True, trust_env=False) as client,
                agents.over_stdio(
                    StdioServerParameters(command=cli.program, args=["mcp"], env=os.environ | cli.env)
                ) as call,
            ):
                pages = [client.get(said["sign_in"]).url, "/b", "/b/calc"]
                database.stop()
                for away in map(client.get, pages):
                    assert away.status_code == 503
                    assert away.headers["Retry-After"] == "30"
                    assert "unavailable for a moment" in away.text
                assert call("get_credits")["error"]["code"] == "infra_error"
                database.start()
                assert call("get_credits")["balance"] == 0
                assert [client.get(page).status_code for page in pages] == [200, 200, 404]


@pytest.mark.slow
def test_a_journey_ends_verified(database_url, tmp_path):
    calc.make(tmp_path / "mirrors")
    cli = Cli(tmp_path / "data", tmp_path / "mirrors")
    cli.env["DATABASE_URL"] = database_url
    done = cli.json("quickstart", calc.URL, "--since", "2026-01-01", "--scripted", "--no-serve")
    assert cli.json("verify", done["snapshot"])["ok"]
    assert not (cli.data / "fullbench.sqlite3").exists()


@pytest.mark.slow
def test_a_thousand_tool_calls_leave_no_more_connections_than_there_are_threads(database_url, tmp_path):
    cli = Cli(tmp_path / "data", tmp_path / "mirrors")
    cli.env["DATABASE_URL"] = database_url
    token = cli.json("token")["token"]
    with cli.background("web", "--port", 0, "--json") as server, psycopg.connect(database_url, autocommit=True) as db:

        def connections():
            return {
                pid for (pid,) in db.execute("SELECT pid FROM pg_stat_activity WHERE backend_type = 'client backend'")
            }

        url = first_json(server)["url"]
        before = connections()
        with agents.over_mcp(url, token) as mcp, agents.over_a2a(url, token) as a2a, ThreadPoolExecutor(12) as pool:
            calls = [(mcp, "get_credits"), (mcp, "list_members"), (mcp, "get_task"), (mcp, "leave_workspace")] * 225
            results = list(pool.map(lambda each: each[0](each[1]), [*calls, *[(a2a, "get_credits")] * 100]))
            assert len(results) == 1000
            assert sum("error" in each for each in results) == 450
            kept = connections() - before
            assert 1 <= len(kept) <= 8
            for pid in kept:
                db.execute("SELECT pg_terminate_backend(%s, 5000)", [pid])
            assert mcp("get_credits")["balance"] == 0
