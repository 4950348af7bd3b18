"""From sign-up to a published page with no terminal: real Chromium, server, workers, SMTP and sandboxes."""

import re

import pytest
from playwright.sync_api import expect

from sandboxes.scripted import provider as scripted
from tests.benchmarks.runs.helpers import FIX_ADD, KEY, is_probe
from tests.support.cli import eventually, first_json
from tests.support.mail import link_in, smtp_server

PATIENCE = 300_000


@pytest.mark.slow
def test_a_newcomer_gets_from_sign_up_to_results(at, page, request):
    cli = at("installed")
    page.set_default_timeout(PATIENCE)
    expect.set_options(timeout=PATIENCE)
    request.addfinalizer(lambda: expect.set_options(timeout=None))

    def press(name):
        page.get_by_role("button", name=name).click()

    def follow(name):
        page.get_by_role("link", name=name).first.click()

    def fill(label, text):
        page.get_by_label(label, exact=True).fill(text)

    with (
        smtp_server() as mail,
        scripted.serve_provider(lambda request: ["touch PROBE.txt" if is_probe(request) else FIX_ADD], KEY) as provider,
    ):
        cli.env |= {"EMAIL_URL": mail.url, "FULLBENCH_ANTHROPIC_URL": provider.origin}
        cli.env |= {"FULLBENCH_MINIMUM_TASKS": "2", "FULLBENCH_MINIMUM_ENTRANTS": "1"}
        with cli.background("serve", "--port", 0, "--json") as server:
            page.goto(first_json(server)["url"])
            follow("Sign up")
            fill("Email", "Maintainer@Example.org")
            fill("Password", "a long enough password")
            press("Sign up")
            [message] = eventually(lambda: mail.messages)
            page.goto(link_in(message.get_content()))
            press("Confirm")

            follow("Make your first benchmark")
            fill("Repository", "github.com/acme/missing")
            fill("From", "1 Jan 2026")
            fill("Team name", "Acme")
            press("Create it and mine")
            expect(page.get_by_label("Repository")).to_have_accessible_description(
                re.compile("private, or does not exist")
            )
            fill("Repository", " GitHub.com/acme/calc.git ")
            press("Create it and mine")

            follow("Draft the specs")
            press("Draft the missing specs")
            expect(page.locator(".steps")).to_contain_text("2 to approve")
            follow("Review one by one")
            expect(page.locator(".diff")).to_contain_text("+    return number * 2")
            fill("What the agent is asked to do", "The function should `return number * 2` now.")
            press("Save and check")
            expect(page.locator("mark")).to_have_text("return number * 2")
            fill("What the agent is asked to do", "There should be a way to get twice a number.")
            press("Save and approve")
            expect(page.locator("#messages")).to_contain_text("Approved")
            press("Save and approve")

            follow("Validate the tasks")
            press("Validate all")
            expect(page.locator(".next")).to_contain_text("of 2")
            follow("Freeze a version")
            press("Freeze")
            follow("Start a run")
            page.get_by_label("claude-sonnet-5-5").check()
            fill("Budget, in US dollars", "$20")
            press("See the estimate")
            expect(page.get_by_role("button", name="Confirm and start")).to_be_disabled()
            follow("Add a key for Anthropic")
            fill("Key", f"{KEY} ")
            press("Store the key")
            expect(page.locator("#estimate")).to_contain_text(
                re.compile(r"12 attempts \(1 entrant.*\$20\.00", re.DOTALL)
            )
            assert provider.requests == []
            press("Confirm and start")

            expect(page.locator(".lede")).to_contain_text("scores 50.0% on 2 tasks")
            expect(page.locator(".attempts a.passed")).to_have_count(6)
            page.locator(".attempts a.passed").first.click()
            expect(page.locator(".turns")).to_contain_text(FIX_ADD)
            expect(page.locator(".diff")).to_contain_text("+    return a + b")

            follow("Publish the results")
            follow("Make a creator profile")
            fill("Handle", "acme")
            page.get_by_label("I agree").check()
            press("Save the profile")
            press("Publish")
            expect(page.locator("h1")).to_have_text("Coding agents on acme/calc")
            assert cli.json("verify", page.url)["ok"]
    assert page.problems == []
    assert message["To"] == "maintainer@example.org"
    assert cli.sql("SELECT name FROM workspaces_workspace WHERE NOT is_local") == [("Personal",), ("Acme",)]
