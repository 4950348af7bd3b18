"""Importing tasks at the command line: creating them, validating them, and printing what the invalid ones need."""

from django.core.management.base import CommandParser

from benchmarks.cli import tasks
from benchmarks.exchange.imports import importer
from benchmarks.exchange.imports.datasets import Dataset
from benchmarks.exchange.imports.external_tasks import NEEDS_DOCKER, ExternalTask
from benchmarks.exchange.imports.importer import ImportResult
from benchmarks.models import Benchmark
from benchmarks.tasks.models import Task, Validity
from fullbench.cli.base import JsonFields
from fullbench.cli.terminal import Terminal
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_count, format_list, one_line, tail
from fullbench.workspaces.models import Member
from sandboxes import backends

LOCATION_HELP = "a task or a folder of them, a SWE-bench file, OWNER/REPO/PATH@REF, or NAME@VERSION"


def add_registry_options(parser: CommandParser, with_any_runner: bool = True) -> None:
    parser.add_argument("--registry", metavar="PATH_OR_URL", default="", help="default: registry.json")
    if with_any_runner:
        parser.add_argument("--any-runner", action="store_true", help="go on if it is for other versions of Fullbench")


def import_dataset(
    terminal: Terminal, member: Member, dataset: Dataset, name: str, retry_invalid: bool = True, may_spend: bool = True
) -> tuple[Benchmark, list[JsonFields]]:
    """Imports another runner's tasks into a private benchmark, validates them, and prints any problems and a summary.

    The benchmark is created if it is new. Returns the benchmark, and each task's fields for `--json`. Tasks that were
    found invalid earlier are validated again only with `retry_invalid`. Without `may_spend`, it refuses if the
    validation would cost credits.
    """
    benchmark = importer.get_or_create_benchmark(member, dataset, name)
    printed_lines = _show_predicted_needs(terminal, importer.new_tasks(benchmark, dataset))
    with terminal.progress("Importing") as show_progress:
        results = importer.import_tasks(member, benchmark, dataset, show_progress)
    imported = [result.task for result in results if result.task]
    to_validate = [task for task in imported if retry_invalid or task.validity != Validity.INVALID]
    if to_validate:
        if not may_spend:
            _require_free_validation(benchmark, to_validate)
        tasks.validate(terminal, member, benchmark, to_validate, None)

    validated = Task.objects.in_window(benchmark).in_bulk([task.pk for task in imported])
    task_fields = [_result_fields(result, validated[result.task.pk] if result.task else None) for result in results]
    _show_problems(terminal, task_fields, printed_lines)
    valid_count = sum(fields["state"] == Validity.VALID for fields in task_fields)
    terminal.say(f"{benchmark}: {valid_count:,} of {format_count(len(task_fields), 'task')} valid.", "bold")
    if earlier_count := benchmark.source.window_commits().count() - len(validated):
        terminal.say(f"It also keeps {format_count(earlier_count, 'task')} from earlier imports.")
    return benchmark, task_fields


def _require_free_validation(benchmark: Benchmark, to_validate: list[Task]) -> None:
    credits = benchmark.prices.validation * sum(task.validity != Validity.VALID for task in to_validate)
    if credits:
        message = f"A dry run spends nothing, and validating these tasks takes {format_count(credits, 'credit')}."
        raise Refusal(Code.CONFIRMATION_REQUIRED, message, f"Run `fullbench validate {benchmark}` first.")


def _show_predicted_needs(terminal: Terminal, external_tasks: list[ExternalTask]) -> set[str]:
    """Prints what the tasks to import are already known to require, such as Docker, before any of them is built.

    Returns the set of printed "TASK: NEED" lines.
    """
    docker_problem = backends.backend_problem("docker") if any(task.needs_docker for task in external_tasks) else None
    lines = []
    for task in external_tasks:
        if docker_problem and task.needs_docker:
            lines.append(f"{task.name}: {NEEDS_DOCKER}")
        lines += [f"{task.name}: {need}" for need in task.predicted_needs]
    for line in lines:
        terminal.say(line)
    if docker_problem:
        terminal.say(f"{docker_problem.message} {docker_problem.terminal_advice}".strip(), "yellow")
    return set(lines)


def _show_problems(terminal: Terminal, task_fields: list[JsonFields], printed_lines: set[str]) -> None:
    for fields in task_fields:
        for problem in filter(None, [*fields["needs"], fields["reason"], fields["note"]]):
            line = f"{fields['name']}: {problem}"
            if line not in printed_lines:
                terminal.say(line)


def _result_fields(result: ImportResult, task: Task | None) -> JsonFields:
    external_task = result.external_task
    fields: JsonFields = {
        "name": external_task.name,
        "digest": external_task.digest,
        "needs": list(result.needs),
        "note": "",
        "foreseen": external_task.predicted_needs,
    }
    if result.error:
        return fields | {"state": Validity.ERROR, "reason": one_line(tail(result.error, 500))}
    if not task or not task.validation:
        return fields | {"state": "needs", "reason": ""}
    fields = tasks.validation_fields(task) | fields
    if failed_check := task.validation.failed_check:
        fields["needs"] = external_task.explain_failure(failed_check["log"])
    elif fields["state"] == Validity.VALID:
        unconfirmed = sorted(set(external_task.declared_fail_to_pass) - set(fields["fail_to_pass"]))
        if unconfirmed:
            names = format_list(unconfirmed, 3)
            fields["note"] = f"Here these of its FAIL_TO_PASS have other names, or do not need the fix: {names}."
    return fields
