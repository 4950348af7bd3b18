"""`fullbench quickstart` takes the sample or a repository to a page, with and without a provider key."""

import json
import os
import re
import shutil
import subprocess
import sys
from datetime import timedelta
from pathlib import Path

import httpx
import pytest

from mining import dates
from sandboxes.scripted import provider as scripted
from tests.support import calc
from tests.support.cli import Cli, first_json
from tests.support.repos import Repo
from tests.support.users import ROOT, as_ordinary_user

pytestmark = pytest.mark.integration

UV = Path(sys.executable).with_name("uv")


def installed(tmp_path, how):
    """Installs the command into a new environment outside the checkout, and returns its path."""
    copy = Repo(tmp_path / "checkout")
    listed = subprocess.run(
        ["git", "-c", "safe.directory=*", "ls-files", "-coz", "--exclude-standard"],
        cwd=ROOT,
        capture_output=True,
        check=True,
    )
    copy.commit(
        "All",
        {name: (ROOT / name).read_bytes() for name in listed.stdout.decode().split("\0") if (ROOT / name).is_file()},
    )
    home = tmp_path / "venv"
    if how == "wheel":
        subprocess.run([sys.executable, "-m", "hatchling", "build", "-t", "wheel"], cwd=copy.path, check=True)
        [wheel] = copy.path.glob("dist/*.whl")
        subprocess.run([UV, "venv", "-q", "--python", sys.executable, home], check=True)
        pinned = ["-c", ROOT / "deploy/requirements.txt"]
        subprocess.run(
            [UV, "pip", "install", "-q", "--system-certs", "--compile-bytecode", "-p", home, *pinned, wheel], check=True
        )
    else:
        subprocess.run([sys.executable, "-m", "venv", home], check=True)
        subprocess.run([home / "bin/pip", "install", "-q", f"git+{copy.path.as_uri()}"], check=True)
    shutil.rmtree(copy.path)
    return str(home / "bin/fullbench")


@pytest.mark.parametrize(
    ("how", "days", "tasks"),
    [("wheel", 20, 2), *(pytest.param(how, None, 5, marks=pytest.mark.slow) for how in ("wheel", "git"))],
)
def test_an_installed_copy_takes_the_sample_to_a_styled_page_that_verifies(tmp_path, how, days, tasks):
    cli = Cli(tmp_path / "data", tmp_path / "mirrors", installed(tmp_path, how))
    window = ["--since", dates.today() - timedelta(days)] if days else []
    with cli.background("quickstart", *window, "--port", 0, "--json") as quickstart:
        done = first_json(quickstart)
        page = httpx.get(done["url"]).text
        stylesheet = httpx.get(done["url"].split("/b/")[0] + re.search(r'stylesheet" href="([^"]+)', page)[1])
        assert "no model was measured" in page
        assert ".board" in stylesheet.text
        assert cli.json("verify", done["url"])["ok"]
    assert quickstart.returncode == 0
    assert cli.json("verify", done["snapshot"], "--keys", done["keys"])["ok"]
    passed = {entrant["name"]: entrant["passed"] for entrant in done["entrants"]}
    assert done["all_tasks"] == tasks
    assert passed["reference"] == 6 * tasks
    assert passed["nothing"] == 0
    # Over fewer tasks, the day's luck can put them in either order.
    assert days or 30 > passed["claude-code:scripted-owl"] > passed["codex:scripted-wren"] > 0

    assert cli.json("quickstart", "--no-serve")["digest"] == done["digest"]
    assert cli.sql("SELECT count(*) FROM runs_try") == [(24 * tasks,)]


@pytest.mark.slow
def test_with_no_key_it_freezes_the_tasks_and_says_what_to_set(at):
    cli = at("installed")
    thin = cli.repo.commit("wip", {"more.py": "A = 1\n", "tests/test_more.py": "import more\n"})
    output = cli.run("quickstart", calc.URL, "--since", "2026-01-01", "--no-serve").stdout
    assert "set ANTHROPIC_API_KEY or OPENAI_API_KEY" in output
    frozen = cli.json("freeze", "calc")
    assert frozen["version"] == 1
    assert len(frozen["tasks"]) == 2
    assert [each["sha"] for each in frozen["exclusions"]] == [thin]


def with_a_key(cli, provider):
    cli.env |= {"ANTHROPIC_API_KEY": provider.key, "FULLBENCH_ANTHROPIC_URL": provider.origin}
    return "quickstart", calc.URL, "--since", "2026-01-01", "--no-serve"


def test_with_a_key_it_asks_runs_and_ends_at_the_report_under_the_minimums(at):
    cli = at("frozen")
    with scripted.serve_provider(["sed -i 's/a - b/a + b/' calc.py"]) as provider:
        command = with_a_key(cli, provider)
        assert cli.refusal(*command)["code"] == "confirmation_required"
        assert provider.requests == []
        done = cli.run(*command, "--yes", "--json")
    [row] = json.loads(done.stdout)["entrants"]
    assert row["name"] == "claude-code:claude-sonnet-5-5"
    assert row["valid"] == 12
    assert row["passed"] == 6
    assert "FULLBENCH_MINIMUM_TASKS=2 FULLBENCH_MINIMUM_ENTRANTS=1 fullbench publish calc" in done.stderr


@pytest.mark.slow
def test_with_a_budget_a_pilot_finds_the_latest_window_that_fits(at):
    cli = at("frozen")
    for day in (10, 20):
        files = {f"m{day}.py": "A = 1\n", f"tests/test_m{day}.py": calc.check(f"m{day}", f"m{day}.A")}
        cli.repo.commit(f"Offer a module for day {day} of June", files, committed=f"2026-06-{day}T00:00:00Z")
    with scripted.serve_provider(["touch made"]) as provider:
        command = (*with_a_key(cli, provider), "--yes", "--budget")
        assert cli.refusal(*command, "0.35")["code"] == "budget_too_small"
        [(each,)] = cli.sql("SELECT avg(microdollars) FROM runs_probetry")
        budget = round(each * 20)
        done = cli.json(*command, f"{budget / 1e6:.6f}")
    assert done["all_tasks"] == 2
    assert done["entrants"][0]["valid"] == 12
    assert cli.sql("SELECT since FROM mining_source") == [("2026-06-10",)]
    spent = "SELECT sum(microdollars) FROM (SELECT microdollars FROM runs_try UNION ALL SELECT microdollars FROM runs_probetry)"
    assert cli.sql(spent)[0][0] <= budget


@pytest.mark.slow
def test_an_ordinary_user_gets_there_from_empty_folders():
    script = (
        'd=$(mktemp -d); FULLBENCH_DATA_DIR=$d/data FULLBENCH_CACHE_DIR=$d/cache "$0" quickstart --no-serve; rm -rf $d'
    )
    done = as_ordinary_user(["sh", "-ec", script, Path(sys.executable).with_name("fullbench")])
    assert done.returncode == 0, done.stderr
    assert "Verified:" in done.stdout, done.stderr


def test_set_up_names_what_is_missing_on_a_system_that_it_cannot_install_on(tmp_path):
    for tool in ("dirname", "uname", "id", "git", "setpriv", "mmdebstrap"):
        (tmp_path / tool).symlink_to(shutil.which(tool))
    # With a grep that finds nothing, /etc/os-release names no Debian.
    (tmp_path / "grep").symlink_to(shutil.which("false"))
    env = {**os.environ, "PATH": str(tmp_path), "PYTHON": sys.executable}
    done = subprocess.run(["/bin/sh", ROOT / "deploy/setup.sh"], env=env, capture_output=True, text=True)
    assert done.returncode == 1
    assert "by their Debian names: bubblewrap\n" in done.stderr
