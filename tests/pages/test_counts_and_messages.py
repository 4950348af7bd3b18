"""What a page counts or says is what its buttons then do."""

import re
from html import unescape

import pytest

from benchmarks.evaluations import actions, run_history
from benchmarks.lifecycle import steps
from benchmarks.runs.models import Run
from benchmarks.tasks import exclusions
from benchmarks.tasks.models import Spec, Task
from benchmarks.tasks.specs import spec_actions
from publishing.actions import publications
from tests.support import published, worlds

WHY = "It is not fair to agents."
ONE_SETUP = "attempts: 1\nblocks: {tool: codex, model: scripted-owl}\n"


@pytest.fixture
def five(people, mirrors):
    """Five drafted commits that are neither approved nor validated, of which one is excluded."""
    world = worlds.build(people.primary_owner, mirrors, commits=10, tasks=5)
    Spec.objects.update(approved_at=None)
    Task.objects.update(validation=None)
    exclusions.exclude_commit(people.primary_owner, world.task, WHY)
    world.urls = worlds.urls(world)
    return world


def test_the_stepper_the_filter_and_approve_all_count_alike(five, browse):
    client = browse("owner")
    page = client.get(five.urls["specs"])
    assert "4 to approve" in page.text
    assert "To approve (4)" in page.text
    done = client.post(five.urls["specs"], {"do": "approve_all", "row": page.context["newest"]}, follow=True)
    assert "Approved 4 specs" in done.text
    assert Spec.objects.get(task=five.task).approved_at is None


def test_the_command_s_and_the_tool_s_approve_all_leave_an_excluded_spec_too(five, people):
    assert spec_actions.approve_specs(people.owner, five.benchmark) == 4


def test_the_stepper_the_filter_and_validate_all_count_alike(five, browse):
    client = browse("primary_owner")
    page = client.get(five.urls["tasks"]).text
    assert "4 to validate" in page
    assert "To validate (4)" in page
    assert "4 tasks to go" in page
    client.post(five.urls["tasks"], {"do": "validate_all"})
    assert Task.objects.exclude(validation=None).count() == 4


def test_a_task_whose_spec_leaks_is_neither_counted_nor_validated_with_the_rest(five, browse):
    Spec.objects.filter(task=five.tasks[1]).update(leaks=[{"message": "quotes the upstream fix"}])
    client = browse("primary_owner")
    page = client.get(five.urls["tasks"]).text
    assert "3 to validate" in page
    assert "To validate (3)" in page
    client.post(five.urls["tasks"], {"do": "validate_all"})
    assert Task.objects.exclude(validation=None).count() == 3


def test_a_commit_that_is_put_back_needs_a_new_version(world, people):
    def summary():
        return next(step.summary for step in steps.all_steps(world.benchmark) if step.name == "Freeze")

    excluded = next(task for task in world.tasks if task.exclusion)
    Task.objects.filter(pk=excluded.pk).update(excluded_at="2026-01-01T00:00Z")
    assert "need a new one" not in summary()
    exclusions.include_commit(people.primary_owner, excluded)
    assert "later changes need a new one" in summary()


def test_a_spec_that_cannot_be_approved_is_not_shown_as_a_success(world, browse):
    fields = {"do": "approve", "text": "Fix it", "based_on": world.task.spec_id}
    page = browse("owner").post(world.urls["spec"], fields, follow=True)
    assert '<p class="notice warning">Saved, but it cannot be approved' in page.text


def test_unranking_on_a_published_version_says_that_the_page_keeps_its_ranking(world, people, browse, settings):
    settings.MINIMUM_TASKS = 2
    published.profile(people.primary_owner)
    publications.publish(people.primary_owner, world.version, "calc", "Ours", "")
    client, url, entrant = browse("primary_owner"), world.urls["version"], worlds.ENTRANTS[0]
    page = client.post(url, {"do": "unrank", "entrant": entrant, "reason": WHY}, follow=True).text
    assert "no longer ranked in this workspace only" in page
    assert f'It changes with the next version. <a href="{world.urls["versions"]}">' in page
    assert "next version" not in client.post(url, {"do": "rank", "entrant": entrant}, follow=True).text


def test_made_up_costs_are_called_so_and_real_ones_are_not(world, people, browse):
    client = browse("member")
    assert "made up" not in client.get(world.urls["version"]).text
    run = worlds.add_run(people.primary_owner, world.version, 3, ["codex:scripted-owl"])
    assert re.search(r"model cost so far \$[\d.]+ \(made up: nothing is paid\)", client.get(world.urls["version"]).text)
    assert "made up" in client.get(f"/benchmarks/{world.benchmark.pk}/attempts/{run.attempts().first().pk}").text


class TestAnEvaluationsPage:
    @pytest.fixture
    def screen(self, people, mirrors, browse):
        """Returns a function that presses a button with some fields changed, and gives the answer."""
        world = worlds.build(people.primary_owner, mirrors, "ours", private=True)
        url = actions.save_evaluation(people.owner, world.benchmark, "first", ONE_SETUP).get_absolute_url()
        client = browse("primary_owner")
        fields = {"text": ONE_SETUP, "tasks": "", "budget": ""}

        def read_hidden_fields(response):
            fields.update(re.findall(r'name="(terms|once)" value="([^"]*)"', response.text))
            return response

        def press(button, **typed):
            fields.update(typed)
            return read_hidden_fields(client.post(url, {"do": button, **fields}))

        read_hidden_fields(client.get(url))
        press.benchmark = world.benchmark
        return press

    @pytest.mark.parametrize("typed", [{"budget": "7"}, {"text": ONE_SETUP.replace("1", "2")}])
    def test_start_stops_at_a_change_and_keeps_it_on_the_screen(self, screen, typed):
        page = unescape(screen("start", **typed).text)
        assert "The estimate has changed" in page
        assert re.search(rf'[\n"]{re.escape(*typed.values())}[<"]', page)
        assert not run_history.evaluation_runs(screen.benchmark).exists()

    def test_what_is_on_the_screen_runs(self, screen):
        edited = ONE_SETUP.replace("1", "2")
        screen("replan", budget="7", text=edited.replace("\n", "\r\n"))
        assert screen("start").status_code == 302
        run = Run.objects.get(version__evaluation="first")
        assert run.budget_microdollars == 7 * 10**6
        assert run.repetitions == 2
        assert screen.benchmark.evaluations.get().text == edited

    def test_saving_keeps_the_typed_budget(self, screen):
        assert "budget=7" in screen("save", budget="7").url
