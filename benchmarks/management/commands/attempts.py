import sys
from typing import Any, get_args

from django.core.management.base import CommandParser

from benchmarks.cli.base import BenchmarkCommand, shorten
from benchmarks.reports.figures import duration
from benchmarks.runs.models import Attempt, Try
from benchmarks.runs.results import attempt_records
from benchmarks.tasks.grading.grader import REASON_DESCRIPTIONS, explain_canary
from fullbench.cli.base import JsonFields, whole_number
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import format_dollars, format_list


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

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        if not options["id"]:
            if options["show"] or options["try"]:
                raise Refusal(Code.USAGE, "Name the attempt too.", f"`fullbench attempts {self.benchmark}` lists them.")
            return self._list()
        attempt = attempt_records.get_attempt(self.member, self.benchmark, options["id"])
        if not options["show"]:
            if options["try"]:
                raise Refusal(
                    Code.USAGE, "--try goes with --show.", "Add --show conversation, transcript, log or patch."
                )
            return self._describe(attempt)
        if options["show"] == "conversation":
            content = attempt_records.read_conversation(self.member, attempt, options["try"]).encode()
        else:
            content = attempt_records.read_part(self.member, attempt, options["show"], options["try"])
        if not content and not self.terminal.as_json:
            print(attempt_records.explain_empty_part(attempt, options["show"]), file=sys.stderr)
        elif sys.stdout.isatty():
            self.terminal.say(content.decode(errors="replace"))
        elif not self.terminal.as_json:
            sys.stdout.buffer.write(content)
        return {"id": attempt.pk, options["show"]: content.decode(errors="replace")}

    def _list(self) -> JsonFields:
        attempts = attempt_records.list_attempts(self.member, self.benchmark).select_related("task__task__commit")
        listed = [_fields(attempt) for attempt in attempts]
        columns = ("id", "version", "run", "entrant", "task", "arm", "repetition", "outcome")
        shown = (each | {"version": each["evaluation"] or each["version"]} for each in listed)
        rows = ([*(each[column] for column in columns), shorten(each["why"])] for each in shown)
        titles = {"version": "Version or evaluation"} if any(each["evaluation"] for each in listed) else {}
        self.terminal.table([*(titles.get(column, column.title()) for column in columns), "Why"], rows)
        self.terminal.say(f"To see one: fullbench attempts {self.benchmark} ID" if listed else "No run yet.", "dim")
        return {"attempts": listed}

    def _describe(self, attempt: Attempt) -> JsonFields:
        fields, verdict, tries = _fields(attempt), attempt.verdict or {}, attempt_records.list_tries(attempt)
        say = self.terminal.say
        say(f"{fields['entrant']} on {fields['task']}, arm {attempt.arm}, repetition {attempt.repetition}", "bold")
        say(": ".join(filter(None, [fields["outcome"], fields["why"]])))
        for label, name in (("Not passed", "failed_tests"), ("Dropped from the patch", "dropped_paths")):
            if verdict.get(name):
                say(f"{label}: {format_list(verdict[name])}")
        graded = attempt_records.graded_try_number(attempt)
        numbers = [f"{n} (graded)" if n == graded and len(tries) > 1 else str(n) for n in range(1, len(tries) + 1)]
        cost = "Made-up cost" if attempt.entrant.setup.facts.is_scripted else "Cost"
        self.terminal.table(["Try", "Time", cost, "Tokens", "Ended"], map(_cells, numbers, tries))
        if log := verdict.get("log", "").rstrip():
            say(f"\nThe verifier's log. {explain_canary(log)}".rstrip(), "bold")
            say(log, "dim")
        kept = ("loss", "stopped", "milliseconds", "microdollars", "traffic", "patch_absent")
        each = [{name: getattr(go, name) for name in kept} for go in tries]
        return {**fields, "verdict": attempt.verdict, "tries": each, "graded_try": graded}


def _fields(attempt: Attempt) -> JsonFields:
    run, reason = attempt.entrant.run, (attempt.verdict or {}).get("reason")
    reused = f"reused from {attempt.reused_id}" if attempt.reused_id else ""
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
        "why": "; ".join(filter(None, [reused, REASON_DESCRIPTIONS[reason] if reason else attempt.error])),
    }


def _cells(number: str, go: Try) -> list[object]:
    traffic = go.traffic or {}
    tokens = ", ".join(f"{used:,} {kind.replace('_', ' ')}" for kind, used in traffic.get("usage", {}).items() if used)
    time = "–" if go.milliseconds is None else duration(go.milliseconds / 1000)
    cost = "–" if go.cost is None else format_dollars(go.cost)
    return [number, time, cost, tokens or "–", f"{go.ending}. {traffic.get('last_error', '')}".strip(". ")]
