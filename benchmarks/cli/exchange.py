"""Importing at the command line: making the tasks, validating them, and saying what the rest need."""

from django.core.management.base import CommandParser

from benchmarks.cli import tasks
from benchmarks.exchange.imports import importer
from benchmarks.exchange.imports.datasets import Dataset
from benchmarks.exchange.imports.external_tasks import NEEDS_DOCKER, ExternalTask
from benchmarks.exchange.imports.importer import ImportResult
from benchmarks.models import Benchmark
from benchmarks.tasks.models import Task
from fullbench.cli.base import JsonFields
from fullbench.cli.terminal import Terminal
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_count, format_list, one_line, tail
from fullbench.workspaces.models import Member
from sandboxes import backends

PLACE = "a task or a folder of them, a SWE-bench file, OWNER/REPO/PATH@REF, or NAME@VERSION"


def add_registry_options(parser: CommandParser, may_override: bool = True) -> None:
    parser.add_argument("--registry", metavar="PATH_OR_URL", default="", help="default: registry.json")
    if may_override:
        parser.add_argument("--any-runner", action="store_true", help="go on if it is for other versions of Fullbench")


def bring_in(
    terminal: Terminal, member: Member, dataset: Dataset, name: str, retries: bool = True, may_spend: bool = True
) -> tuple[Benchmark, list[JsonFields]]:
    benchmark = importer.get_or_create_benchmark(member, dataset, name)
    said = _say_needs(terminal, importer.new_tasks(benchmark, dataset))
    with terminal.progress("Importing") as show:
        arrivals = importer.import_tasks(member, benchmark, dataset, show)
    if made := [each.task for each in arrivals if each.task and (retries or each.task.validity != "invalid")]:
        credits = benchmark.prices.validation * sum(task.validity != "valid" for task in made)
        if credits and not may_spend:
            message = f"A dry run spends nothing, and validating these tasks takes {format_count(credits, 'credit')}."
            raise Refusal(Code.CONFIRMATION_REQUIRED, message, f"Run `fullbench validate {benchmark}` first.")
        tasks.validate(terminal, member, benchmark, made, None)
    current = Task.objects.in_window(benchmark).in_bulk([each.task.pk for each in arrivals if each.task])
    found = [_fields(each, current[each.task.pk] if each.task else None) for each in arrivals]
    for each in found:
        for remark in filter(None, [*each["needs"], each["reason"], each["note"]]):
            if (line := f"{each['name']}: {remark}") not in said:
                terminal.say(line)
    valid = sum(each["state"] == "valid" for each in found)
    terminal.say(f"{benchmark}: {valid:,} of {format_count(len(found), 'task')} valid.", "bold")
    if others := benchmark.source.window_commits().count() - len(current):
        terminal.say(f"It also keeps {format_count(others, 'task')} from earlier imports.")
    return benchmark, found


def _say_needs(terminal: Terminal, incoming: list[ExternalTask]) -> set[str]:
    """Says what each task is known to need, before any is built, and returns those lines."""
    no_engine = backends.backend_problem("docker") if any(each.needs_docker for each in incoming) else None
    lines = []
    for each in incoming:
        needs = [NEEDS_DOCKER, *each.predicted_needs] if no_engine and each.needs_docker else each.predicted_needs
        lines += [f"{each.name}: {need}" for need in needs]
    for line in lines:
        terminal.say(line)
    if no_engine:
        terminal.say(str(no_engine), "yellow")
    return set(lines)


def _fields(arrival: ImportResult, task: Task | None) -> JsonFields:
    incoming = arrival.external_task
    own = {"name": incoming.name, "digest": incoming.digest, "needs": list(arrival.needs), "note": ""}
    own["foreseen"] = incoming.predicted_needs
    if arrival.error:
        return own | {"state": "error", "reason": one_line(tail(arrival.error, 500))}
    if not task or not task.validation:
        return own | {"state": "needs", "reason": ""}
    fields = tasks.validation_fields(task)
    if failed := task.validation.failed_check:
        own["needs"] = incoming.explain_failure(failed["log"])
    elif fields["state"] == "valid" and (
        other := sorted(set(incoming.declared_fail_to_pass) - set(fields["fail_to_pass"]))
    ):
        own["note"] = (
            f"Here these of its FAIL_TO_PASS have other names, or do not need the fix: {format_list(other, 3)}."
        )
    return fields | own
