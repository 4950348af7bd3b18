"""A form that is sent twice acts once."""

import re
import threading
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlencode

import pytest
from django.db import connection
from django.test import Client

from fullbench.ratelimits.duplicate_forms import SENT_TWICE
from fullbench.workspaces.models import Invitation, Workspace

INVITE = {"do": "invite", "email": "new@example.org", "role": "member"}


def form_on(client, url, fields):
    """Returns a function that sends those fields as a browser would, from one rendering of the page."""
    token = re.search(r'name="csrfmiddlewaretoken" value="(\w+)"', client.get(url).text)[1]
    body = urlencode({"csrfmiddlewaretoken": token, **fields})
    return lambda sender=client: sender.post(url, body, "application/x-www-form-urlencoded")


def test_a_reload_makes_no_second_token(people, browse):
    client = browse("member")
    url = f"/workspaces/{people.member.workspace_id}/tokens"
    send = form_on(client, url, {"do": "create", "name": "Mine", "scopes": "fullbench:read"})
    assert re.search(r"fbt_\w{48}", send().text)
    assert send().url == url
    assert SENT_TWICE in client.get(url).text
    assert people.member.tokens.count() == 1


def test_the_second_response_leads_where_the_first_did(people, browse):
    send = form_on(browse("member"), "/workspaces/new", {"do": "create", "name": "Acme"})
    assert send().url == send().url
    assert Workspace.objects.filter(name="Acme").count() == 1


def test_the_same_fields_from_a_newer_page_act_again(people, browse, mailoutbox):
    client = browse("owner")
    url = people.owner.workspace.get_absolute_url()
    form_on(client, url, INVITE)()
    form_on(client, url, INVITE)()
    assert len(mailoutbox) == 2


def test_a_refused_form_can_be_sent_again_once_its_cause_is_gone(people, browse):
    fields = INVITE | {"email": people.member.user.email}
    send = form_on(browse("owner"), people.owner.workspace.get_absolute_url(), fields)
    assert "already in this workspace" in send().text
    people.member.delete()
    assert send().status_code == 302
    assert Invitation.objects.count() == 1


@pytest.mark.django_db(transaction=True)
def test_four_clicks_at_once_send_one_invitation(people, browse, mailoutbox):
    client = browse("owner")
    barrier = threading.Barrier(4)
    send = form_on(client, people.owner.workspace.get_absolute_url(), INVITE)

    def click(_):
        same_browser = Client()
        same_browser.cookies.update(client.cookies)
        barrier.wait()
        try:
            return send(same_browser).status_code
        finally:
            connection.close()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(click, range(4))) == [302] * 4
    assert len(mailoutbox) == 1
