"""`fullbench attempts`, which lists a benchmark's attempts and shows an attempt's transcript, log or patch."""

import sys
from typing import Any, get_args

from django.core.management.base import CommandParser

from benchmarks.cli.base import BenchmarkCommand, shorten
from benchmarks.reports import attempt_table
from benchmarks.reports.figures import NO_VALUE, duration
from benchmarks.runs.models import Attempt, Try
from benchmarks.runs.results import attempt_records
from benchmarks.suites.actions import find_suite_or_benchmark
from benchmarks.suites.models import Suite
from benchmarks.tasks.grading.grader import REASON_DESCRIPTIONS, explain_canary
from fullbench.cli.base import JsonFields, whole_number
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_dollars, format_list
from fullbench.workspaces.local import local_member

_TRY_FIELDS = ("loss", "stopped", "milliseconds", "microdollars", "traffic", "patch_absent")


class Command(BenchmarkCommand):
    help = "List attempts, or show one's tests, cost, transcript, log or patch."
    suggests_next = False

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument("id", metavar="ID", nargs="?", type=whole_number(1, 10**15), help="one attempt")
        parser.add_argument(
            "--show",
            choices=["conversation", *get_args(attempt_records.Part)],
            help="print the transcript as a readable conversation, or a file as it was kept",
        )
        parser.add_argument("--try", metavar="N", type=whole_number(1, 1000), help="default: the graded try")
        parser.add_argument("--csv", action="store_true", help="print a row for each attempt; NAME may be a suite")

    def act(self, **options: Any) -> JsonFields:
        if not options["csv"]:
            return super().act(**options)
        if options["id"] or options["show"] or options["json"]:
            raise Refusal(Code.USAGE, "--csv lists every attempt, so it goes with no ID, --show or --json.")
        member = local_member()
        subject = find_suite_or_benchmark(member, options["name"])
        benchmarks = [each.benchmark for each in subject.memberships.all()] if isinstance(subject, Suite) else [subject]
        attempt_table.write_csv(member, benchmarks, sys.stdout)
        return {}

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        if not options["id"]:
            if options["show"] or options["try"]:
                raise Refusal(Code.USAGE, "Name the attempt too.", f"`fullbench attempts {self.benchmark}` lists them.")
            return self._list_attempts()
        attempt = attempt_records.get_attempt(self.member, self.benchmark, options["id"])
        if options["show"]:
            return self._show_part(attempt, options["show"], options["try"])
        if options["try"]:
            raise Refusal(Code.USAGE, "--try goes with --show.", "Add --show conversation, transcript, log or patch.")
        return self._show_attempt(attempt)

    def _list_attempts(self) -> JsonFields:
        attempts = attempt_records.list_attempts(self.member, self.benchmark).select_related("task__task__commit")
        listed = [_attempt_fields(attempt) for attempt in attempts]
        version_heading = "Version or evaluation" if any(fields["evaluation"] for fields in listed) else "Version"
        headings = ["Id", version_heading, "Run", "Entrant", "Task", "Arm", "Repetition", "Outcome", "Why"]
        self.terminal.table(headings, map(_attempt_row, listed))
        self.terminal.say(f"To see one: fullbench attempts {self.benchmark} ID" if listed else "No run yet.", "dim")
        return {"attempts": listed}

    def _show_part(self, attempt: Attempt, part: Any, try_number: int | None) -> JsonFields:
        """Prints a try's conversation, transcript, grading log or patch. Piped output gets the exact bytes."""
        if part == "conversation":
            content = attempt_records.read_conversation(self.member, attempt, try_number).encode()
        else:
            content = attempt_records.read_part(self.member, attempt, part, try_number)
        text = content.decode(errors="replace")
        if not self.terminal.as_json:
            if not content:
                print(attempt_records.explain_empty_part(attempt, part), file=sys.stderr)
            elif sys.stdout.isatty():
                self.terminal.say(text)
            else:
                sys.stdout.buffer.write(content)
        return {"id": attempt.pk, part: text}

    def _show_attempt(self, attempt: Attempt) -> JsonFields:
        fields = _attempt_fields(attempt)
        verdict = attempt.verdict or {}
        say = self.terminal.say
        say(f"{fields['entrant']} on {fields['task']}, arm {attempt.arm}, repetition {attempt.repetition}", "bold")
        say(": ".join(filter(None, [fields["outcome"], fields["why"]])))
        for label, key in (("Not passed", "failed_tests"), ("Dropped from the patch", "dropped_paths")):
            if verdict.get(key):
                say(f"{label}: {format_list(verdict[key])}")

        tries = attempt_records.list_tries(attempt)
        graded_number = attempt_records.graded_try_number(attempt)
        rows = []
        for number, try_ in enumerate(tries, 1):
            label = f"{number} (graded)" if number == graded_number and len(tries) > 1 else str(number)
            rows.append([label, *_try_cells(try_)])
        cost_heading = "Made-up cost" if attempt.entrant.setup.facts.is_scripted else "Cost"
        self.terminal.table(["Try", "Time", cost_heading, "Tokens", "Ended"], rows)
        if log := verdict.get("log", "").rstrip():
            say(f"\nThe verifier's log. {explain_canary(log)}".rstrip(), "bold")
            say(log, "dim")
        try_fields = [{name: getattr(try_, name) for name in _TRY_FIELDS} for try_ in tries]
        return {**fields, "verdict": attempt.verdict, "tries": try_fields, "graded_try": graded_number}


def _attempt_fields(attempt: Attempt) -> JsonFields:
    run = attempt.entrant.run
    reason = (attempt.verdict or {}).get("reason")
    explanations = [
        f"reused from {attempt.reused_id}" if attempt.reused_id else "",
        REASON_DESCRIPTIONS[reason] if reason else attempt.terminal_error,
    ]
    return {
        "id": attempt.pk,
        "version": run.version.number,
        "evaluation": run.version.evaluation or None,
        "reused": attempt.reused_id,
        "run": run.number,
        "entrant": attempt.entrant.setup.facts.name,
        "task": attempt.task.ref,
        "sha": attempt.task.task.commit.sha if attempt.task.task else None,
        "task_digest": attempt.task.imported_digest or f"sha256:{attempt.task.revision.digest}",
        "arm": attempt.arm,
        "repetition": attempt.repetition,
        "outcome": attempt.outcome or attempt.state,
        "why": "; ".join(filter(None, explanations)),
    }


def _attempt_row(fields: JsonFields) -> list[object]:
    details = [fields[name] for name in ("run", "entrant", "task", "arm", "repetition", "outcome")]
    return [fields["id"], fields["evaluation"] or fields["version"], *details, shorten(fields["why"])]


def _try_cells(try_: Try) -> list[str]:
    traffic = try_.traffic or {}
    usage = traffic.get("usage", {})
    tokens = ", ".join(f"{count:,} {kind.replace('_', ' ')}" for kind, count in usage.items() if count)
    time = NO_VALUE if try_.milliseconds is None else duration(try_.milliseconds / 1000)
    cost = NO_VALUE if try_.cost is None else format_dollars(try_.cost)
    return [time, cost, tokens or NO_VALUE, f"{try_.ending}. {traffic.get('last_error', '')}".strip(". ")]
