"""Every page in real Chromium. With TEST_SCREENSHOTS set to a folder, the slow form leaves a picture of each there."""

import os
import re
import uuid
from itertools import product

import pytest
from allauth.account.models import EmailAddress
from axe_playwright_python.sync_playwright import Axe
from django.utils import timezone
from playwright.sync_api import expect

from benchmarks.tasks.models import Spec
from fullbench.operations.models import Worker
from fullbench.workspaces import api_tokens, invitations, provider_keys
from fullbench.workspaces.models import User
from moderation import takedowns
from publishing.actions import publications, visibility
from publishing.community import contributions, followers
from publishing.models import Follower
from tests.support import published, worlds
from tests.support.worlds import MARKUP, PAIR

PASSWORD = "a long enough password"
PUBLIC = {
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
ACCOUNT = {
    "email": "/accounts/email/",
    "password": "/accounts/password/change/",
    "two-factor": "/accounts/2fa/",
    "authenticator": "/accounts/2fa/totp/activate/",
}

# The start of the last element that sticks out of the page, if the page is wider than its window.
TOO_WIDE = """() => document.documentElement.scrollWidth <= innerWidth ? [] : [
  [...document.querySelectorAll("main *, header *")]
    .filter((each) => !each.closest(".wide, .attempts, .scrolls") && each.getBoundingClientRect().right > innerWidth)
    .at(-1)?.outerHTML.slice(0, 120)
]"""


@pytest.fixture
def site(live_server, world, people, settings):
    settings.STRIPE_KEY = settings.STRIPE_WEBHOOK_SECRET = "made-up"
    settings.ATTEMPT_CREDITS = settings.VALIDATION_CREDITS = 1
    owner = people.primary_owner
    owner.user.set_password(PASSWORD)
    owner.user.save()
    EmailAddress.objects.create(user=owner.user, email=owner.user.email, verified=True, primary=True)
    provider_keys.add_key(owner, "anthropic", "made-up-key-0123456789", 5 * 10**6)
    api_tokens.create_token(owner, "A script", ["fullbench:read"])
    invitations.invite(owner, "new@example.org", "member")
    invitations.invite(people.outsider, owner.user.email, "owner")
    return live_server.url


def sign_in(page, site):
    page.goto(f"{site}/accounts/login/")
    page.get_by_label("Email").fill("primary_owner@example.org")
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_role("button", name="Sign in").click()
    page.wait_for_url("**/benchmarks")


@pytest.mark.parametrize(
    ("width", "scheme", "axe_every"),
    [
        (375, "dark", 6),
        *(pytest.param(*each, 1, marks=pytest.mark.slow) for each in product((375, 1200), ("dark", "light"))),
    ],
)
def test_axe_finds_nothing_serious_no_page_is_too_wide_and_no_markup_runs(
    site, world, people, mirrors, admin_user, settings, page, width, scheme, axe_every
):
    page.set_viewport_size({"width": width, "height": 800})
    page.emulate_media(color_scheme=scheme)
    leaking = next(task for task in world.tasks if task.spec.leaks)
    invalid = next(task for task in world.tasks if task.validity == "invalid")
    more = {"leaks": f"{world.urls['specs']}/{leaking}", "invalid": f"{world.urls['tasks']}/{invalid}"}
    faults, browser_settings = {}, page.context.new_cdp_session(page)

    def look(name, path=None):
        if path:
            page.goto(site + path)
        page.evaluate("document.querySelectorAll('details').forEach((each) => (each.open = true))")
        if folder := os.environ.get("TEST_SCREENSHOTS"):
            page.screenshot(path=f"{folder}/{name}-{width}-{scheme}.png", full_page=True)
        found = [] if len(faults) % axe_every else Axe().run(page).response["violations"]
        faults[name] = [
            (each["id"], each["nodes"][0]["html"]) for each in found if each["impact"] in ("serious", "critical")
        ]
        faults[name] += ["too wide"] * (page.evaluate("document.documentElement.scrollWidth") > width)
        if name != "workers":
            browser_settings.send("Page.setFontSizes", {"fontSizes": {"standard": 32}})
            faults[name] += [f"too wide with large text: {each}" for each in page.evaluate(TOO_WIDE)]
            browser_settings.send("Page.setFontSizes", {"fontSizes": {"standard": 16}})

    for name, path in PUBLIC.items():
        look(name, path)
    sign_in(page, site)
    for name, path in (world.urls | more | ACCOUNT).items():
        if name not in ("attempt-part", "account-data"):
            look(name, path)
    page.get_by_label("Password", exact=True).fill(PASSWORD)
    page.get_by_role("button", name="Confirm").click()
    expect(page.locator("main img")).to_be_visible()
    look("qr-code")
    look("account-data", world.urls["account-data"])
    page.goto(site + world.urls["new-benchmark"])
    page.get_by_label("Repository").fill("ftp://example.org/a/b")
    page.get_by_role("button", name="Create it and mine").click()
    expect(page.locator(".errorlist")).to_be_visible()
    look("refused")
    look("forbidden", "/admin/")
    settings.MINIMUM_TASKS = 2
    published.profile(people.primary_owner, name=MARKUP, link="example.org")
    publications.publish(people.primary_owner, world.version, "calc", MARKUP, f"# Ours\n{MARKUP} [A link](https://a.b)")
    parts = ["tasks", f"tasks/{world.version.tasks.first().ref}", "vs", f"vs/{PAIR}", "exclusions", "embed"]
    for path in ("/b/calc", *(f"/b/calc/{part}" for part in parts), "/b?q=calc", "/b/by/acme", "/models/gpt-6.2-sol"):
        look(re.sub(r"\W", "-", path[1:24]), path)
    published.profile(people.outsider, "guest", MARKUP)
    theirs = published.generate(people.outsider, mirrors, "theirs", tasks=2, entrants=2)
    fork = published.forked(people.primary_owner, theirs)
    look("contribute", f"{fork.get_absolute_url()}/contribute")
    contributions.contribute(people.outsider, published.forked(people.outsider, world.version.publication))
    for name in ("follow", "report", "add-a-model"):
        look(name, f"/b/calc/{name}")
    look("community", "/b/calc")
    look("contributions", world.urls["publish"])
    followers.follow(world.benchmark.page, "fan@example.org", "")
    look("confirm", f"/follow/{Follower.objects.get().confirm_token}")
    look("unsubscribe", f"/unsubscribe/{Follower.objects.get().unsubscribe_token}")
    look("dead-link", "/follow/old")
    takedown = takedowns.take_down(admin_user, world.benchmark.page, None, "spam", f"For a reason. {MARKUP}")
    look("takedown", world.urls["version"])
    takedowns.restore(admin_user, takedown, "For another reason.")
    visibility.withdraw(people.primary_owner, world.benchmark)
    look("withdrawn", "/b/calc")
    look("put-back", world.urls["publish"])
    for name, path in worlds.add_evaluation(people.primary_owner, mirrors).urls.items():
        look(name, path)
    User.objects.filter(pk=people.primary_owner.user_id).update(is_staff=True, is_superuser=True)
    state = {"jobs": {"quick": [], "sandbox": ["attempt 7"]}, "is_draining": False, "seen_at": timezone.now()}
    Worker.objects.create(pk=uuid.uuid4(), name=MARKUP, slots=4, abilities=["bubblewrap"], **state)
    look("workers", "/admin/operations/worker/")
    assert ({name: found for name, found in faults.items() if found}, len(faults)) == ({}, 72)
    assert [problem for problem in page.problems if "status of 4" not in problem] == []


def test_a_live_page_follows_the_work_and_leaves_alone_what_a_person_is_doing(site, world, page):
    sign_in(page, site)
    page.goto(site + world.urls["commits"])
    page.get_by_label("Tick every row").check()
    page.get_by_label("Reason for excluding").fill("Half typed")
    Spec.objects.filter(leaks=[]).update(approved_at="2026-12-01T00:00Z")
    expect(page.locator("tbody")).not_to_contain_text("awaiting approval", timeout=30_000)
    expect(page.get_by_label("Reason for excluding")).to_have_value("Half typed")
    expect(page.locator("input[name=chosen]:checked")).to_have_count(6)


def test_a_spec_that_is_being_typed_is_never_lost_or_paired_with_a_newer_one(site, world, page):
    sign_in(page, site)
    page.goto(site + world.urls["spec"])
    box, asked = page.locator("textarea"), []
    box.fill("My own words, not yet saved.")
    page.locator("h2").click()
    Spec.objects.filter(leaks=[]).update(approved_at="2026-12-01T00:00Z")
    expect(page.locator(".steps")).not_to_contain_text("to approve", timeout=30_000)
    cookies = page.context.cookies()
    page.context.clear_cookies(name="sessionid")
    page.get_by_role("button", name="Save and check").click()
    expect(page.locator("#trouble")).to_contain_text("You are signed out")
    expect(box).to_have_value("My own words, not yet saved.")

    page.context.add_cookies(cookies)
    page.on("dialog", lambda dialog: (asked.append(dialog.type), dialog.accept()))
    page.get_by_role("link", name="Its validation").click()
    page.wait_for_url("**/tasks/*")
    page.go_back()
    expect(box).to_have_value(world.task.spec.text)
    assert asked == ["beforeunload"]


def test_words_that_are_typed_while_a_save_is_under_way_are_kept(site, world, page):
    sign_in(page, site)
    page.goto(site + world.urls["spec"])
    held, box = [], page.locator("textarea")
    page.route("**/specs/*", lambda route: held.append(route) if route.request.method == "POST" else route.continue_())
    box.fill(saved := "The value should count each letter of the text, and no other sign.")
    with page.expect_request(lambda request: request.method == "POST"):
        page.get_by_role("button", name="Save and check").click()
    box.fill(f"{saved} More words.")
    held[0].continue_()
    expect(page.locator("#messages")).to_contain_text("Saved. What you have typed since is not saved yet.")
    expect(box).to_have_value(f"{saved} More words.")
    assert Spec.objects.latest("pk").text == saved


def test_one_form_keeps_another_s_text_and_a_double_click_or_a_reload_acts_once(site, world, people, page, mailoutbox):
    sign_in(page, site)
    page.goto(site + world.urls["members"])
    mailoutbox.clear()
    page.get_by_label("Name", exact=True).fill("Half typed")
    page.get_by_label("Email address").fill("friend@example.org")
    page.get_by_role("button", name="Send the invitation").dblclick()
    expect(page.locator("#messages")).to_contain_text("Invited friend@example.org")
    expect(page.get_by_label("Name", exact=True)).to_have_value("Half typed")
    expect(page.get_by_label("Email address")).to_have_value("")
    assert len(mailoutbox) == 1

    page.goto(site + world.urls["provider-keys"])
    page.get_by_label("Key", exact=True).fill("made-up-secret-0123456789")
    page.evaluate("addEventListener('pagehide', () => (window.name = JSON.stringify(sessionStorage)))")
    page.get_by_role("button", name="Change the limit").click()
    expect(page.locator("#messages")).to_contain_text("is changed")
    assert "made-up-secret" not in page.evaluate("window.name")

    page.goto(site + world.urls["api-tokens"])
    page.get_by_label("Name").fill("Another script")
    page.get_by_role("button", name="Make the token").click()
    expect(page.locator(".secret")).to_be_visible()
    page.reload()
    expect(page.locator("#messages")).to_contain_text("acted on once")
    assert people.primary_owner.tokens.filter(name="Another script").count() == 1
