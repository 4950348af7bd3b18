"""Live updates, slow saves, other forms and double clicks never lose what a person has typed."""

import pytest
from playwright.sync_api import expect

from benchmarks.tasks.models import Spec
from tests.sweeps.browser.accounts import sign_in

pytestmark = pytest.mark.integration


@pytest.fixture(autouse=True)
def signed_in(site, page):
    sign_in(page, site)


def approve_every_clean_spec():
    """Changes the benchmark behind the open page, which then updates itself."""
    Spec.objects.filter(leaks=[]).update(approved_at="2026-12-01T00:00Z")


def test_a_live_update_keeps_the_ticks_and_the_typed_reason(site, world, page):
    page.goto(site + world.urls["commits"])
    page.get_by_label("Tick every row").check()
    page.get_by_label("Reason for excluding").fill("Half typed")
    approve_every_clean_spec()
    expect(page.locator("tbody")).not_to_contain_text("awaiting approval", timeout=30_000)
    expect(page.get_by_label("Reason for excluding")).to_have_value("Half typed")
    expect(page.locator("input[name=chosen]:checked")).to_have_count(6)


def test_a_spec_that_is_being_typed_is_never_lost_or_paired_with_a_newer_one(site, world, page):
    page.goto(site + world.urls["spec"])
    editor = page.locator("textarea")
    editor.fill("My own words, not yet saved.")
    page.locator("h2").click()
    approve_every_clean_spec()
    expect(page.locator(".steps")).not_to_contain_text("to approve", timeout=30_000)

    cookies = page.context.cookies()
    page.context.clear_cookies(name="sessionid")
    page.get_by_role("button", name="Save and check").click()
    expect(page.locator("#trouble")).to_contain_text("You are signed out")
    expect(editor).to_have_value("My own words, not yet saved.")

    dialogs = []

    def accept(dialog):
        dialogs.append(dialog.type)
        dialog.accept()

    page.context.add_cookies(cookies)
    page.on("dialog", accept)
    page.get_by_role("link", name="Its validation").click()
    page.wait_for_url("**/tasks/*")
    page.go_back()
    expect(editor).to_have_value(world.task.spec.text)
    assert dialogs == ["beforeunload"]


def test_words_that_are_typed_while_a_save_is_under_way_are_kept(site, world, page):
    saved_text = "The value should count each letter of the text, and no other sign."
    held_posts = []

    def hold_posts(route):
        if route.request.method == "POST":
            held_posts.append(route)
        else:
            route.continue_()

    page.goto(site + world.urls["spec"])
    page.route("**/specs/*", hold_posts)
    editor = page.locator("textarea")
    editor.fill(saved_text)
    with page.expect_request(lambda request: request.method == "POST"):
        page.get_by_role("button", name="Save and check").click()
    editor.fill(f"{saved_text} More words.")
    held_posts[0].continue_()
    expect(page.locator("#messages")).to_contain_text("Saved. What you have typed since is not saved yet.")
    expect(editor).to_have_value(f"{saved_text} More words.")
    assert Spec.objects.latest("pk").text == saved_text


def test_one_form_keeps_the_text_of_another_and_a_double_click_or_a_reload_acts_once(
    site, world, people, page, mailoutbox
):
    page.goto(site + world.urls["members"])
    mailoutbox.clear()
    page.get_by_label("Name", exact=True).fill("Half typed")
    page.get_by_label("Email address").fill("friend@example.org")
    page.get_by_role("button", name="Send the invitation").dblclick()
    expect(page.locator("#messages")).to_contain_text("Invited friend@example.org")
    expect(page.get_by_label("Name", exact=True)).to_have_value("Half typed")
    expect(page.get_by_label("Email address")).to_have_value("")
    assert len(mailoutbox) == 1

    # A secret in another form is never stored.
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
