"""Forking another workspace's page."""

from benchmarks.tasks import exclusions, fork_pins
from benchmarks.tasks.models import Task
from fullbench.credits import ledger
from publishing.actions import publications, visibility
from publishing.community import forks
from tests.publishing.helpers import refusal_of


def test_a_workspace_cannot_fork_its_own_page(publication, creator):
    assert refusal_of(forks.fork_page, creator, publication).code == "own_page"


def test_where_attempts_cost_credits_a_fork_needs_some(publication, contributor, settings, admin_user):
    settings.ATTEMPT_CREDITS = 1
    assert refusal_of(forks.fork_page, contributor, publication).code == "payment_required"
    ledger.grant(admin_user, contributor.workspace, 5, "Welcome")
    assert forks.fork_page(contributor, publication).fork_of == "calc"


def test_forking_again_returns_the_same_benchmark(fork, publication, contributor):
    assert forks.fork_page(contributor, publication, "another-name") == fork.benchmark


def test_a_fork_cannot_be_published_as_a_page(fork, contributor):
    assert refusal_of(publications.publish, contributor, fork, "mine", "Mine").code == "is_a_fork"


def test_a_withdrawn_page_cannot_be_forked(publication, creator, world):
    visibility.withdraw(creator, world.benchmark)
    assert "no live page" in refusal_of(forks.find_publication, "calc").message


def test_preparing_again_restores_the_tasks_of_the_page(contributor, publication, world):
    benchmark = forks.fork_page(contributor, publication)
    for commit in world.benchmark.source.commits.all():
        commit.pk = None
        commit.source = benchmark.source
        commit.save()
    on_the_page, _, not_on_the_page, *_ = Task.objects.create_missing(benchmark)
    exclusions.exclude_commit(contributor, on_the_page, "It is too hard for us.")
    exclusions.include_commit(contributor, not_on_the_page)

    fork_pins.reset_to_pins(benchmark)
    included = Task.objects.in_window(benchmark).filter(exclusion="")
    assert {task.commit.sha[:12] for task in included} == {task.ref for task in world.version.tasks.all()}
