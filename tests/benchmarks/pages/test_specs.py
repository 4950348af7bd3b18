"""The pages on which specs are reviewed and edited."""

from html import unescape

import pytest

from benchmarks.tasks.models import Draft, Spec, Task
from benchmarks.tasks.specs import draft_job, spec_actions
from fullbench.workspaces import provider_keys
from sandboxes.scripted import provider as scripted
from tests.benchmarks.pages.helpers import hidden_fields


def current_spec(task):
    return Task.objects.get(pk=task.pk).spec


def test_the_second_of_two_editors_is_shown_the_first_text_and_keeps_their_own(world, browse):
    first_text = "The first editor's own words here."
    second_text = "The second editor's other words."
    url = world.urls["spec"]
    first_editor = browse("owner")
    second_editor = browse("primary_owner")
    opened = hidden_fields(first_editor.get(url))
    assert first_editor.post(url, opened | {"do": "save", "text": first_text}).status_code == 302

    for action in ("save", "approve"):
        refused = second_editor.post(url, opened | {"do": action, "text": second_text})
        assert "owner@example.org saved this while you were editing" in refused.text
        assert first_text in unescape(refused.text)
        assert second_text in unescape(refused.text)
        assert current_spec(world.task).text == first_text
        assert current_spec(world.task).state == "clean"

    second_editor.post(url, hidden_fields(refused) | {"do": "approve", "text": f"{second_text}\r\n"})
    assert current_spec(world.task).text == second_text
    assert current_spec(world.task).state == "approved"


def test_only_a_text_that_was_shown_is_approved_from_the_list(world, browse):
    client = browse("owner")

    def save(text):
        url = world.urls["spec"]
        client.post(url, hidden_fields(client.get(url)) | {"do": "save", "text": text})

    save("These are the words that were shown.")
    shown_id = current_spec(world.task).pk
    save("And these were slipped in afterwards.")
    assert "changed one of those" in client.post(world.urls["specs"], {"do": "approve", "chosen": shown_id}).text
    approve_all = client.post(world.urls["specs"], {"do": "approve_all", "row": shown_id}, follow=True)
    assert "1 changed meanwhile" in approve_all.text
    assert current_spec(world.task).state == "clean"


@pytest.mark.integration
@pytest.mark.parametrize("is_stored_before_the_click", [True, False])
def test_drafting_that_was_said_to_be_free_stays_so_when_a_key_is_stored(
    world, people, browse, settings, is_stored_before_the_click
):
    Task.objects.filter(pk=world.task.pk).update(spec=None)
    client = browse("owner")
    form = hidden_fields(client.get(world.urls["specs"])) | {"do": "draft"}
    with scripted.serve_provider([]) as provider:
        settings.PROVIDER_URLS = settings.PROVIDER_URLS | {"openai": provider.origin}
        if is_stored_before_the_click:
            provider_keys.add_key(people.owner, "openai", scripted.KEY)
        client.post(world.urls["specs"], form)
        if not is_stored_before_the_click:
            provider_keys.add_key(people.owner, "openai", scripted.KEY)
        record_result = draft_job.run_draft(Draft.objects.get())
        record_result()
    assert provider.requests == []
    assert current_spec(world.task).origin == "commit_message"


def test_the_step_the_filter_and_approve_all_count_alike(five_drafts, browse):
    client = browse("owner")
    url = five_drafts.urls["specs"]
    page = client.get(url)
    assert "4 to approve" in page.text
    assert "To approve (4)" in page.text
    approved = client.post(url, {"do": "approve_all", "row": page.context["newest_spec_id"]}, follow=True)
    assert "Approved 4 specs" in approved.text
    assert Spec.objects.get(task=five_drafts.task).approved_at is None


def test_the_action_behind_the_command_and_the_tool_also_skips_an_excluded_spec(five_drafts, people):
    assert spec_actions.approve_specs(people.owner, five_drafts.benchmark) == 4


def test_a_spec_that_cannot_be_approved_is_not_shown_as_a_success(world, browse):
    form = {"do": "approve", "text": "Fix it", "based_on": world.task.spec_id}
    page = browse("owner").post(world.urls["spec"], form, follow=True)
    assert '<p class="notice warning">Saved, but it cannot be approved' in page.text
