"""A benchmark's first page: the funnel, renaming and deleting."""

import pytest

from benchmarks.lifecycle import delete
from benchmarks.models import Benchmark
from benchmarks.runs.models import Run, Try
from benchmarks.tasks.specs import draft_costs
from fullbench.errors import Fault
from fullbench.host import storage
from tests.support import worlds


def test_the_funnel_adds_up(world, browse):
    funnel = browse("member").get(world.urls["benchmark"]).context["funnel"]
    assert len(funnel) == 9
    remaining = 12
    for stage in funnel:
        if stage.kind == "total":
            assert stage.size == remaining, stage.label
        else:
            remaining -= stage.size
    assert remaining == 2


def test_each_row_of_the_funnel_lists_its_own_commits(world, browse):
    client = browse("member")
    for stage in client.get(world.urls["benchmark"]).context["funnel"]:
        listed = client.get(world.urls["commits"], {"show": stage.filter}).context["sheet"]
        assert listed.paginator.count == stage.size, stage.label


def test_a_public_benchmark_is_renamed_and_is_deleted_only_while_it_has_no_runs(world, browse):
    client = browse("primary_owner")
    url = world.urls["benchmark"]
    assert "cannot be a benchmark" in client.post(url, {"do": "rename", "name": "two words"}).text
    client.post(url, {"do": "rename", "name": "Other"})

    refused = client.post(url, {"do": "erase", "name": "other"})
    assert "never deleted" in refused.text
    assert "must stay disclosed" in refused.text

    Run.objects.all().delete()
    client.post(url, {"do": "erase", "name": "other"})
    assert not Benchmark.objects.exists()


def test_a_private_benchmark_is_deleted_with_the_files_that_nothing_else_names(world, people, mirrors, browse):
    private = worlds.build(people.primary_owner, mirrors, "own", private=True)
    transcript = storage.put(b"Our private code")
    Try.objects.filter(attempt__entrant__run=private.run).update(transcript=transcript)
    client = browse("primary_owner")
    url = private.benchmark.get_absolute_url()
    assert client.post(url, {"do": "erase", "name": "calc"}).context["refused"].errors["name"]

    assert client.post(url, {"do": "erase", "name": "own"}).url == "/benchmarks"
    assert client.get(url).status_code == 404
    with pytest.raises(Fault, match="missing"):
        storage.get(transcript)
    for other_url in world.urls.values():
        assert client.get(other_url).status_code == 200, other_url


def test_deleting_a_benchmark_frees_none_of_the_operators_budget_for_drafting(world, people):
    world.task.drafts.create(state="done", operator_microdollars=70)
    Run.objects.all().delete()
    delete.delete_benchmark(people.primary_owner, world.benchmark)
    assert draft_costs._operator_spending() == 70
