"""Reports the progress of a benchmark's running validations."""

from benchmarks.models import Benchmark
from benchmarks.tasks.models import Validation
from fullbench.jobs.models import JobState
from fullbench.util.text import format_list


def describe_running_checks(benchmark: Benchmark) -> str:
    """Returns a text such as "3f2a1c9 is at the check stable", or an empty string if no validation is running."""
    running = Validation.objects.filter(task__benchmark=benchmark, state=JobState.RUNNING).exclude(current_check="")
    running = running.select_related("task__commit").order_by("pk")
    return format_list([f"{validation.task} is at the check {validation.current_check}" for validation in running], 3)
