"""The pages on which tasks are prepared and validated."""

import pytest

from benchmarks.tasks.models import Preparation, Spec, Task, Validation
from benchmarks.tasks.validation import validation_actions
from fullbench.host import caches
from fullbench.jobs import foreground
from mining.access import ANONYMOUS
from mining.git.mirrors import mirror_path
from mining.models import MiningRun
from tests.support import calc


def test_the_step_the_filter_and_validate_all_count_alike(five_drafts, browse):
    client = browse("primary_owner")
    page = client.get(five_drafts.urls["tasks"]).text
    assert "4 to validate" in page
    assert "To validate (4)" in page
    assert "4 tasks to go" in page
    client.post(five_drafts.urls["tasks"], {"do": "validate_all"})
    assert Task.objects.exclude(validation=None).count() == 4


def test_a_task_whose_spec_leaks_is_neither_counted_nor_validated_with_the_rest(five_drafts, browse):
    Spec.objects.filter(task=five_drafts.tasks[1]).update(leaks=[{"message": "quotes the upstream fix"}])
    client = browse("primary_owner")
    page = client.get(five_drafts.urls["tasks"]).text
    assert "3 to validate" in page
    assert "To validate (3)" in page
    client.post(five_drafts.urls["tasks"], {"do": "validate_all"})
    assert Task.objects.exclude(validation=None).count() == 3


@pytest.mark.integration
@pytest.mark.django_db(transaction=True)
def test_preparing_is_free_and_fixes_the_commands_that_validation_then_uses(
    people, browse, mirrors, settings, monkeypatch
):
    fix = calc.make(mirrors)["fix"]
    caches.remove_tree(mirror_path(calc.URL, ANONYMOUS))
    client = browse("owner")
    form = {"do": "create", "repository": "acme/calc", "since": "1 Jan 2026", "workspace": people.owner.workspace_id}
    url = client.post("/benchmarks/new", form).url
    foreground.run_until_done(MiningRun.objects.all())

    # The workspace has no credits.
    settings.VALIDATION_CREDITS = 1
    client.post(f"{url}/tasks", {"do": "prepare", "chosen": fix})
    foreground.run_until_done(Preparation.objects.all())
    assert "of the python recipe" in client.get(f"{url}/tasks/{fix}").text

    # Validation would crash if it asked the recipe for a harness again.
    monkeypatch.setattr("sandboxes.recipes.python.recipe.PythonRecipe.harness", None)
    settings.VALIDATION_CREDITS = 0
    task = Preparation.objects.get().task
    foreground.run_until_done(validation_actions.validate_tasks(people.primary_owner, task.benchmark, [task]))
    assert Validation.objects.get().verdict == "valid"
