"""What every page of a benchmark does: live updates, disabled buttons and error pages."""

from benchmarks.runs.models import Try


def test_a_live_page_is_sent_again_only_when_it_has_changed(world, browse):
    client = browse("member")
    url = world.urls["version"]
    poll = {"fullbench-seen": client.get(url).context["page"].state_digest, "hx-request": "true"}
    assert client.get(url, headers=poll).status_code == 204
    world.run.attempts().filter(arm="a").update(state="queued", outcome="")
    assert "12 of 24, under a minute left" in client.get(url, headers=poll).text
    assert browse("anonymous").get(url, headers=poll).status_code == 401


def test_a_button_that_cannot_be_used_says_why(world, browse):
    assert "Only the primary owner can do this." in browse("owner").get(world.urls["versions"]).text
    assert "Still waiting: 1." in browse("primary_owner").get(world.urls["versions"]).text


def test_a_refusal_on_a_page_names_no_command(world, browse):
    refused = browse("primary_owner").post(world.urls["versions"], {"do": "freeze", "minutes": 30})
    assert "awaiting approval:" in refused.text
    assert "`fullbench" not in refused.text


def test_the_pages_for_a_wrong_address_and_a_wrong_role_say_what_happened(world, browse):
    client = browse("member")
    assert "No mined commit in the window starts with dead" in client.get(f"{world.urls['tasks']}/dead").text
    assert "takes the role of owner" in client.post(world.urls["specs"], {"do": "draft"}).text


def test_a_missing_file_gives_the_page_for_a_failure_on_our_side(world, browse):
    Try.objects.update(transcript="0" * 64)
    client = browse("member")
    client.raise_request_exception = False
    response = client.get(world.urls["attempt"])
    assert response.status_code == 500
    assert "wrong on our side" in response.text


def test_a_form_with_no_csrf_token_is_said_to_have_expired(world, browse):
    client = browse("member")
    client.handler.enforce_csrf_checks = True
    assert "form has expired" in client.post(world.urls["specs"], {"do": "draft"}).text
