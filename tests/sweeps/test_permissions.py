"""Who may do what, at every URL. A new URL or action fails here until it is given its row."""

import re

import pytest
from django.urls import URLResolver, get_resolver, resolve, reverse

from fullbench.workspaces import api_tokens, invitations
from publishing.pages.fork import ForkPage, fork_view
from publishing.public.parts import PARTS
from tests.support import published, suites, worlds
from tests.support.worlds import MARKUP
from tests.sweeps.writes import rolled_back_writes

# From the least trusted to the most.
PEOPLE = ["anonymous", "outsider", "member", "owner", "primary_owner"]

# Each of the creator's pages, and for each of its actions the least trusted person who may take it.
PAGES = {
    "benchmarks": {"accept": "outsider", "decline": "outsider"},
    "new-benchmark": {"create": "outsider"},
    "new-team": {"create": "outsider"},
    "members": {
        **dict.fromkeys(["rename", "invite", "withdraw", "change_role", "remove"], "owner"),
        "leave": "member",
        "hand_on": "primary_owner",
    },
    "provider-keys": dict.fromkeys(["add", "limit", "revoke"], "owner"),
    "api-tokens": {"create": "member", "revoke": "member"},
    "delete-workspace": {"erase": "primary_owner"},
    "account-data": {"download": "outsider", "erase": "outsider"},
    "stop-work": {"stop": "owner"},
    "billing": {"buy": "primary_owner"},
    "creator-profile": {"save": "primary_owner"},
    "benchmark": {"mine": "owner", "rename": "owner", "erase": "primary_owner"},
    "commits": {"draft": "owner", "exclude": "primary_owner", "include": "primary_owner"},
    "specs": dict.fromkeys(["draft", "approve", "approve_all"], "owner"),
    "spec": {"save": "owner", "approve": "owner"},
    "tasks": {"prepare": "owner", "prepare_all": "owner", "validate": "primary_owner", "validate_all": "primary_owner"},
    "task": dict.fromkeys(["validate", "exclude", "include"], "primary_owner"),
    "versions": dict.fromkeys(["freeze", "freeze_ready"], "primary_owner"),
    "version": dict.fromkeys(["cancel", "unrank", "rank"], "primary_owner"),
    "start-run": {"update_estimate": "member", "start": "primary_owner", "pilot": "primary_owner"},
    "publish": {
        "preview": "member",
        **dict.fromkeys(["publish", "withdraw", "put_back", "rank", "unrank"], "primary_owner"),
    },
    "contribute": dict.fromkeys(["contribute", "withdraw"], "primary_owner"),
    "appeal": {"appeal": "primary_owner"},
    "add-model": {"fork": "outsider"},
    "new-private-benchmark": {"create": "outsider"},
    "benchmark-settings": {"save": "owner"},
    "evaluations": {"create": "owner"},
    "evaluation": {"replan": "member", "save": "owner", "start": "primary_owner"},
    "evaluation-run": {"cancel": "primary_owner"},
    "synced-runs": {"remove": "owner"},
    "synced-run": {},
    "attempt": {},
    "attempt-part": {},
    "export": {},
    "audit": {"start": "owner"},
    "draft-with-model": {"draft": "owner"},
    "refresh": dict.fromkeys(["start", "stop"], "primary_owner"),
    "new-suite": {"create": "outsider"},
    "suite": {"add": "owner", "drop": "owner", **dict.fromkeys(["build", "cancel", "delete"], "primary_owner")},
    "start-suite-run": {"start": "primary_owner"},
    "suite-attempts": {},
    "publish-suite": dict.fromkeys(["publish", "withdraw", "put_back"], "primary_owner"),
    "refresh-suite": dict.fromkeys(["start", "stop"], "primary_owner"),
    "suite-appeal": {"appeal": "primary_owner"},
    "agents": dict.fromkeys(["add", "pin", "check", "remove"], "owner"),
}
PAGES_OF_NO_WORKSPACE = (
    "benchmarks",
    "new-benchmark",
    "new-private-benchmark",
    "new-suite",
    "new-team",
    "add-model",
    "account-data",
)
# The same for everyone: a path, and the statuses of a GET and of a POST.
PUBLIC = {
    "home": ("/", 200, 405),
    "pages": ("/b", 200, 405),
    "keys": ("/.well-known/fullbench-benchmark-keys.json", 200, 405),
    "log": ("/.well-known/fullbench-log.json", 200, 405),
    "schema": ("/.well-known/fullbench-schema-1.json", 200, 405),
    **{name: (f"/b/none{re.sub('<.*?>', '0', part.route)}", 404, 405) for name, part in PARTS.items()},
    "follow": ("/b/none/follow", 404, 404),
    "report": ("/b/none/report", 404, 404),
    "confirm-follow": ("/follow/wrong", 404, 404),
    "unsubscribe": ("/unsubscribe/wrong", 404, 404),
    "canonical-redirect": ("/b/", 301, 405),
    "feed": ("/b/feed.xml", 200, 405),
    "creator": ("/b/by/none", 404, 405),
    "models": ("/models", 200, 405),
    "model": ("/models/none", 404, 405),
    "terms": ("/terms", 200, 405),
    "sitemap": ("/sitemap.xml", 200, 405),
    "file-schema": ("/.well-known/fullbench-evaluation-schema.json", 200, 405),
    "sync": ("/api/sync", 401, 401),
    "llms": ("/llms.txt", 200, 405),
    "robots": ("/robots.txt", 200, 405),
    "sign-in": ("/sign-in", 302, 405),
    "stripe-webhook": ("/stripe/webhook", 405, 400),
}
# django-allauth's pages for a signed-in account, and then those that anyone may open.
ACCOUNT_PAGES = """
    account_email account_change_password account_set_password account_reauthenticate socialaccount_connections
    mfa_index mfa_reauthenticate mfa_activate_totp mfa_deactivate_totp mfa_view_recovery_codes
    mfa_generate_recovery_codes mfa_download_recovery_codes
"""
SIGN_IN_PAGES = """
    account_login account_logout account_inactive account_signup account_email_verification_sent account_confirm_email
    account_reset_password account_reset_password_done account_reset_password_from_key account_confirm_login_code
    account_reset_password_from_key_done mfa_authenticate socialaccount_login_cancelled socialaccount_login_error
    socialaccount_signup sign-in-link account_confirm_reauthentication_code account_request_reauthentication_code
"""


@pytest.fixture
def world(world, people, mirrors):
    """The usual `world`, with an evaluation, a suite, a page of the outsider's, and the team's fork of that page."""
    published.profile(people.outsider, "theirs")
    fork = published.forked(people.primary_owner, published.generate(people.outsider, mirrors, "theirs", tasks=2))
    world.urls |= {
        **worlds.add_evaluation(people.primary_owner, mirrors).urls,
        **suites.urls(suites.build(people.primary_owner, mirrors, members=1).suite),
        "contribute": reverse("contribute", args=[fork.benchmark_id, 1]),
        "add-model": "/b/theirs/add-a-model",
        "export": reverse("export", args=[world.benchmark.pk, 1, "harbor"]),
    }
    return world


def url_names(patterns):
    for pattern in patterns:
        if not isinstance(pattern, URLResolver):
            yield pattern.name or str(pattern.pattern)
        elif pattern.namespace != "admin":
            yield from url_names(pattern.url_patterns)


def page_class(url):
    view = resolve(url.partition("?")[0]).func
    return ForkPage if view is fork_view else view.view_class


def refusing_status(person, url_name, least_trusted="anonymous"):
    """Returns the status with which this person is turned away from a page or an action, or None if they are not."""
    if person == "anonymous":
        return 302
    if person == "outsider" and url_name not in PAGES_OF_NO_WORKSPACE:
        return 404
    if PEOPLE.index(person) < PEOPLE.index(least_trusted):
        return 403
    return None


def test_every_url_has_its_row():
    allauth_redirects = {f"social/{path}/" for path in ("login/cancelled", "login/error", "signup", "connections")}
    listed = {*PAGES, *PUBLIC, *ACCOUNT_PAGES.split(), *SIGN_IN_PAGES.split()}
    assert set(url_names(get_resolver().url_patterns)) - allauth_redirects == listed


def test_every_action_has_its_row(world):
    actions = {name: set(page_class(url).actions()) for name, url in world.urls.items()}
    assert actions == {name: set(listed) for name, listed in PAGES.items()}


@pytest.mark.parametrize("person", PEOPLE)
def test_each_page_is_read_only_by_those_who_may_and_is_never_cached(world, browse, person):
    client = browse(person)
    for name in PAGES:
        response = client.get(world.urls[name])
        assert response.status_code == (refusing_status(person, name) or 200), name
        assert "no-store" in response.get("Cache-Control", "no-store"), name
        if not response["Content-Type"].startswith(("text/plain", "text/csv", "application/zip")):
            assert MARKUP not in response.text, name


@pytest.mark.parametrize("person", PEOPLE)
def test_each_action_is_taken_only_by_those_who_may(world, browse, person):
    client = browse(person)
    buttons = [(name, action, least) for name, actions in PAGES.items() for action, least in actions.items()]
    assert len(buttons) >= 40
    for name, action, least_trusted in buttons:
        button = f"{name}.{action}"
        with rolled_back_writes() as writes:
            response = client.post(world.urls[name], {"do": action})
        if status := refusing_status(person, name, least_trusted):
            assert response.status_code == status, button
            assert writes == [], button
        else:
            assert response.status_code in (200, 302), button
        is_sent_to_sign_in = response.get("Location", "").startswith("/accounts/login/")
        assert is_sent_to_sign_in == (person == "anonymous"), button


@pytest.mark.parametrize("person", PEOPLE)
def test_the_public_urls_are_the_same_for_all_and_the_admin_is_for_none_of_them(browse, person):
    client = browse(person)
    for path, get_status, post_status in PUBLIC.values():
        assert client.get(path).status_code == get_status, path
        assert client.post(path).status_code == post_status, path
    assert client.get("/sign-in/wrong").status_code == (403 if person == "anonymous" else 302)
    # Someone who is signed out ends at the page for signing in.
    assert client.get("/admin/credits/entry/", follow=True).status_code == (200 if person == "anonymous" else 403)


def test_the_pages_of_an_account_need_one(db, client):
    for name in ACCOUNT_PAGES.split():
        assert client.get(reverse(name)).url.startswith("/accounts/login/"), name


def test_an_outsider_reaches_nothing_of_the_team_through_the_pages_of_their_own_workspace(
    world, people, mirrors, browse
):
    outsiders_world = worlds.build(people.outsider, mirrors, "other")
    urls = worlds.urls(outsiders_world)
    client = browse("outsider")

    teams_attempt = f"/benchmarks/{outsiders_world.benchmark.pk}/attempts/{world.run.attempts().first().pk}"
    assert client.get(teams_attempt).status_code == 404
    assert client.get(f"{teams_attempt}/patch").status_code == 404

    invitation = invitations.invite(people.owner, "new@example.org", "member")
    api_tokens.create_token(people.owner, "Ours", ["fullbench:read"])
    spec = next(task.spec for task in world.tasks if task.spec.state == "clean")
    team_id = world.benchmark.workspace_id
    forms_with_the_teams_ids = [
        ("members", {"do": "remove", "row": people.member.pk}),
        ("members", {"do": "change_role", "row": people.member.pk, "role": "owner"}),
        ("members", {"do": "hand_on", "heir": people.member.pk, "sure": "on"}),
        ("members", {"do": "withdraw", "row": invitation.pk}),
        ("benchmarks", {"do": "accept", "row": invitation.pk}),
        ("api-tokens", {"do": "revoke", "row": people.owner.tokens.get().pk}),
        ("specs", {"do": "approve", "chosen": spec.pk}),
        ("new-benchmark", {"do": "create", "repository": "acme/calc", "since": "2026-01-01", "workspace": team_id}),
    ]
    for name, form in forms_with_the_teams_ids:
        assert client.post(urls[name], form).context["refused"].errors, form
    spec.refresh_from_db()
    assert spec.approved_at is None
    assert people.owner.tokens.count() == 1
    assert people.owner.workspace.members.count() == 3
