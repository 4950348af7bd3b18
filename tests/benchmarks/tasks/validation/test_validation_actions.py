"""Which tasks a request to validate queues."""

from benchmarks.tasks.models import Task
from benchmarks.tasks.validation import validation_actions
from tests.support import worlds


def test_a_limit_is_not_spent_on_a_task_whose_spec_leaks(people, mirrors, own_secrets):
    benchmark = worlds.build(people.primary_owner, mirrors, commits=40).benchmark
    benchmark.tasks.update(validation=None)
    tasks = list(Task.objects.in_window(benchmark).filter(exclusion=""))
    first_leaking = next(index for index, task in enumerate(tasks) if task.spec.leaks)

    jobs = validation_actions.validate_tasks(people.primary_owner, benchmark, limit=first_leaking + 1)

    assert [job.task.spec.leaks for job in jobs] == [[]] * (first_leaking + 1)
