"""The pages on which a version is frozen and its results are read."""

import re

from benchmarks.lifecycle import steps
from benchmarks.tasks import exclusions
from benchmarks.tasks.models import Task
from tests.benchmarks.pages.helpers import single_spaced
from tests.support import worlds


def test_a_commit_that_is_put_back_needs_a_new_version(world, people):
    def freeze_summary():
        return next(step.summary for step in steps.all_steps(world.benchmark) if step.name == "Freeze")

    excluded = next(task for task in world.tasks if task.exclusion)
    Task.objects.filter(pk=excluded.pk).update(excluded_at="2026-01-01T00:00Z")
    assert "need a new one" not in freeze_summary()
    exclusions.include_commit(people.primary_owner, excluded)
    assert "later changes need a new one" in freeze_summary()


def test_unranking_on_a_published_version_says_that_the_page_keeps_its_ranking(world, publication, browse):
    client = browse("primary_owner")
    url = world.urls["version"]
    entrant = worlds.ENTRANTS[0]
    unranked = client.post(
        url, {"do": "unrank", "entrant": entrant, "reason": "It is not fair to agents."}, follow=True
    )
    assert "no longer ranked in this workspace only" in unranked.text
    assert f'It changes with the next version. <a href="{world.urls["versions"]}">' in unranked.text

    ranked_again = client.post(url, {"do": "rank", "entrant": entrant}, follow=True)
    assert "next version" not in ranked_again.text


def test_made_up_costs_are_called_so_and_real_ones_are_not(world, people, browse):
    client = browse("member")
    assert "made up" not in client.get(world.urls["version"]).text

    run = worlds.add_run(people.primary_owner, world.version, 3, ["codex:scripted-owl"])
    page = single_spaced(client.get(world.urls["version"]))
    assert re.search(r"model cost so far \$[\d.]+ \(made up: nothing is paid\)", page)
    assert "made up" in client.get(f"/benchmarks/{world.benchmark.pk}/attempts/{run.attempts().first().pk}").text
