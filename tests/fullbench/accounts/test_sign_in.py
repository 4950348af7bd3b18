"""Passwords, resets, the second factor, the local link and the first admin."""

import httpx
import pytest
from allauth.mfa.totp.internal import auth as totp
from django.test import Client

from fullbench.workspaces import api_tokens, local, teams
from fullbench.workspaces.models import ApiToken, User
from tests.fullbench.accounts.helpers import PASSWORD, can_sign_in, reauthenticate
from tests.support.cli import first_json
from tests.support.mail import link_in

pytestmark = pytest.mark.usefixtures("own_secrets")

NEW_PASSWORD = "another long password"
NEW_PASSWORD_FIELDS = {"password1": NEW_PASSWORD, "password2": NEW_PASSWORD}


def test_the_home_page_and_the_signed_in_pages_say_who_is_signed_in(user, client):
    assert "Sign up" in client.get("/").text
    assert can_sign_in(client, user.email)
    home = client.get("/")
    assert "Sign up" not in home.text
    assert "private" in home["Cache-Control"]
    assert user.email in home.text
    assert user.email in client.get("/benchmarks").text


def test_after_five_wrong_guesses_even_the_right_password_is_refused(user, client):
    for guess in "abcde":
        assert not can_sign_in(client, user.email, guess)
    assert not can_sign_in(client, user.email, PASSWORD)


def test_a_forgotten_password_is_reset_by_a_link_that_works_once(user, client, mailoutbox):
    client.post("/accounts/password/reset/", {"email": user.email})
    link = link_in(mailoutbox[0].body)
    client.post(client.get(link).url, NEW_PASSWORD_FIELDS)
    assert not can_sign_in(client, user.email)
    assert can_sign_in(client, user.email, NEW_PASSWORD)
    assert "Bad Token" in client.get(link, follow=True).text


def test_a_password_reset_revokes_the_api_tokens_and_each_of_its_pages_leads_on(user, client, settings, mailoutbox):
    settings.CONTACT = "help@example.org"
    api_tokens.create_token(teams.create_team(user, "Acme"), "Left by a thief", ["fullbench:write"])
    sent = client.post("/accounts/password/reset/", {"email": user.email}, follow=True)
    form = client.get(link_in(mailoutbox[0].body), follow=True)
    done = client.post(form.request["PATH_INFO"], NEW_PASSWORD_FIELDS, follow=True)
    assert not ApiToken.objects.exists()
    assert "API tokens that you had are revoked" in done.text
    for page in (client.get("/accounts/password/reset/"), sent, form, done):
        assert 'href="/accounts/login/"' in page.text
        assert "help@example.org" in page.text


def test_a_second_factor_guards_the_site_and_the_admin(user, client):
    User.objects.update(is_staff=True)
    secret = totp.generate_totp_secret()
    totp.TOTP.activate(user, secret)
    client.post("/admin/login/", {"username": user.email, "password": PASSWORD})
    assert client.get("/admin/").status_code == 302
    assert not can_sign_in(client, user.email)
    code = totp.format_hotp_value(totp.hotp_value(secret, next(totp.yield_hotp_counters_from_time())))
    client.post("/accounts/2fa/authenticate/", {"code": code})
    assert client.get("/admin/").status_code == 200


def test_two_factor_pages_name_the_recovery_codes_and_the_way_to_add_an_address(user, client):
    assert can_sign_in(client, user.email)
    reauthenticate(client)
    totp.TOTP.activate(user, totp.generate_totp_secret())
    refused = client.post("/accounts/email/", {"action_add": "", "email": "second@example.org"})
    assert "Turn it off under Two-factor" in refused.text
    prompt = Client().post("/accounts/login/", {"login": user.email, "password": PASSWORD}, follow=True)
    assert "recovery codes" in prompt.text


@pytest.mark.parametrize("path", ["password/change/", "2fa/", "2fa/totp/activate/", "email/", "data"])
def test_the_user_of_the_local_link_can_open_the_account_pages(db, client, path):
    client.get(local.sign_in_link())
    assert client.get(f"/accounts/{path}", follow=True).status_code == 200


@pytest.mark.integration
def test_the_first_admin_signs_in_with_no_mail(at):
    cli = at("installed")
    assert cli.refusal("admin", "you@example.org", stdin="short")["code"] == "bad_account"
    cli.json("admin", " You@Example.org", stdin=f"{PASSWORD}\r\n")
    with (
        cli.background("web", "--port", 0, "--json") as process,
        httpx.Client(base_url=first_json(process)["url"], follow_redirects=True, trust_env=False) as client,
    ):
        workers_page = "/admin/operations/worker/"
        form = client.get(workers_page)
        fields = {
            "login": "you@example.org",
            "password": PASSWORD,
            "next": workers_page,
            "csrfmiddlewaretoken": client.cookies["csrftoken"],
        }
        assert "No worker is running" in client.post(form.url, data=fields).text
