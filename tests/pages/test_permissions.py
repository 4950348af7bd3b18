"""Who may do what, at every URL. A new URL or action fails here until it is given its row."""

import re

import pytest
from django.db import connection, transaction
from django.test.utils import CaptureQueriesContext
from django.urls import URLResolver, get_resolver, resolve, reverse

from fullbench.workspaces import api_tokens, invitations
from publishing.pages.contribute import ForkPage, fork_view
from publishing.public.parts import PARTS
from tests.support import published, worlds
from tests.support.worlds import MARKUP

PEOPLE = ["anonymous", "outsider", "member", "owner", "primary_owner"]

# Each of the creator's pages, and for each of its actions the least of those people who may take it.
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
    "versions": {"freeze": "primary_owner"},
    "version": dict.fromkeys(["cancel", "unrank", "rank"], "primary_owner"),
    "start-run": {"reckon": "member", "start": "primary_owner", "pilot": "primary_owner"},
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
}
OF_NO_WORKSPACE = ("benchmarks", "new-benchmark", "new-private-benchmark", "new-team", "add-model", "account-data")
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
    "respelt": ("/b/", 301, 405),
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
# django-allauth's pages for one's own account, and those that anyone may open.
OWN_ACCOUNT = """
    account_email account_change_password account_set_password account_reauthenticate socialaccount_connections
    mfa_index mfa_reauthenticate mfa_activate_totp mfa_deactivate_totp mfa_view_recovery_codes
    mfa_generate_recovery_codes mfa_download_recovery_codes
"""
ENTRANCES = """
    account_login account_logout account_inactive account_signup account_email_verification_sent account_confirm_email
    account_reset_password account_reset_password_done account_reset_password_from_key account_confirm_login_code
    account_reset_password_from_key_done mfa_authenticate socialaccount_login_cancelled socialaccount_login_error
    socialaccount_signup sign-in-link account_confirm_reauthentication_code account_request_reauthentication_code
"""


@pytest.fixture
def world(world, people, mirrors):
    """With a page of the outsider's, and the team's fork of it."""
    published.profile(people.outsider, "theirs")
    fork = published.forked(people.primary_owner, published.generate(people.outsider, mirrors, "theirs", tasks=2))
    world.urls |= {
        **worlds.add_evaluation(people.primary_owner, mirrors).urls,
        "contribute": reverse("contribute", args=[fork.benchmark_id, 1]),
        "add-model": "/b/theirs/add-a-model",
        "export": reverse("export", args=[world.benchmark.pk, 1, "harbor"]),
    }
    return world


def names(patterns):
    for pattern in patterns:
        if not isinstance(pattern, URLResolver):
            yield pattern.name or str(pattern.pattern)
        elif pattern.namespace != "admin":
            yield from names(pattern.url_patterns)


def test_every_url_and_action_has_its_row(world):
    redirects = {f"social/{path}/" for path in ("login/cancelled", "login/error", "signup", "connections")}
    assert set(names(get_resolver().url_patterns)) - redirects == {
        *PAGES,
        *PUBLIC,
        *OWN_ACCOUNT.split(),
        *ENTRANCES.split(),
    }
    found = {name: resolve(url.partition("?")[0]).func for name, url in world.urls.items()}
    views = {name: ForkPage if view is fork_view else view.view_class for name, view in found.items()}
    assert {name: set(view.actions()) for name, view in views.items()} == {name: set(PAGES[name]) for name in PAGES}


@pytest.mark.parametrize("who", PEOPLE)
def test_who_may_read_and_who_may_act(world, browse, who):
    client, tried = browse(who), 0
    for name, actions in PAGES.items():
        url, is_hidden = world.urls[name], who == "outsider" and name not in OF_NO_WORKSPACE
        shut_out = 302 if who == "anonymous" else 404 if is_hidden else None
        response = client.get(url)
        assert (response.status_code, "no-store" in response.get("Cache-Control", "no-store")) == (
            shut_out or 200,
            True,
        ), name
        assert response["Content-Type"].startswith(("text/plain", "application/zip")) or MARKUP not in response.text, (
            name
        )
        for action, least in actions.items():
            with transaction.atomic(), CaptureQueriesContext(connection) as queries:
                response = client.post(url, {"do": action})
                transaction.set_rollback(True)
            if refused := shut_out or (403 if PEOPLE.index(who) < PEOPLE.index(least) else None):
                wrote = [query for query in queries if query["sql"].startswith(("INSERT", "UPDATE", "DELETE"))]
                assert (response.status_code, wrote) == (refused, []), (name, action)
            else:
                assert response.status_code in (200, 302), (name, action)
            assert (who == "anonymous") == response.get("Location", "").startswith("/accounts/login/"), (name, action)
            tried += 1
    assert tried >= 40


@pytest.mark.parametrize("who", PEOPLE)
def test_the_public_urls_are_the_same_for_all_and_the_admin_is_for_none_of_them(people, browse, who):
    client = browse(who)
    for path, *statuses in PUBLIC.values():
        assert [client.get(path).status_code, client.post(path).status_code] == statuses, path
    assert client.get("/sign-in/wrong").status_code == (403 if who == "anonymous" else 302)
    assert client.get("/admin/credits/entry/", follow=True).status_code == (200 if who == "anonymous" else 403)


def test_the_pages_of_one_s_own_account_need_one(db, client):
    for name in OWN_ACCOUNT.split():
        assert client.get(reverse(name)).url.startswith("/accounts/login/"), name


def test_nothing_of_another_workspace_is_reached_through_an_address_of_one_s_own(world, people, mirrors, browse):
    theirs, client = worlds.build(people.outsider, mirrors, "other"), browse("outsider")
    pk, urls, ours = theirs.benchmark.pk, worlds.urls(theirs), world.run.attempts().first().pk
    assert [client.get(f"/benchmarks/{pk}/attempts/{ours}{part}").status_code for part in ("", "/patch")] == [404, 404]
    invitation = invitations.invite(people.owner, "new@example.org", "member")
    api_tokens.create_token(people.owner, "Ours", ["fullbench:read"])
    clean = next(task.spec for task in world.tasks if task.spec.state == "clean")
    for name, fields in [
        ("members", {"do": "remove", "row": people.member.pk}),
        ("members", {"do": "change_role", "row": people.member.pk, "role": "owner"}),
        ("members", {"do": "hand_on", "heir": people.member.pk, "sure": "on"}),
        ("members", {"do": "withdraw", "row": invitation.pk}),
        ("benchmarks", {"do": "accept", "row": invitation.pk}),
        ("api-tokens", {"do": "revoke", "row": people.owner.tokens.get().pk}),
        ("specs", {"do": "approve", "chosen": clean.pk}),
        (
            "new-benchmark",
            {
                "do": "create",
                "repository": "acme/calc",
                "since": "2026-01-01",
                "workspace": world.benchmark.workspace_id,
            },
        ),
    ]:
        assert client.post(urls[name], fields).context["refused"].errors, fields
    clean.refresh_from_db()
    assert (clean.approved_at, people.owner.tokens.count(), people.owner.workspace.members.count()) == (None, 1, 3)
