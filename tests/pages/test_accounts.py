import json
from datetime import timedelta
from http.server import BaseHTTPRequestHandler
from importlib import import_module
from urllib.parse import parse_qs, urlsplit

import httpx
import pytest
from allauth.account.models import EmailAddress
from allauth.mfa.totp.internal import auth as totp
from allauth.socialaccount.models import SocialAccount
from django.apps import apps
from django.core import mail as outbox
from django.core.mail import EmailMessage
from django.test import Client

from fullbench.jobs import foreground
from fullbench.mail import delivery
from fullbench.mail import outbox as queueing
from fullbench.mail.models import Email
from fullbench.workspaces import api_tokens, invitations, local, teams
from fullbench.workspaces.models import ApiToken, User
from sandboxes.network import socket_servers
from tests.support.cli import first_json
from tests.support.mail import link_in

PASSWORD = "a long enough password"
STRANGERS_PASSWORD = "a password of someone else's"


def sign_up(client, email, password=PASSWORD):
    return client.post("/accounts/signup/", {"email": email, "password1": password})


def sign_in(client, email, password=PASSWORD):
    client.post("/accounts/login/", {"login": email, "password": password})
    return client.get("/benchmarks").status_code == 200


@pytest.fixture
def user(db):
    made = User.objects.create_user("me@example.org", PASSWORD)
    EmailAddress.objects.create(user=made, email=made.email, verified=True, primary=True)
    return made


def test_nobody_is_let_in_before_their_address_is_verified(db, client):
    sign_up(client, "me@example.org")
    assert not sign_in(client, "me@example.org")
    client.post(link_in(outbox.outbox[0].body))
    assert sign_in(client, " ME@example.org ")
    assert [each.workspace.kind for each in User.objects.get().memberships.all()] == ["personal"]


@pytest.mark.parametrize("is_stranger_first", [True, False])
def test_whoever_proves_the_address_sets_the_password(db, is_stranger_first):
    owner, stranger = Client(), Client()
    sign_ups = [(stranger, STRANGERS_PASSWORD), (owner, PASSWORD)]
    for browser, password in sign_ups if is_stranger_first else reversed(sign_ups):
        sign_up(browser, "me@example.org", password)
    owner.post(link_in(outbox.outbox[-1].body))
    assert not sign_in(stranger, "me@example.org", STRANGERS_PASSWORD)
    assert sign_in(Client(), "me@example.org")


def test_an_address_that_is_confirmed_in_another_browser_asks_for_a_password(db, client):
    sign_up(stranger := Client(), "me@example.org", STRANGERS_PASSWORD)
    SocialAccount.objects.create(user=User.objects.get(), provider="github", uid="1")
    form = client.post(link_in(outbox.outbox[0].body), follow=True)
    client.post(form.request["PATH_INFO"], {"password1": PASSWORD, "password2": PASSWORD})
    assert not sign_in(stranger, "me@example.org", STRANGERS_PASSWORD)
    assert not SocialAccount.objects.exists()
    assert sign_in(client, "me@example.org")


def test_signing_up_with_a_confirmed_address_changes_nothing(user, client):
    sign_up(client, user.email, STRANGERS_PASSWORD)
    assert not sign_in(client, user.email, STRANGERS_PASSWORD)
    assert sign_in(Client(), user.email)


def test_an_upgrade_forgets_the_password_of_an_unconfirmed_account_only(user):
    begun = User.objects.create_user("begun@example.org", STRANGERS_PASSWORD)
    EmailAddress.objects.create(user=begun, email=begun.email)
    EmailAddress.objects.create(user=user, email="second@example.org")
    import_module("fullbench.workspaces.migrations.0008_unconfirmed_passwords").forget_passwords(apps, None)
    assert [each.email for each in User.objects.all() if each.has_usable_password()] == [user.email]


def test_an_address_that_an_unconfirmed_account_also_typed_can_be_made_primary(user, client):
    sign_up(Client(), "second@example.org", STRANGERS_PASSWORD)
    EmailAddress.objects.create(user=user, email="second@example.org", verified=True)
    sign_in(client, user.email)
    client.post("/accounts/reauthenticate/", {"password": PASSWORD})
    client.post("/accounts/email/", {"action_primary": "", "email": "second@example.org"})
    assert list(User.objects.values_list("pk", "email")) == [(user.pk, "second@example.org")]


def test_a_password_reset_ends_the_api_tokens_and_its_pages_lead_on(user, client, settings):
    settings.CONTACT = "help@example.org"
    api_tokens.create_token(teams.create_team(user, "Acme"), "Left by a thief", ["fullbench:write"])
    sent = client.post("/accounts/password/reset/", {"email": user.email}, follow=True)
    form = client.get(link_in(outbox.outbox[0].body), follow=True)
    new = {"password1": "another long password", "password2": "another long password"}
    done = client.post(form.request["PATH_INFO"], new, follow=True)
    assert not ApiToken.objects.exists()
    assert "API tokens that you had are revoked" in done.text
    for page in (client.get("/accounts/password/reset/"), sent, form, done):
        assert 'href="/accounts/login/"' in page.text
        assert "help@example.org" in page.text


@pytest.mark.parametrize("path", ["password/change/", "2fa/", "2fa/totp/activate/", "email/", "data"])
def test_the_user_of_the_local_link_can_open_the_account_s_pages(db, client, path):
    client.get(local.sign_in_link())
    assert client.get(f"/accounts/{path}", follow=True).status_code == 200


def test_the_home_page_and_the_creator_s_pages_say_who_is_signed_in(user, client):
    assert "Sign up" in client.get("/").text
    sign_in(client, user.email)
    home = client.get("/")
    assert "Sign up" not in home.text
    assert "private" in home["Cache-Control"]
    assert user.email in home.text
    assert user.email in client.get("/benchmarks").text


def test_two_factor_pages_name_the_recovery_codes_and_the_way_to_add_an_address(user, client):
    sign_in(client, user.email)
    client.post("/accounts/reauthenticate/", {"password": PASSWORD})
    totp.TOTP.activate(user, totp.generate_totp_secret())
    refused = client.post("/accounts/email/", {"action_add": "", "email": "second@example.org"})
    assert "Turn it off under Two-factor" in refused.text
    asked = Client().post("/accounts/login/", {"login": user.email, "password": PASSWORD}, follow=True)
    assert "recovery codes" in asked.text


def test_a_forgotten_password_is_reset_by_a_link_that_works_once(user, client):
    client.post("/accounts/password/reset/", {"email": user.email})
    link, new = link_in(outbox.outbox[0].body), "another long password"
    client.post(client.get(link).url, {"password1": new, "password2": new})
    assert (sign_in(client, user.email), sign_in(client, user.email, new)) == (False, True)
    assert "Bad Token" in client.get(link, follow=True).text


def test_a_second_factor_guards_the_site_and_the_admin(user, client):
    User.objects.update(is_staff=True)
    totp.TOTP.activate(user, secret := totp.generate_totp_secret())
    client.post("/admin/login/", {"username": user.email, "password": PASSWORD})
    assert (client.get("/admin/").status_code, sign_in(client, user.email)) == (302, False)
    code = totp.format_hotp_value(totp.hotp_value(secret, next(totp.yield_hotp_counters_from_time())))
    client.post("/accounts/2fa/authenticate/", {"code": code})
    assert client.get("/admin/").status_code == 200


def test_guessing_is_limited(user, client):
    assert [sign_in(client, user.email, password) for password in [*"abcde", PASSWORD]] == [False] * 6


def test_where_sign_up_is_closed_only_the_invited_get_an_account(people, client, settings):
    settings.SIGN_UP = "closed"
    invitations.invite(people.owner, "guest@example.org", "member")
    assert "has none" in sign_up(client, "stranger@example.org").text
    assert sign_up(client, "Guest@example.org").status_code == 302
    assert list(User.objects.filter(memberships=None).values_list("email", flat=True)) == ["guest@example.org"]


@pytest.mark.django_db(transaction=True)
@pytest.mark.parametrize("is_down", [False, True])
def test_mail_is_sent_by_a_job_and_its_body_is_not_kept(settings, tmp_path, monkeypatch, is_down):
    if is_down:
        with socket_servers.serve_on_loopback(BaseHTTPRequestHandler) as port:
            settings.MAIL = {"EMAIL_HOST": "127.0.0.1", "EMAIL_PORT": port}
        monkeypatch.setattr(delivery, "_PATIENCE", timedelta(0))
    EmailMessage("Two\nlines", "A secret link", to=["a@example.org"], connection=queueing.Queue()).send()
    foreground.run_until_done(Email.objects.all())
    assert Email.objects.values_list("state", "epoch", "body").get() == (
        ("failed", 1, "") if is_down else ("done", 1, "")
    )
    assert ["Subject: Two lines" in path.read_text() for path in tmp_path.glob("mail/*")] == [True] * (not is_down)


def test_github_signs_a_newcomer_in(at):
    answers = {
        "/login/oauth/access_token": {"access_token": "made-up", "token_type": "bearer", "scope": "user:email"},
        "/api/v3/user": {"id": 1, "login": "someone", "email": None},
        "/api/v3/user/emails": [{"email": "someone@example.org", "verified": True, "primary": True}],
    }

    class GitHub(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            self.send_response(200)
            self.send_header("content-type", "application/json")
            self.end_headers()
            self.wfile.write(json.dumps(answers[self.path]).encode())

        do_POST = do_GET

    cli = at("installed")
    with socket_servers.serve_on_loopback(GitHub) as port, httpx.Client() as browser:
        github = f"http://127.0.0.1:{port}"
        cli.env |= {"FULLBENCH_GITHUB_CLIENT_ID": "id", "FULLBENCH_GITHUB_CLIENT_SECRET": "made-up"}
        with cli.background("web", "--port", 0, "--json", FULLBENCH_GITHUB_SIGN_IN_URL=github) as server:
            site = first_json(server)["url"]
            form = browser.get(f"{site}/accounts/login/")
            assert ("Continue with GitHub" in form.text, github in form.headers["content-security-policy"]) == (
                True,
                True,
            )
            away = browser.post(
                f"{site}/accounts/github/login/", data={"csrfmiddlewaretoken": browser.cookies["csrftoken"]}
            )
            asked = parse_qs(urlsplit(away.headers["location"]).query)
            back = browser.get(
                asked["redirect_uri"][0], params={"code": "c", "state": asked["state"][0]}, follow_redirects=True
            )
    assert (back.url.path, "Personal" in back.text) == ("/benchmarks", True)
    assert ("someone@example.org",) in cli.sql("SELECT email FROM workspaces_user")
