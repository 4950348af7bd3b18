import re
from html import unescape

import pytest

from benchmarks.models import Benchmark
from benchmarks.runs.models import Run, Try
from benchmarks.tasks import states
from benchmarks.tasks.models import Draft, Preparation, Task, Validation
from benchmarks.tasks.specs import spec_actions
from benchmarks.tasks.validation import validation_actions
from fullbench.credits import ledger
from fullbench.errors import Fault
from fullbench.host import caches, storage
from fullbench.jobs import foreground
from fullbench.workspaces import provider_keys
from fullbench.workspaces.models import Workspace
from mining.access import ANONYMOUS
from mining.git import mirrors as mirror_cache
from mining.models import MiningRun
from sandboxes.scripted import provider as scripted
from tests.support import calc, worlds

ASKED = {"do": "create", "repository": "acme/calc", "since": "1 Jan 2026"}


def hidden(response):
    return dict(re.findall(r'<input type="hidden" name="(\w+)" value="([^"]*)"', response.text))


def current(task):
    return Task.objects.in_window(task.benchmark).get(pk=task.pk)


@pytest.mark.parametrize(
    ("wrong", "field", "said"),
    [
        ({"repository": "/etc"}, "repository", "not the address"),
        ({"repository": "acme/none"}, "repository", "private, or does not exist"),
        ({"since": "03/01/2026"}, "since", "ambiguous"),
        ({"until": "2025-01-01"}, "since", "before it starts"),
        ({"name": "a b"}, "name", "cannot be a benchmark's name"),
    ],
)
def test_a_wrong_field_is_named_what_was_typed_is_kept_and_nothing_is_made(people, browse, mirrors, wrong, field, said):
    calc.make(mirrors)
    response = browse("member").post("/benchmarks/new", typed := ASKED | {"team": "Mine"} | wrong)
    assert said in response.context["refused"].errors[field][0]
    assert [value for name, value in typed.items() if f'value="{value}"' not in response.text] == []
    assert (Benchmark.objects.count(), Workspace.objects.count()) == (0, 2)


def test_of_two_people_who_edit_one_spec_the_second_is_shown_the_first_s_text_and_keeps_their_own(world, browse):
    url, one, other = world.urls["spec"], browse("owner"), browse("primary_owner")
    opened = hidden(one.get(url)) | {"do": "save"}
    assert one.post(url, opened | {"text": "The first editor's own words here."}).status_code == 302
    for action in ("save", "approve"):
        second = other.post(url, opened | {"do": action, "text": "The second editor's other words."})
        assert "owner@example.org saved this while you were editing" in second.text
        assert [words in unescape(second.text) for words in ("first editor's", "second editor's")] == [True, True]
        assert (current(world.task).spec.text[:9], current(world.task).spec.state) == ("The first", "clean")
    other.post(url, hidden(second) | {"do": "approve", "text": "The second editor's other words.\r\n"})
    assert (current(world.task).spec.text, current(world.task).spec.state) == (
        "The second editor's other words.",
        "approved",
    )


def test_only_a_text_that_was_shown_is_approved_from_the_list(world, browse):
    client, url = browse("owner"), world.urls["spec"]
    client.post(url, hidden(client.get(url)) | {"do": "save", "text": "These are the words that were shown."})
    shown = current(world.task).spec_id
    client.post(url, hidden(client.get(url)) | {"do": "save", "text": "And these were slipped in afterwards."})
    assert "changed one of those" in client.post(world.urls["specs"], {"do": "approve", "chosen": shown}).text
    assert (
        "1 changed meanwhile" in client.post(world.urls["specs"], {"do": "approve_all", "row": shown}, follow=True).text
    )
    assert current(world.task).spec.state == "clean"


@pytest.mark.parametrize("stored", ["before the click", "after it"])
def test_drafting_that_was_said_to_be_free_stays_so_when_a_key_is_stored(world, people, browse, settings, stored):
    Task.objects.filter(pk=world.task.pk).update(spec=None)
    client, url = browse("owner"), world.urls["specs"]
    shown = hidden(client.get(url))
    steps = [
        lambda: client.post(url, shown | {"do": "draft"}),
        lambda: provider_keys.add_key(people.owner, "openai", scripted.KEY),
    ]
    with scripted.serve_provider([]) as provider:
        settings.PROVIDER_URLS = settings.PROVIDER_URLS | {"openai": provider.origin}
        for step in steps if stored == "after it" else reversed(steps):
            step()
        spec_actions.run_draft(Draft.objects.get())()
    assert (provider.requests, current(world.task).spec.origin) == ([], "commit_message")


def test_a_budget_typed_after_the_estimate_is_not_passed_over(world, people, browse):
    provider_keys.add_key(people.owner, "anthropic", "made-up-key-0123456789")
    client, url = browse("primary_owner"), world.urls["start-run"]
    typed = {"entrant": [worlds.ENTRANTS[0], "nothing"], "repetitions": 3, "budget": "7", "do": "start"}
    changed = client.post(url, hidden(client.get(url)) | typed)
    assert (Run.objects.count(), "$7.00" in changed.text) == (1, True)
    client.post(url, hidden(changed) | typed)
    assert Run.objects.last().budget_microdollars == 7 * 10**6
    small = client.post(url, typed | {"do": "reckon", "limit": "8"}, follow=True).context["page"]
    assert (small.estimate, "over $8.00" in small.choices.errors["budget"][0]) == (None, True)


def test_the_funnel_adds_up_and_each_row_lists_its_own_commits(world, browse):
    client = browse("member")
    funnel, left = client.get(world.urls["benchmark"]).context["funnel"], 12
    for stage in funnel:
        left -= 0 if stage.kind == "total" else stage.size
        assert stage.kind != "total" or stage.size == left
        assert client.get(world.urls["commits"], {"show": stage.show}).context["sheet"].paginator.count == stage.size
    assert (len(funnel), left) == (9, 2)


def test_the_database_and_the_rows_agree_on_each_task_s_state(world):
    Task.objects.filter(pk=world.task.pk).update(spec=None, validation=None)
    tasks = Task.objects.in_window(world.benchmark).annotate(**states.state_annotations())
    assert [(each.spec_state, each.verdict) for each in tasks] == [
        (each.spec.state if each.spec else "none", each.validity) for each in tasks
    ]


@pytest.mark.parametrize(
    ("query", "found"), [("q=NUMBER 1", 3), ("q=%25", 0), ("q=%00&page=x&show=what", 12), ("page=99", 12)]
)
def test_commits_are_searched_as_text(world, browse, query, found):
    assert len(browse("member").get(f"{world.urls['commits']}?{query}").context["sheet"]) == found


def test_a_bulk_exclusion_with_a_bad_reason_keeps_its_ticks(world, browse):
    client, ticked = browse("primary_owner"), {"do": "exclude", "chosen": [task.commit.sha for task in world.tasks[:2]]}
    refused = client.post(world.urls["commits"], ticked | {"reason": "short"})
    assert (refused.text.count(" checked>"), list(refused.context["refused"].errors)) == (2, ["reason"])
    assert (
        "Excluded 2 commits"
        in client.post(world.urls["commits"], ticked | {"reason": "For a good reason"}, follow=True).text
    )


def test_a_run_starts_once_and_only_on_the_terms_that_were_shown(world, browse, settings):
    client, url = browse("primary_owner"), f"{world.urls['version']}/run?entrant=nothing&repetitions=3"
    shown = hidden(client.get(url)) | {"do": "start"}
    settings.ATTEMPT_CREDITS = 1
    changed = client.post(url, shown)
    assert ("has changed since you saw it" in changed.text, Run.objects.count()) == (True, 1)
    assert {client.post(url, hidden(changed) | {"do": "start"}).url for _ in range(2)} == {
        f"{world.urls['version']}?run=2"
    }
    assert (Run.objects.count(), ledger.balance(world.benchmark.workspace)) == (2, 12)

    cancelled = client.post(f"{world.urls['version']}?run=2", {"do": "cancel", "row": 2}, follow=True)
    assert client.get(cancelled.context["resume"]).context["estimate"].resumes == 2


def test_a_control_that_cannot_be_used_says_why(world, browse):
    assert "Only the primary owner can do this." in browse("owner").get(world.urls["versions"]).text
    assert "Still waiting: 1." in browse("primary_owner").get(world.urls["versions"]).text


def test_no_page_tells_its_reader_to_use_a_terminal(world, browse):
    refused = browse("primary_owner").post(world.urls["versions"], {"do": "freeze", "minutes": 30})
    assert ("awaiting approval:" in refused.text, "`fullbench" in refused.text) == (True, False)


def test_a_live_page_is_sent_again_only_when_it_has_changed(world, browse):
    client, url = browse("member"), world.urls["version"]
    seen = {"fullbench-seen": client.get(url).context["page"].seen, "hx-request": "true"}
    assert client.get(url, headers=seen).status_code == 204
    world.run.attempts().filter(arm="a").update(state="queued", outcome="")
    assert "12 of 24, under a minute left" in client.get(url, headers=seen).text
    assert browse("anonymous").get(url, headers=seen).status_code == 401


def test_a_private_benchmark_is_deleted_with_the_files_that_nothing_else_names(world, people, mirrors, browse):
    client, own = browse("primary_owner"), worlds.build(people.primary_owner, mirrors, "own", private=True)
    Try.objects.filter(attempt__entrant__run=own.run).update(transcript=(secret := storage.put(b"Our private code")))
    url = own.benchmark.get_absolute_url()
    assert client.post(url, {"do": "erase", "name": "calc"}).context["refused"].errors["name"]
    assert "never deleted" in client.post(world.urls["benchmark"], {"do": "erase", "name": "calc"}).text
    assert (client.post(url, {"do": "erase", "name": "own"}).url, client.get(url).status_code) == ("/benchmarks", 404)
    with pytest.raises(Fault, match="missing"):
        storage.get(secret)
    assert {client.get(each).status_code for each in world.urls.values()} == {200}


@pytest.mark.django_db(transaction=True)
def test_preparing_is_free_and_fixes_the_commands_that_validation_then_uses(
    people, browse, mirrors, settings, monkeypatch
):
    fix, client = calc.make(mirrors)["fix"], browse("owner")
    caches.remove_tree(mirror_cache.mirror_path(calc.URL, ANONYMOUS))
    url = client.post("/benchmarks/new", ASKED | {"workspace": people.owner.workspace_id}).url
    foreground.run_until_done(MiningRun.objects.all())
    settings.VALIDATION_CREDITS = 1
    client.post(f"{url}/tasks", {"do": "prepare", "chosen": fix})
    foreground.run_until_done(Preparation.objects.all())
    assert "of the python recipe" in client.get(f"{url}/tasks/{fix}").text

    settings.VALIDATION_CREDITS, task = 0, Preparation.objects.get().task
    monkeypatch.setattr("sandboxes.recipes.python.recipe.Python.harness", None)
    foreground.run_until_done(validation_actions.validate_tasks(people.primary_owner, task.benchmark, [task]))
    assert Validation.objects.get().verdict == "valid"


def test_an_attempt_of_several_tries_says_whose_each_part_is(world, browse):
    client, url = browse("member"), world.urls["attempt"]

    def named(query):
        return dict(re.findall(r"<h2>([\w ]+) <small>of try (\d)", client.get(url + query).text))

    assert named("") == {}
    world.run.attempts().earliest("pk").tries.create(epoch=0, loss="interrupted", attestation={})
    assert named("") == {"Test results": "1", "Patch": "1", "Transcript": "1"}
    assert named("?try=2") == {"Test results": "1", "Patch": "2", "Transcript": "2"}
    assert client.get(f"{url}?try=3").status_code == 404


def test_an_error_page_says_what_happened(world, browse, settings):
    client = browse("member")
    assert "No mined commit in the window starts with dead" in client.get(f"{world.urls['tasks']}/dead").text
    assert "takes the role of owner" in client.post(world.urls["specs"], {"do": "draft"}).text
    Try.objects.update(transcript="0" * 64)
    client.raise_request_exception = False
    broken = client.get(world.urls["attempt"])
    assert (broken.status_code, "wrong on our side" in broken.text) == (500, True)
    client.handler.enforce_csrf_checks = True
    assert "form has expired" in client.post(world.urls["specs"], {"do": "draft"}).text
