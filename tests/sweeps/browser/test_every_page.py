"""Every page is accessible, fits its window, and runs no markup.

With TEST_SCREENSHOTS set to a folder, this leaves a picture of each page there.
"""

import os
import re
import uuid
from itertools import product

import pytest
from axe_playwright_python.sync_playwright import Axe
from django.utils import timezone
from playwright.sync_api import expect

from fullbench.operations.models import Worker
from fullbench.workspaces.models import User
from moderation import takedowns
from publishing.actions import publications, suite_publications, visibility
from publishing.community import contributions, followers
from publishing.models import Follower
from tests.support import published, suites, worlds
from tests.support.worlds import MARKUP, PAIR
from tests.sweeps.browser.accounts import PASSWORD, sign_in

pytestmark = pytest.mark.integration

SIGNED_OUT_PAGES = {
    "home": "/",
    "index": "/b",
    "models": "/models",
    "terms": "/terms",
    "missing": "/none",
    "sign-in": "/accounts/login/",
    "sign-up": "/accounts/signup/",
    "reset": "/accounts/password/reset/",
    "sent": "/accounts/confirm-email/",
    "old-link": "/sign-in/old",
}
ACCOUNT_PAGES = {
    "email": "/accounts/email/",
    "password": "/accounts/password/change/",
    "two-factor": "/accounts/2fa/",
    "authenticator": "/accounts/2fa/totp/activate/",
}

# If the page is wider than its window, this gives the start of the last element that sticks out.
FIND_OVERFLOW = """() => document.documentElement.scrollWidth <= innerWidth ? [] : [
  [...document.querySelectorAll("main *, header *")]
    .filter((element) => !element.closest(".wide, .attempts, .scrolls") && element.getBoundingClientRect().right > innerWidth)
    .at(-1)?.outerHTML.slice(0, 120)
]"""


class Inspector:
    """Opens pages in a browser, and collects what is wrong with each. Axe is slow, so it can skip some pages."""

    def __init__(self, page, site, width, scheme, axe_every):
        self.page = page
        self.site = site
        self.width = width
        self.scheme = scheme
        self.axe_every = axe_every
        self.problems = {}
        self._devtools = page.context.new_cdp_session(page)
        page.set_viewport_size({"width": width, "height": 800})
        page.emulate_media(color_scheme=scheme)

    def inspect(self, name, path=None, with_large_text=True):
        """Checks the page at this path, or by default the one that is open."""
        if path:
            self.page.goto(self.site + path)
        self.page.evaluate("document.querySelectorAll('details').forEach((details) => (details.open = true))")
        if folder := os.environ.get("TEST_SCREENSHOTS"):
            self.page.screenshot(path=f"{folder}/{name}-{self.width}-{self.scheme}.png", full_page=True)
        problems = self._axe_violations() if len(self.problems) % self.axe_every == 0 else []
        if self.page.evaluate("document.documentElement.scrollWidth") > self.width:
            problems.append("too wide")
        if with_large_text:
            self._set_font_size(32)
            problems += [f"too wide with large text: {element}" for element in self.page.evaluate(FIND_OVERFLOW)]
            self._set_font_size(16)
        self.problems[name] = problems

    def inspect_all(self, paths_by_name):
        for name, path in paths_by_name.items():
            self.inspect(name, path)

    def _axe_violations(self):
        violations = Axe().run(self.page).response["violations"]
        serious = [violation for violation in violations if violation["impact"] in ("serious", "critical")]
        return [(violation["id"], violation["nodes"][0]["html"]) for violation in serious]

    def _set_font_size(self, pixels):
        self._devtools.send("Page.setFontSizes", {"fontSizes": {"standard": pixels}})


def inspect_signed_in_pages(inspector, world):
    page = inspector.page
    leaking = next(task for task in world.tasks if task.spec.leaks)
    invalid = next(task for task in world.tasks if task.validity == "invalid")
    inspector.inspect_all(
        {name: url for name, url in world.urls.items() if name not in ("attempt-part", "account-data")}
    )
    inspector.inspect("leaks", f"{world.urls['specs']}/{leaking}")
    inspector.inspect("invalid", f"{world.urls['tasks']}/{invalid}")
    inspector.inspect_all(ACCOUNT_PAGES)

    # The last of those asks for the password again, and so would the page of account data.
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("main img")).to_be_visible()
    inspector.inspect("qr-code")
    inspector.inspect("account-data", world.urls["account-data"])

    page.goto(inspector.site + world.urls["new-benchmark"])
    page.get_by_label("Repository").fill("ftp://example.org/a/b")
    page.get_by_role("button", name="Create it and mine").click()
    expect(page.locator(".errorlist")).to_be_visible()
    inspector.inspect("refused")
    inspector.inspect("forbidden", "/admin/")


def inspect_a_published_page(inspector, world, creator):
    published.profile(creator, name=MARKUP, link="example.org")
    publications.publish(creator, world.version, "calc", MARKUP, f"# Ours\n{MARKUP} [A link](https://a.b)")
    parts = ["tasks", f"tasks/{world.version.tasks.first().ref}", "vs", f"vs/{PAIR}", "exclusions", "embed"]
    for path in ("/b/calc", *(f"/b/calc/{part}" for part in parts), "/b?q=calc", "/b/by/acme", "/models/gpt-6.2-sol"):
        inspector.inspect(re.sub(r"\W", "-", path[1:24]), path)


def inspect_the_community(inspector, world, people, mirrors):
    published.profile(people.outsider, "guest", MARKUP)
    other_page = published.generate(people.outsider, mirrors, "theirs", tasks=2, entrants=2)
    fork = published.forked(people.primary_owner, other_page)
    inspector.inspect("contribute", f"{fork.get_absolute_url()}/contribute")

    contributions.contribute(people.outsider, published.forked(people.outsider, world.version.publication))
    inspector.inspect_all({name: f"/b/calc/{name}" for name in ("follow", "report", "add-a-model")})
    inspector.inspect("community", "/b/calc")
    inspector.inspect("contributions", world.urls["publish"])

    followers.follow(world.benchmark.page, "fan@example.org", "")
    inspector.inspect("confirm", f"/follow/{Follower.objects.get().confirm_token}")
    inspector.inspect("unsubscribe", f"/unsubscribe/{Follower.objects.get().unsubscribe_token}")
    inspector.inspect("dead-link", "/follow/old")


def inspect_a_page_that_is_gone(inspector, world, creator, staff):
    takedown = takedowns.take_down(staff, world.benchmark.page, None, "spam", f"For a reason. {MARKUP}")
    inspector.inspect("takedown", world.urls["version"])
    takedowns.restore(staff, takedown, "For another reason.")
    visibility.withdraw(creator, world.benchmark)
    inspector.inspect("withdrawn", "/b/calc")
    inspector.inspect("put-back", world.urls["publish"])


def inspect_a_suite(inspector, creator, mirrors):
    suite = suites.build(creator, mirrors).suite
    inspector.inspect_all({name: url for name, url in suites.urls(suite).items() if name != "suite-attempts"})
    suite_publications.publish_suite(creator, suite, "web", MARKUP)
    inspector.inspect("published-suite", "/b/web")


def inspect_the_list_of_workers(inspector, member):
    User.objects.filter(pk=member.user_id).update(is_staff=True, is_superuser=True)
    Worker.objects.create(
        pk=uuid.uuid4(),
        name=MARKUP,
        slots=4,
        abilities=["bubblewrap"],
        jobs={"quick": [], "sandbox": ["attempt 7"]},
        is_draining=False,
        seen_at=timezone.now(),
    )
    # Django's admin has its own layout.
    inspector.inspect("workers", "/admin/operations/worker/", with_large_text=False)


@pytest.mark.parametrize(
    ("width", "scheme", "axe_every"),
    [
        (375, "dark", 6),
        *(pytest.param(*screen, 1, marks=pytest.mark.slow) for screen in product((375, 1200), ("dark", "light"))),
    ],
)
def test_axe_finds_nothing_serious_no_page_is_too_wide_and_no_markup_runs(
    site, world, people, mirrors, admin_user, page, width, scheme, axe_every
):
    inspector = Inspector(page, site, width, scheme, axe_every)
    owner = people.primary_owner
    inspector.inspect_all(SIGNED_OUT_PAGES)
    sign_in(page, site)
    inspect_signed_in_pages(inspector, world)
    inspect_a_published_page(inspector, world, owner)
    inspect_the_community(inspector, world, people, mirrors)
    inspect_a_page_that_is_gone(inspector, world, owner, admin_user)
    inspector.inspect_all(worlds.add_evaluation(owner, mirrors).urls)
    inspect_a_suite(inspector, owner, mirrors)
    inspect_the_list_of_workers(inspector, owner)

    assert {name: problems for name, problems in inspector.problems.items() if problems} == {}
    assert len(inspector.problems) == 83
    # Some of the pages are error pages, whose status the console reports.
    assert [problem for problem in page.problems if "status of 4" not in problem] == []
