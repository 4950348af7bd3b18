"""Followers, contributors and moderators, in real Chromium, with the real server, workers, SMTP and sandboxes."""

import re
from collections import Counter
from contextlib import contextmanager, suppress

import httpx
import psutil
import pytest
from playwright.sync_api import expect

from tests.support.cli import eventually, first_json
from tests.support.crawling import crawl
from tests.support.mail import link_in, smtp_server

PATIENCE = 300_000
PASSWORD = "a long enough password"


class Visitor:
    """A person in a browser."""

    def __init__(self, page, url, mail):
        self.page = page
        self.url = url
        self.mail = mail
        page.set_default_timeout(PATIENCE)

    def press(self, name):
        self.page.get_by_role("button", name=name).first.click()

    def follow(self, name):
        self.page.get_by_role("link", name=name).first.click()

    def fill(self, label, text):
        self.page.get_by_label(label).first.fill(text)

    def sees(self, text):
        expect(self.page.locator("body")).to_contain_text(text, timeout=PATIENCE)

    def sign_up(self, email):
        self.page.goto(f"{self.url}/accounts/signup/")
        self.fill("Email", email)
        self.fill("Password", PASSWORD)
        self.press("Sign up")
        self.page.goto(link_in(eventually(lambda: self.mail.to(email))[0].get_content()))
        self.press("Confirm")
        self.page.wait_for_url("**/benchmarks")


@contextmanager
def serving(cli, page):
    """Serves the site, and yields two visitors: a stranger, and the local owner, who is also a superuser."""
    with smtp_server() as mail, cli.background("serve", "--port", 0, "--json", EMAIL_URL=mail.url) as server:
        started = first_json(server)
        stranger, owner = (Visitor(each, started["url"], mail) for each in (page, page.context.browser.new_page()))
        owner.page.goto(started["sign_in"])
        owner.page.on("dialog", lambda dialog: dialog.accept())
        yield stranger, owner
    assert [problem for problem in page.problems if "status of 4" not in problem] == []


def prepare_version(cli, number):
    """Copies version 1 and its run to a new number, since running it again would test nothing more."""
    shift = number * 1000
    links = {
        "runs_version": {"number": str(number)},
        "runs_versiontask": {"version_id": None},
        "runs_run": {"version_id": None},
        "runs_entrant": {"run_id": None},
        "runs_attempt": {"entrant_id": None, "task_id": None, "graded_id": None},
        "runs_try": {"attempt_id": None},
    }
    for table, changed in links.items():
        names = [row[1] for row in cli.sql(f"PRAGMA table_info({table})")]
        values = [
            changed.get(name) or (f"{name} + {shift}" if name in {"id", *changed} else f'"{name}"') for name in names
        ]
        cli.sql(f"INSERT INTO {table} SELECT {', '.join(values)} FROM {table} WHERE id < 1000")


def publish(cli, number):
    prepare_version(cli, number)
    assert (
        cli.json("publish", "calc", "--address", "calc", "--title", "Calc\nBcc: spy@example.org")["version"] == number
    )


def all_sent(cli):
    unfinished = "SELECT 1 FROM {} WHERE state != 'done'"
    return not any(cli.sql(unfinished.format(table)) for table in ("publishing_announcement", "mail_email"))


@pytest.mark.slow
def test_a_follower_gets_one_email_for_a_version_and_none_after_unsubscribing(at, page):
    cli = at("published")
    with serving(cli, page) as (fan, _):
        page.goto(f"{fan.url}/b/calc")
        fan.fill("Email address", "Fan@Example.org")
        fan.press("Follow")
        fan.sees("Check your email")
        [confirmation] = eventually(lambda: fan.mail.messages)
        page.goto(link_in(confirmation.get_content()))
        assert cli.sql("SELECT confirmed_at FROM publishing_follower") == [(None,)]
        fan.press("Confirm")
        fan.sees("You are following")

        publish(cli, 2)
        eventually(lambda: all_sent(cli))
        _, news = fan.mail.messages
        assert news["To"] == "fan@example.org"
        assert news["Bcc"] is None
        assert link_in(news.get_content()) == f"{fan.url}/b/calc/v/2"
        page.goto(news["List-Unsubscribe"].strip().strip("<>"))
        fan.press("Unsubscribe")
        fan.sees("You are unsubscribed")
        publish(cli, 3)
        eventually(lambda: all_sent(cli))
        assert len(fan.mail.messages) == 2
        page.goto(f"{fan.url}/b/calc/v/1")
        fan.sees("There is a newer version")


@pytest.mark.slow
def test_a_second_workspace_forks_runs_contributes_and_is_ranked(at, page):
    cli = at("published")
    day = "2026-04-01T12:00:00+00:00"
    cli.repo.commit(
        "Offer a module that the page lacks", {"m.py": "A = 1\n", "tests/test_m.py": "import m\n"}, committed=day
    )
    with serving(cli, page) as (contributor, creator):
        before = httpx.get(f"{contributor.url}/b/calc/snapshot.json").content
        contributor.sign_up("guest@example.org")
        page.goto(f"{contributor.url}/b/calc")
        contributor.follow("Add a model")
        contributor.fill("Team name", "Guests")
        contributor.press("Fork it and mine")
        contributor.follow("Prepare from the page")
        contributor.press("Prepare from the page")
        contributor.sees("2 to approve")
        contributor.press("Approve all clean specs")
        contributor.follow("Validate the tasks")
        contributor.press("Validate all")
        contributor.follow("Freeze a version")
        contributor.press("Freeze")
        contributor.sees("version 1: 2 tasks, 1 left out")
        contributor.follow("Start a run")
        page.goto(f"{page.url}?entrant=claude-code:scripted-wren&repetitions=3")
        contributor.press("Confirm and start")
        contributor.follow("Contribute the results")
        contributor.follow("Make a creator profile")
        contributor.fill("Handle", "guests")
        page.get_by_label("I agree").check()
        contributor.press("Save the profile")
        contributor.press("Contribute")
        expect(page.locator("#community")).to_contain_text(
            re.compile(r"@guests\s+not ranked.*scripted-wren", re.DOTALL)
        )
        expect(page.locator(".board")).not_to_contain_text("@guests")

        [notification] = eventually(lambda: contributor.mail.to("local@fullbench.invalid"))
        creator.page.goto(link_in(notification.get_content()))
        creator.press("Rank it")
        creator.sees("are in the ranking")
        page.reload()
        expect(page.locator(".board")).to_contain_text("By @guests")
        assert httpx.get(f"{contributor.url}/b/calc/snapshot.json").content == before

        [listed] = cli.json("contributions", "calc")["contributions"]
        assert listed["ranked"] is True
        assert cli.json("verify", listed["url"])["checks"][-1]["name"] == "page"
        verified = cli.json("verify", f"{contributor.url}/b/calc", "--regrade")
        assert "1 ranked" in verified["checks"][-2]["detail"]
        assert verified["regrade"]["graded"] == 48
        assert crawl(f"{contributor.url}/b/").broken == []


@pytest.mark.slow
def test_a_reported_page_is_taken_down_at_once_appealed_and_restored(at, page):
    cli = at("published")
    with serving(cli, page) as (visitor, owner):
        url = visitor.url
        mail = visitor.mail
        unlinked = ("embed", "snapshot.json", "feed.xml", "card.png", "badge.svg", "v/1/card.png")
        page_urls = crawl(f"{url}/b/calc", *(f"{url}/b/calc/{part}" for part in unlinked)).responses
        page.goto(f"{url}/b/calc")
        visitor.follow("Report this page")
        page.get_by_label("Category").select_option("copyright")
        visitor.fill("Description", "That title is mine.")
        visitor.fill("Your email address", "reporter@example.org")
        visitor.press("Send the report")
        visitor.sees("Your report is with staff")

        with httpx.Client() as client:
            form = {
                "category": "spam",
                "description": "More",
                "csrfmiddlewaretoken": client.get(f"{url}/b/calc/report").cookies["csrftoken"],
            }
            answers = [
                client.post(f"{url}/b/calc/report", data=form, headers={"X-Forwarded-For": f"203.0.113.{number}"})
                for number in range(5)
            ]
        assert [(each.status_code, "Retry-After" in each.headers) for each in answers] == [
            *[(302, False)] * 4,
            (429, True),
        ]

        moderator = visitor
        moderator.sign_up("moderator@example.org")
        owner.page.goto(f"{url}/admin/workspaces/user/")
        owner.follow("moderator@example.org")
        owner.page.get_by_label("Is staff").check()
        owner.page.get_by_label("Groups").first.select_option(label="Moderators")
        owner.press("Save")

        def decide(queue, action, reasons, category=""):
            page.goto(f"{url}/admin/")
            moderator.follow(queue)
            page.locator(".action-select").first.check()
            page.locator("select[name=action]").select_option(label=f"{action}…")
            moderator.press("Go")
            if category:
                page.get_by_label("Category").select_option(category)
            moderator.fill("Statement of reasons", reasons)
            moderator.press(action)
            moderator.sees("Done: ")

        decide("Reports", "Take down the page", "The title copies another's work.", "copyright")
        assert {httpx.get(each).status_code for each in page_urls} == {410}
        assert len(page_urls) > 20
        assert "/b/calc" not in "".join(httpx.get(url + path).text for path in ("/b", "/b/feed.xml", "/sitemap.xml"))

        [notice] = eventually(lambda: mail.to("local@fullbench.invalid"))
        owner.page.goto(link_in(notice.get_content()))
        expect(owner.page.locator("#takedown")).to_contain_text(
            re.compile("Copyright.*copies another's work", re.DOTALL)
        )
        owner.fill("Why it should be restored", "I wrote that title myself, last week.")
        owner.press("Appeal")
        owner.sees("Staff have not decided it yet")
        decide("Appeals", "Restore", "The owner has shown that it is theirs.")
        assert {httpx.get(each, follow_redirects=True).status_code for each in page_urls} == {200}
        eventually(lambda: all_sent(cli))
        assert [len(mail.to(each)) for each in ("reporter@example.org", "local@fullbench.invalid")] == [2, 2]
        assert "entry 1 of 3" in cli.run("verify", f"{url}/b/calc").stdout


@pytest.mark.parametrize("size", [200, pytest.param(10_000, marks=pytest.mark.slow)])
def test_a_mailing_reaches_everyone_through_an_outage_and_a_killed_worker(at, size):
    cli = at("published")
    cli.sql(
        f"WITH RECURSIVE each(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM each WHERE n < {size}) "
        "INSERT INTO publishing_follower (page_id, email, asked_at, confirmed_at, confirm_token, unsubscribe_token) "
        "SELECT 1, 'fan' || n || '@example.org', '2026-01-01', '2026-01-01', 'c' || n, 'u' || n FROM each"
    )
    publish(cli, 2)
    with smtp_server() as mail:
        with cli.background("worker", EMAIL_URL=mail.url) as worker:
            eventually(lambda: len(mail.messages) >= size // 5, 600)
            mail.stop()
            eventually(lambda: cli.sql("SELECT 1 FROM mail_email WHERE faults >= 2"))
            mail.start()
            eventually(lambda: len(mail.messages) >= size // 2, 600)
            for process in [psutil.Process(worker.pid), *psutil.Process(worker.pid).children(recursive=True)]:
                with suppress(psutil.Error):
                    process.kill()
        in_flight = {
            to[2:-2] for (to,) in cli.sql("SELECT \"to\" FROM mail_email WHERE state = 'running' OR faults > 0")
        }
        assert len(mail.messages) < size
        if size < 1000:
            # In place of waiting for the leases to run out.
            cli.sql("UPDATE mail_email SET lease = '2020-01-01' WHERE state = 'running'")
        with cli.background("worker", EMAIL_URL=mail.url):
            eventually(lambda: all_sent(cli), 1200)
    copies_by_address = Counter(message["To"] for message in mail.messages)
    assert set(copies_by_address) == {f"fan{number}@example.org" for number in range(1, size + 1)}
    assert {to for to, copies in copies_by_address.items() if copies > 1} <= in_flight
    assert len(in_flight) <= 6
    assert len({message["Message-ID"] for message in mail.messages}) == size


@pytest.mark.slow
def test_a_fork_is_run_and_contributed_at_the_command_line(at):
    cli = at("published")
    # The page is then someone else's.
    cli.sql("UPDATE workspaces_workspace SET is_local = 0")
    cli.sql("UPDATE workspaces_user SET email = 'creator@example.org'")
    cli.sql("UPDATE publishing_creator SET handle = 'creator'")
    cli.sql("UPDATE publishing_handle SET name = 'creator'")
    assert cli.json("fork", "calc", "--name", "mine") == {"name": "mine", "address": "calc", "version": 1}
    for step, *flags in (["draft"], ["approve", "--all"], ["validate"], ["freeze"]):
        cli.json(step, "mine", *flags)
    cli.json("run", "mine", "--yes", "--entrant", "codex:scripted-owl")
    contribution = cli.json("contribute", "mine")
    assert contribution["address"] == "calc"
    assert contribution["ranked"] is False
    assert cli.json("contribute", "mine", "--withdraw")["withdrawn"] is True
