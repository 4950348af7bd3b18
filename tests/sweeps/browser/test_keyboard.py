"""The main path in real Chromium with no mouse, on a phone's width, and with the browser's text at twice its size."""

import pytest
from playwright.sync_api import expect

from benchmarks.runs.models import Run
from benchmarks.tasks.models import Spec, Task, Validation
from publishing.actions import publications
from publishing.models import Follower
from tests.support import published
from tests.sweeps.browser.accounts import EMAIL, PASSWORD

pytestmark = pytest.mark.integration

WIDTH = 375
MAX_TABS = 120
NAME_OF_FOCUSED_CONTROL = """() => {
  const focused = document.activeElement;
  return focused.ariaLabel ?? (focused.labels?.[0] ?? focused).innerText ?? "";
}"""
# Counts the places where a word is split over two lines.
COUNT_SPLIT_WORDS = """(word) => {
  const walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
  let broken = 0;
  while (walker.nextNode()) {
    const at = walker.currentNode.data.indexOf(word);
    if (at < 0) continue;
    const range = new Range();
    range.setStart(walker.currentNode, at);
    range.setEnd(walker.currentNode, at + word.length);
    broken += range.getClientRects().length > 1;
  }
  return broken;
}"""


class Keyboard:
    """Works a page with the keyboard alone. Each control is named by the start of its label."""

    def __init__(self, page):
        self.page = page

    def reach(self, name):
        """Presses Tab until the control of that name has the focus, which must then be in view and outlined."""
        self.page.wait_for_load_state()
        assert self.page.evaluate("document.documentElement.scrollWidth") <= WIDTH, self.page.url
        for _ in range(MAX_TABS):
            self.page.keyboard.press("Tab")
            if self.page.evaluate(NAME_OF_FOCUSED_CONTROL).strip().startswith(name):
                expect(self.page.locator(":focus")).to_be_in_viewport()
                expect(self.page.locator(":focus")).to_have_css("outline-style", "solid")
                return
        pytest.fail(f"Tab never reaches {name!r} on {self.page.url}.")

    def type(self, name, text):
        self.reach(name)
        self.page.keyboard.type(text)

    def tick(self, name):
        self.reach(name)
        self.page.keyboard.press("Space")

    def press(self, name):
        self.reach(name)
        with self.page.expect_navigation():
            self.page.keyboard.press("Enter")


def test_the_keyboard_alone_goes_from_signing_in_to_following_a_published_page(site, world, people, page):
    published.profile(people.primary_owner)
    page.set_viewport_size({"width": WIDTH, "height": 700})
    page.context.new_cdp_session(page).send("Page.setFontSizes", {"fontSizes": {"standard": 32, "fixed": 26}})
    keyboard = Keyboard(page)

    page.goto(site)
    expect(page.locator("body")).to_have_css("font-size", "30px")
    keyboard.reach("Skip to the content")
    page.keyboard.press("Enter")
    keyboard.press("Sign in")
    keyboard.type("Email", EMAIL)
    keyboard.type("Password", PASSWORD)
    keyboard.press("Sign in")

    keyboard.press("New benchmark")
    keyboard.type("Repository", "acme/calc")
    keyboard.press("Create it and mine")
    expect(page.locator(".errorlist")).to_contain_text("already has a benchmark")
    keyboard.press("Your benchmarks")
    keyboard.press("calc")

    # Only this task's commit is in the repository, so it is left as the one to review.
    Spec.objects.filter(leaks=[]).update(approved_at="2026-12-01T00:00Z")
    Spec.objects.filter(task=world.task).update(approved_at=None)
    keyboard.press("Specs")
    keyboard.press("Review one by one")
    keyboard.type("What the agent", "It should also count each space. ")
    keyboard.press("Save and approve")
    assert Spec.objects.filter(origin="edited").exclude(approved_at=None).count() == 1

    unvalidated = Task.objects.filter(pk=world.tasks[4].pk)
    unvalidated.update(validation=None)
    keyboard.press("Validate")
    keyboard.press("Validate all")
    assert Validation.objects.unfinished().count() == 1
    unvalidated.update(exclusion="It is not wanted.", excluded_at="2026-12-01T00:00Z")
    Validation.objects.unfinished().delete()

    keyboard.press("Freeze")
    keyboard.reach("Minutes for each attempt")
    keyboard.press("Version 1")
    keyboard.press("Start another run")
    keyboard.tick("nothing")
    keyboard.press("See the estimate")
    keyboard.press("Confirm and start")
    assert Run.objects.count() == 2
    Run.objects.latest("pk").delete()

    keyboard.press("Publish")
    keyboard.type("Title", "Agents on calc")
    keyboard.reach("Preview the whole page")
    keyboard.press("Publish")
    expect(page.locator("h1")).to_contain_text("Agents on calc")
    keyboard.type("Email", "fan@example.org")
    keyboard.press("Follow")
    assert Follower.objects.count() == 1


def test_a_live_update_leaves_the_focus_where_it_was(site, world, page):
    page.goto(f"{site}/accounts/login/?next={world.urls['specs']}")
    page.set_viewport_size({"width": WIDTH, "height": 700})
    keyboard = Keyboard(page)
    keyboard.type("Email", EMAIL)
    keyboard.type("Password", PASSWORD)
    keyboard.press("Sign in")
    keyboard.reach("Filter")
    Spec.objects.filter(leaks=[]).update(approved_at="2026-12-01T00:00Z")
    expect(page.locator("tbody")).not_to_contain_text("to approve", timeout=30_000)
    expect(page.get_by_role("button", name="Filter")).to_be_focused()


def test_the_leaderboard_splits_the_word_undocumented_on_no_phone(site, world, people, page):
    world.run.entrants.update(cutoff="")
    published.profile(people.primary_owner)
    publications.publish(people.primary_owner, world.version, "calc", "Ours", "")
    page.goto(f"{site}/b/calc")
    expect(page.locator(".board")).to_contain_text("undocumented")
    for width in (320, 360, 390, 414, 430, 500):
        page.set_viewport_size({"width": width, "height": 700})
        assert page.evaluate(COUNT_SPLIT_WORDS, "undocumented") == 0, width
