"""An account belongs to whoever proves its address, and not to whoever typed that first."""

import json
from http.server import BaseHTTPRequestHandler
from importlib import import_module
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from allauth.account.models import EmailAddress
from allauth.socialaccount.models import SocialAccount
from django.apps import apps
from django.test import Client

from fullbench.workspaces import invitations
from fullbench.workspaces.models import User
from sandboxes.network import socket_servers
from tests.fullbench.accounts.helpers import PASSWORD, can_sign_in, reauthenticate, sign_up
from tests.support.cli import first_json
from tests.support.mail import link_in

pytestmark = pytest.mark.usefixtures("own_secrets")

STRANGERS_PASSWORD = "a password of someone else's"


class GitHub(BaseHTTPRequestHandler):
    """A stand-in for GitHub's OAuth server and API."""

    responses_by_path = {
        "/login/oauth/access_token": {"access_token": "made-up", "token_type": "bearer", "scope": "user:email"},
        "/api/v3/user": {"id": 1, "login": "someone", "email": None},
        "/api/v3/user/emails": [{"email": "someone@example.org", "verified": True, "primary": True}],
    }

    def do_GET(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        self.send_response(200)
        self.send_header("content-type", "application/json")
        self.end_headers()
        self.wfile.write(json.dumps(self.responses_by_path[self.path]).encode())

    do_POST = do_GET


def test_nobody_is_let_in_before_their_address_is_verified(db, client, mailoutbox):
    sign_up(client, "me@example.org")
    assert not can_sign_in(client, "me@example.org")
    client.post(link_in(mailoutbox[0].body))
    assert can_sign_in(client, " ME@example.org ")
    assert [member.workspace.kind for member in User.objects.get().memberships.all()] == ["personal"]


@pytest.mark.parametrize("is_stranger_first", [True, False])
def test_whoever_proves_the_address_sets_the_password(db, mailoutbox, is_stranger_first):
    owner = Client()
    stranger = Client()
    sign_ups = [(stranger, STRANGERS_PASSWORD), (owner, PASSWORD)]
    for browser, password in sign_ups if is_stranger_first else reversed(sign_ups):
        sign_up(browser, "me@example.org", password)
    owner.post(link_in(mailoutbox[-1].body))
    assert not can_sign_in(stranger, "me@example.org", STRANGERS_PASSWORD)
    assert can_sign_in(Client(), "me@example.org")


def test_an_address_that_is_confirmed_in_another_browser_asks_for_a_password(db, client, mailoutbox):
    stranger = Client()
    sign_up(stranger, "me@example.org", STRANGERS_PASSWORD)
    SocialAccount.objects.create(user=User.objects.get(), provider="github", uid="1")
    form = client.post(link_in(mailoutbox[0].body), follow=True)
    client.post(form.request["PATH_INFO"], {"password1": PASSWORD, "password2": PASSWORD})
    assert not can_sign_in(stranger, "me@example.org", STRANGERS_PASSWORD)
    assert not SocialAccount.objects.exists()
    assert can_sign_in(client, "me@example.org")


def test_signing_up_with_a_confirmed_address_changes_nothing(user, client):
    sign_up(client, user.email, STRANGERS_PASSWORD)
    assert not can_sign_in(client, user.email, STRANGERS_PASSWORD)
    assert can_sign_in(Client(), user.email)


def test_an_upgrade_forgets_the_password_of_an_unconfirmed_account_only(user):
    unconfirmed = User.objects.create_user("begun@example.org", STRANGERS_PASSWORD)
    EmailAddress.objects.create(user=unconfirmed, email=unconfirmed.email)
    EmailAddress.objects.create(user=user, email="second@example.org")
    import_module("fullbench.workspaces.migrations.0004_unconfirmed_passwords").forget_passwords(apps, None)
    assert [account.email for account in User.objects.all() if account.has_usable_password()] == [user.email]


def test_an_address_that_an_unconfirmed_account_also_typed_can_be_made_primary(user, client):
    sign_up(Client(), "second@example.org", STRANGERS_PASSWORD)
    EmailAddress.objects.create(user=user, email="second@example.org", verified=True)
    assert can_sign_in(client, user.email)
    reauthenticate(client)
    client.post("/accounts/email/", {"action_primary": "", "email": "second@example.org"})
    assert list(User.objects.values_list("pk", "email")) == [(user.pk, "second@example.org")]


def test_where_sign_up_is_closed_only_the_invited_get_an_account(people, client, settings):
    settings.SIGN_UP = "closed"
    invitations.invite(people.owner, "guest@example.org", "member")
    assert "has none" in sign_up(client, "stranger@example.org").text
    assert sign_up(client, "Guest@example.org").status_code == 302
    assert list(User.objects.filter(memberships=None).values_list("email", flat=True)) == ["guest@example.org"]


@pytest.mark.integration
def test_github_signs_a_newcomer_in(at):
    cli = at("installed")
    cli.env |= {"FULLBENCH_GITHUB_CLIENT_ID": "id", "FULLBENCH_GITHUB_CLIENT_SECRET": "made-up"}
    with socket_servers.serve_on_loopback(GitHub) as port, httpx.Client() as browser:
        github = f"http://127.0.0.1:{port}"
        with cli.background("web", "--port", 0, "--json", FULLBENCH_GITHUB_SIGN_IN_URL=github) as server:
            site = first_json(server)["url"]
            form = browser.get(f"{site}/accounts/login/")
            assert "Continue with GitHub" in form.text
            assert github in form.headers["content-security-policy"]

            fields = {"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
            to_github = browser.post(f"{site}/accounts/github/login/", data=fields)
            query = parse_qs(urlsplit(to_github.headers["location"]).query)
            callback = {"code": "c", "state": query["state"][0]}
            landing = browser.get(query["redirect_uri"][0], params=callback, follow_redirects=True)
    assert landing.url.path == "/benchmarks"
    assert "Personal" in landing.text
    assert ("someone@example.org",) in cli.sql("SELECT email FROM workspaces_user")
