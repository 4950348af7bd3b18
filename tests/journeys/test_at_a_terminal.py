"""What a person at a real terminal sees and types."""

import json
import os
import re
import select
import subprocess
import sys
from contextlib import contextmanager, suppress
from types import SimpleNamespace

import httpx
import pytest

from sandboxes.scripted import provider as scripted
from tests.support import calc
from tests.support.users import ROOT


@contextmanager
def terminal(cli, *argv):
    """Runs a command on a pseudo-terminal, and yields functions that read its output, type, and wait for its end."""
    controller, device = os.openpty()
    ends = dict.fromkeys(["stdin", "stdout", "stderr"], device)
    start = ["env", "--default-signal=INT", "setsid", "--ctty", "--wait"]
    process = subprocess.Popen([*start, *map(str, argv)], **ends, **cli.options(TERM="xterm", COLUMNS="200"))
    os.close(device)
    unread = ""

    def sees(pattern):
        nonlocal unread
        while not (match := re.search(pattern, re.sub(r"\x1b\[[\d;?]*\w", "", unread))):
            assert select.select([controller], [], [], 240)[0], unread
            with suppress(OSError):
                unread += os.read(controller, 2**16).decode(errors="replace")
                continue
            pytest.fail(f"It ended after: {unread}")
        unread = match.string[match.end() :]
        return match

    try:
        yield SimpleNamespace(
            sees=sees, types=lambda text: os.write(controller, text.encode()), ends=lambda: process.wait(60)
        )
    finally:
        os.close(controller)
        process.wait(60)


def test_enter_with_no_command_is_a_shell(at):
    cli = at("validated")
    with terminal(cli, cli.program, "enter", "calc", cli.fix[:7]) as shell:
        shell.sees(r"\$ $")
        shell.types("echo $PWD $((6 * 7)); exit 3\n")
        shell.sees("/work 42")
        assert shell.ends() == 3


def test_manage_py_has_the_same_commands_and_each_takes_its_options(at):
    cli = at("validated")
    window = ["mine", calc.URL, "--name", "calc", "--recipe", "python", "--since", "2026-01-01", "--until"]
    done = subprocess.run(
        [sys.executable, ROOT / "manage.py", *window, "2026-02-28", "--json"],
        capture_output=True,
        **cli.options(DJANGO_SETTINGS_MODULE="fullbench.settings"),
    )
    assert json.loads(done.stdout)["commits"] == []
    assert len(cli.json(*window, "2026-03-01")["commits"]) == 3
    both = cli.json("validate", "calc", "--commit", cli.fix[:8], "--commit", cli.double)["tasks"]
    assert [each["sha"] for each in both] == [cli.fix, cli.double]
    left = cli.json("exclude", "calc", cli.double[:8], "--reason", "It is too easy to tell anything")
    assert left["version"] is None
    assert left["tasks"] == [{"sha": cli.fix}]
    assert [each["sha"] for each in left["exclusions"]] == [cli.double]


@pytest.mark.slow
def test_make_run_can_be_watched_stopped_declined_and_taken_to_a_page_of_real_models(at, tmp_path):
    cli = at("installed")
    code = "def triple(number):\n    return number + number + number + len('a most peculiar text') - 20\n"
    files = {"more.py": code, "tests/test_more.py": calc.check("more", "more.triple(2) == 6")}
    leaking = cli.repo.commit(f"Offer a way to get three times a number\n\n{code}", files)
    make = ["make", "-s", "-C", ROOT, "-o", "setup", "run", f"REPO={calc.URL}", "ARGS=--until 2026-06-30 --port 0"]
    with scripted.serve_provider(["sed -i 's/a - b/a + b/' calc.py"]) as provider:
        cli.env |= {"OPENAI_API_KEY": provider.key, "FULLBENCH_OPENAI_URL": provider.origin}
        cli.env |= {"FULLBENCH_MINIMUM_TASKS": "2", "FULLBENCH_MINIMUM_ENTRANTS": "1"}
        with terminal(cli, *make) as first, httpx.Client(follow_redirects=True, trust_env=False) as browser:
            link = first.sees(r"signs you in, once\): (\S+)\s")[1]
            first.sees(r"Validating ━+ +0/2")
            page = browser.get(browser.get(link).url.join("/benchmarks/1/tasks")).text
            assert "hx-get" in page
            assert "working" in page
            first.types("\x03")
            first.sees("Run the command again to go on")
        with terminal(cli, *make) as second:
            second.sees(r"Start\? \[y/N\]")
            second.types("\n")
            second.sees("Nothing was started")
        assert provider.requests == []
        with terminal(cli, *make) as third:
            third.sees(r"Start\? \[y/N\]")
            third.types("Y\n")
            assert "no model was measured" not in httpx.get(third.sees(r"Open (\S+)\s")[1]).raise_for_status().text
            third.types("\x03")
    assert cli.sql("SELECT since, until FROM mining_source") == [("2025-06-30", "2026-06-30")]
    assert [each["sha"] for each in cli.json("freeze", "calc")["exclusions"]] == [leaking]
    done = cli.json("quickstart", calc.URL, "--no-serve")
    again = cli.json(
        "publish", "calc", "--address", "calc", "--title", cli.sql("SELECT title FROM publishing_page")[0][0]
    )
    files = cli.json("site", "calc", "--out", tmp_path / "site", "--base-url", "https://example.org")
    assert {(each["address"], each["digest"]) for each in (done, again, files)} == {("calc", done["digest"])}
