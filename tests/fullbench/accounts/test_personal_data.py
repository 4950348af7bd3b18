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
from fullbench.jobs import kinds, leases
from fullbench.mail.models import Email
from fullbench.workspaces import api_tokens, invitations, provider_keys, teams
from fullbench.workspaces.models import Workspace
from moderation import reports, takedowns
from publishing.community import contributions, followers
from publishing.verify import audits
from publishing.verify.targets import Target
from tests.fullbench.accounts.helpers import PASSWORD, reauthenticate, sign_up
from tests.support import published, worlds

pytestmark = pytest.mark.integration

ADDRESS = "primary_owner@example.org"
SECOND_ADDRESS = "second@example.org"
KEY = "made-up-key-0123456789"
DATA_PAGE = "/accounts/data"


@pytest.fixture
def creators_token(publication, creator, people, mirrors, admin_user, settings):
    """The API token of a creator who has left their addresses wherever the product takes one."""
    settings.EMAIL_BACKEND = "fullbench.mail.outbox.QueueBackend"
    teams.ensure_personal(creator.user)
    for address in (ADDRESS, SECOND_ADDRESS):
        EmailAddress.objects.create(user=creator.user, email=address, verified=True)
    provider_keys.add_key(creator, "openai", KEY)
    worlds.add_evaluation(creator, mirrors)
    invitations.invite(creator, "new@example.org", "member")
    invitations.invite(people.outsider, SECOND_ADDRESS, "member")
    followers.follow(publication.page, SECOND_ADDRESS, "")
    reports.file_report(publication.page, None, "other", f"Write to {ADDRESS}.", ADDRESS, "")
    ledger.grant(admin_user, creator.workspace, 5, f"Asked for by {ADDRESS.upper()}")
    return api_tokens.create_token(creator, "A script", ["fullbench:read"])


def signed_in_with_a_password(user):
    user.set_password(PASSWORD)
    user.save()
    client = Client()
    client.force_login(user)
    return client


def tables_that_hold(text):
    return [model._meta.label for model in apps.get_models() if text in str(list(model.objects.values())).lower()]


def files_that_hold(text, folder):
    return [path for path in folder.rglob("*") if path.is_file() and text.encode() in path.read_bytes()]


def send_queued_mail():
    while job := leases.claim(kinds.JOB_KINDS[Email]):
        leases.run_job(kinds.JOB_KINDS[Email], job)


def test_the_download_has_the_data_of_the_person_and_no_secret(creators_token, creator):
    client = signed_in_with_a_password(creator.user)
    reauthenticate(client)
    response = client.post(DATA_PAGE, {"do": "download"})
    assert "attachment" in response["Content-Disposition"]
    data = json.loads(response.content)
    assert {address["email"] for address in data["addresses"]} == {ADDRESS, SECOND_ADDRESS}
    assert [page["address"] for page in data["pages_followed"]] == ["calc"]
    assert len(data["reports"]) == 1
    team = data["workspaces"][0]
    assert [benchmark["name"] for benchmark in team["benchmarks"]] == ["calc", "ours"]
    assert len(team["benchmarks"][0]["runs"][0]["attempts"]) == 24
    assert sum(entry["amount"] for entry in team["ledger"]) == ledger.balance(creator.workspace)
    for secret in (KEY, creators_token, creator.user.password):
        assert secret not in response.text


def test_the_download_of_a_mere_member_has_none_of_the_contents_of_the_workspace(creators_token, browse):
    data = json.loads(browse("member").post(DATA_PAGE, {"do": "download"}).content)
    assert list(data["workspaces"][0]) == ["id", "name", "kind", "your_role"]


def test_the_page_asks_for_the_password_again(people):
    client = signed_in_with_a_password(people.member.user)
    assert client.post(DATA_PAGE, {"do": "download"}).url.startswith("/accounts/reauthenticate/")


def test_a_deleted_workspace_keeps_only_what_is_signed_and_its_ledger(creators_token, creator, world, browse, client):
    owner = browse("primary_owner")
    url = world.urls["delete-workspace"]
    snapshot = client.get("/b/calc/snapshot.json").content
    ledger_entries = creator.workspace.ledger.count()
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
    assert creator.workspace.ledger.count() == ledger_entries
    assert owner.get(world.urls["benchmark"]).status_code == 404
    assert transcript not in set(storage.digests())
    assert client.get(f"/b/calc/blobs/{patch}").status_code == 200
    assert client.get("/b/calc/snapshot.json").content == snapshot
    assert client.get("/b/calc").status_code == 200


def test_a_deleted_account_leaves_its_address_nowhere_and_its_page_verifies(
    creators_token, creator, people, live_server, settings
):
    settings.ORIGIN = live_server.url
    client = signed_in_with_a_password(creator.user)
    reauthenticate(client)
    erase = {"do": "erase", "email": ADDRESS}
    assert "Other people work in Team" in client.post(DATA_PAGE, erase).text
    for colleague in (people.owner, people.member):
        teams.remove_member(creator, colleague.pk)
    assert "Signed leaderboards and contributions stay" in client.get(DATA_PAGE).text
    assert "credits.Entry" in tables_that_hold(ADDRESS)
    send_queued_mail()
    assert files_that_hold(ADDRESS, settings.DATA_DIR / "mail")
    balance = ledger.balance(creator.workspace)

    assert "Your account is deleted" in client.post(DATA_PAGE, erase, follow=True).text
    assert tables_that_hold(ADDRESS) == []
    assert tables_that_hold(SECOND_ADDRESS) == []
    assert files_that_hold(ADDRESS, settings.DATA_DIR) == []
    assert ledger.balance(creator.workspace) == balance
    assert client.get("/benchmarks").status_code == 302
    with pytest.raises(Refusal, match="not known"):
        api_tokens.authenticate(creators_token)
    assert audits.run_audit(Target(f"{live_server.url}/b/calc")).verification.ok
    assert sign_up(Client(), ADDRESS).status_code == 302


def test_a_member_who_deletes_their_account_leaves_the_work_of_the_team_whole(world, people):
    world.task.spec.created_by = people.owner.user
    world.task.spec.save()
    # This address contains the one that is deleted.
    invitations.invite(people.primary_owner, "co_owner@example.org", "member")
    deletion.delete_account(people.owner.user, "Owner@example.org ")
    assert people.member.workspace.members.count() == 2
    assert world.benchmark.tasks.get(pk=world.task.pk).spec == world.task.spec
    assert people.member.workspace.invitations.open().count() == 1


def test_others_can_still_contribute_to_and_moderate_the_page_of_a_deleted_workspace(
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
    membership = user.memberships.get(workspace__kind="personal")
    deletion.delete_workspace(membership, "Personal")
    assert Workspace.objects.get(person=user) != membership.workspace


def test_the_operator_exports_and_deletes_an_account_at_the_command_line(at, tmp_path):
    cli = at("installed")
    cli.run("admin", "me@example.org", stdin=PASSWORD)
    cli.run("account", "me@example.org", "--export", tmp_path / "data.json")
    assert json.loads((tmp_path / "data.json").read_text())["account"]["email"] == "me@example.org"
    assert cli.refusal("account", "me@example.org", "--delete")["code"] == "confirmation_required"
    cli.run("account", "me@example.org", "--delete", "--yes")
    assert ("me@example.org",) not in cli.sql("SELECT email FROM workspaces_user")
