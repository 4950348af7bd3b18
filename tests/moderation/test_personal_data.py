"""Downloading one's data, and deleting a workspace or an account."""

import json

import pytest
from allauth.account.models import EmailAddress
from django.apps import apps
from django.test import Client

from benchmarks.models import Benchmark
from benchmarks.runs.models import Try
from fullbench.accounts import deletion
from fullbench.credits import ledger
from fullbench.errors import Refusal
from fullbench.host import storage
from fullbench.mail import outbox
from fullbench.mail.models import Email
from fullbench.workspaces import api_tokens, invitations, provider_keys, teams
from fullbench.workspaces.models import Workspace
from moderation import reports, takedowns
from publishing.community import contributions, followers
from publishing.verify import audits
from publishing.verify.targets import Target
from tests.publishing.test_following import work
from tests.support import published, worlds

ADDRESS, SECOND = "primary_owner@example.org", "second@example.org"
KEY = "made-up-key-0123456789"
PASSWORD = "a long enough password"
URL = "/accounts/data"


@pytest.fixture
def busy(publication, creator, people, mirrors, admin_user, settings):
    """The creator has left their addresses wherever the product takes one. Returns their API token."""
    settings.EMAIL_BACKEND = f"{outbox.__name__}.Queue"
    teams.ensure_personal(creator.user)
    for address in (ADDRESS, SECOND):
        EmailAddress.objects.create(user=creator.user, email=address, verified=True)
    provider_keys.add_key(creator, "openai", KEY)
    worlds.add_evaluation(creator, mirrors)
    invitations.invite(creator, "new@example.org", "member")
    invitations.invite(people.outsider, SECOND, "member")
    followers.follow(publication.page, SECOND, "")
    reports.report(publication.page, None, "other", f"Write to {ADDRESS}.", ADDRESS, "")
    ledger.grant(admin_user, creator.workspace, 5, f"Asked for by {ADDRESS.upper()}")
    return api_tokens.create_token(creator, "A script", ["fullbench:read"])


def with_the_password_given(user):
    user.set_password(PASSWORD)
    user.save()
    client = Client()
    client.force_login(user)
    client.post("/accounts/reauthenticate/", {"password": PASSWORD})
    return client


def tables_that_hold(text):
    return [model._meta.label for model in apps.get_models() if text in str(list(model.objects.values())).lower()]


def test_the_download_has_the_person_s_data_and_no_secret(busy, creator):
    response = with_the_password_given(creator.user).post(URL, {"do": "download"})
    data = json.loads(response.content)
    team = data["workspaces"][0]
    assert "attachment" in response["Content-Disposition"]
    assert {each["email"] for each in data["addresses"]} == {ADDRESS, SECOND}
    assert [each["address"] for each in data["pages_followed"]] == ["calc"]
    assert len(data["reports"]) == 1
    assert [each["name"] for each in team["benchmarks"]] == ["calc", "ours"]
    assert len(team["benchmarks"][0]["runs"][0]["attempts"]) == 24
    assert sum(entry["amount"] for entry in team["ledger"]) == ledger.balance(creator.workspace)
    for secret in (KEY, busy, creator.user.password):
        assert secret not in response.text


def test_a_member_s_download_has_nothing_of_the_workspace_s_contents(busy, browse):
    data = json.loads(browse("member").post(URL, {"do": "download"}).content)
    assert list(data["workspaces"][0]) == ["id", "name", "kind", "your_role"]


def test_the_page_asks_for_the_password_again(people):
    people.member.user.set_password(PASSWORD)
    people.member.user.save()
    client = Client()
    client.force_login(people.member.user)
    assert client.post(URL, {"do": "download"}).url.startswith("/accounts/reauthenticate/")


def test_a_deleted_workspace_keeps_only_what_is_signed_and_its_ledger(busy, creator, world, browse, client):
    owner, url = browse("primary_owner"), world.urls["delete-workspace"]
    signed, entries = client.get("/b/calc/snapshot.json").content, creator.workspace.ledger.count()
    transcript, patch = Try.objects.values_list("transcript", "patch").first()
    warning = owner.get(url).text
    assert "The public log and the ledger of credits stay" in warning
    assert "which will be lost" in warning
    assert "not the workspace" in owner.post(url, {"do": "erase", "name": "Other"}).text

    owner.post(url, {"do": "erase", "name": "team"})
    assert [benchmark.name for benchmark in Benchmark.objects.all()] == ["calc"]
    assert not creator.workspace.members.exists()
    assert not creator.workspace.keys.exists()
    assert not creator.workspace.synced_runs.exists()
    assert creator.workspace.ledger.count() == entries
    assert owner.get(world.urls["benchmark"]).status_code == 404
    assert transcript not in set(storage.digests())
    assert client.get(f"/b/calc/blobs/{patch}").status_code == 200
    assert client.get("/b/calc/snapshot.json").content == signed
    assert client.get("/b/calc").status_code == 200


def test_a_deleted_account_leaves_its_address_nowhere_and_its_page_verifies(
    busy, creator, people, live_server, settings
):
    settings.ORIGIN = live_server.url
    client = with_the_password_given(creator.user)
    assert "Other people work in Team" in client.post(URL, {"do": "erase", "email": ADDRESS}).text
    for colleague in (people.owner, people.member):
        teams.remove_member(creator, colleague.pk)
    assert "Signed leaderboards and contributions stay" in client.get(URL).text
    assert "credits.Entry" in tables_that_hold(ADDRESS)
    work(Email)
    assert any(ADDRESS in path.read_text() for path in settings.DATA_DIR.glob("mail/*"))
    balance = ledger.balance(creator.workspace)

    assert "Your account is deleted" in client.post(URL, {"do": "erase", "email": ADDRESS}, follow=True).text
    assert tables_that_hold(ADDRESS) == []
    assert tables_that_hold(SECOND) == []
    assert [
        path for path in settings.DATA_DIR.rglob("*") if path.is_file() and ADDRESS.encode() in path.read_bytes()
    ] == []
    assert ledger.balance(creator.workspace) == balance
    assert client.get("/benchmarks").status_code == 302
    with pytest.raises(Refusal, match="not known"):
        api_tokens.authenticate(busy)
    assert audits.run_audit(Target(f"{live_server.url}/b/calc")).found.ok
    assert Client().post("/accounts/signup/", {"email": ADDRESS, "password1": PASSWORD}).status_code == 302


def test_a_member_who_deletes_their_account_leaves_the_team_s_work_whole(world, people):
    world.task.spec.created_by = people.owner.user
    world.task.spec.save()
    invitations.invite(people.primary_owner, "co_owner@example.org", "member")
    deletion.delete_account(people.owner.user, "Owner@example.org ")
    assert people.member.workspace.members.count() == 2
    assert world.benchmark.tasks.get(pk=world.task.pk).spec == world.task.spec
    assert people.member.workspace.invitations.open().count() == 1


def test_others_can_still_contribute_to_and_moderate_a_deleted_workspace_s_page(
    publication, creator, people, admin_user, client
):
    published.profile(people.outsider, "guest")
    fork = published.forked(people.outsider, publication)
    deletion.delete_workspace(creator, "Team")
    contribution = contributions.contribute(people.outsider, fork)
    deletion.delete_workspace(people.outsider, "Other")
    assert client.get(contribution.get_absolute_url()).status_code == 200
    takedowns.take_down(admin_user, publication.page, None, "spam", "For these reasons.")
    assert client.get("/b/calc").status_code == 410


def test_deleting_a_personal_workspace_gives_an_empty_one(people):
    user = people.member.user
    teams.ensure_personal(user)
    old = user.memberships.get(workspace__kind="personal")
    deletion.delete_workspace(old, "Personal")
    assert Workspace.objects.get(person=user) != old.workspace


def test_the_operator_saves_and_deletes_an_account_at_the_command_line(at, tmp_path):
    cli = at("installed")
    cli.run("admin", "me@example.org", stdin=PASSWORD)
    cli.run("account", "me@example.org", "--export", tmp_path / "data.json")
    assert json.loads((tmp_path / "data.json").read_text())["account"]["email"] == "me@example.org"
    assert cli.refusal("account", "me@example.org", "--delete")["code"] == "confirmation_required"
    cli.run("account", "me@example.org", "--delete", "--yes")
    assert ("me@example.org",) not in cli.sql("SELECT email FROM workspaces_user")
