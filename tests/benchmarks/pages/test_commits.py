"""The page of mined commits lists, filters and excludes them."""

import pytest

from benchmarks.tasks import states
from benchmarks.tasks.models import Task


@pytest.mark.parametrize(
    ("query", "count"), [("q=NUMBER 1", 3), ("q=%25", 0), ("q=%00&page=x&show=what", 12), ("page=99", 12)]
)
def test_commits_are_searched_as_text(world, browse, query, count):
    assert len(browse("member").get(f"{world.urls['commits']}?{query}").context["sheet"]) == count


def test_a_bulk_exclusion_with_a_bad_reason_keeps_its_ticks(world, browse):
    client = browse("primary_owner")
    form = {"do": "exclude", "chosen": [task.commit.sha for task in world.tasks[:2]]}
    refused = client.post(world.urls["commits"], form | {"reason": "short"})
    assert refused.text.count(" checked>") == 2
    assert list(refused.context["refused"].errors) == ["reason"]

    accepted = client.post(world.urls["commits"], form | {"reason": "For a good reason"}, follow=True)
    assert "Excluded 2 commits" in accepted.text


def test_the_states_that_the_lists_compute_in_sql_agree_with_the_models(world):
    Task.objects.filter(pk=world.task.pk).update(spec=None, validation=None)
    tasks = Task.objects.in_window(world.benchmark).annotate(**states.state_annotations())
    assert len(tasks) == 6
    for task in tasks:
        assert task.spec_state == (task.spec.state if task.spec else "none")
        assert task.verdict == task.validity
