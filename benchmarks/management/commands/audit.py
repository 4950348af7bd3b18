"""`fullbench audit`, which says how far each valid task can be trusted."""

from typing import Any

from django.core.management.base import CommandParser

from benchmarks.cli.base import BenchmarkCommand, finish_free_validations, shorten, wait_for_jobs
from benchmarks.reports.audit_report import AuditedTask, AuditReport, build_audit_report
from benchmarks.suites.actions import find_suite
from benchmarks.tasks import audits
from benchmarks.tasks.grades import Grade
from benchmarks.tasks.models import Validity
from fullbench.cli.base import JsonFields
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.util.text import format_list, one_line
from fullbench.workspaces.local import local_member
from sandboxes import backends


class Command(BenchmarkCommand):
    help = "Grade each valid task as sound, doubtful or unfair, and say why."
    name_is_optional = True

    def add_arguments(self, parser: CommandParser) -> None:
        super().add_arguments(parser)
        parser.add_argument(
            "--commit", metavar="SHA", action="extend", nargs="+", help="only these, with each wrong fix that passes"
        )

    def act(self, **options: Any) -> JsonFields:
        self.member = local_member()
        if not (suite := find_suite(self.member, options["name"] or "")) or options["commit"]:
            return super().act(**options)
        tasks = []
        for membership in suite.current_members():
            self.benchmark = membership.benchmark
            self.terminal.say(f"\n{self.benchmark}", "bold")
            tasks += [{"benchmark": self.benchmark.name, **each} for each in self.act_on_benchmark(**options)["tasks"]]
        grades = [task["grade"] for task in tasks]
        return {"name": suite.name, "tasks": tasks, "counts": {grade.value: grades.count(grade) for grade in Grade}}

    def act_on_benchmark(self, **options: Any) -> JsonFields:
        finish_free_validations(self.terminal, self.benchmark)
        named = [self.get_task(sha) for sha in options["commit"]] if options["commit"] else None
        for task in named or ():
            if task.validity != Validity.VALID or task.exclusion:
                step = NextStep("See its checks.", f"fullbench validate {self.benchmark} --commit {task}")
                raise Refusal(Code.NOT_VALID, f"{task} is excluded or is not valid, so it has no grade.", step)
        if audits.unaudited_tasks(self.benchmark).exists():
            backends.current_backend()
            wait_for_jobs(self.terminal, "Auditing", audits.audit_tasks(self.member, self.benchmark, named))
        report = build_audit_report(self.member, self.benchmark)
        if named:
            report = AuditReport([audited for audited in report.tasks if audited.task in named])
        self.terminal.table(["Commit", "Subject", "Grade", "Strength"], [_row(audited) for audited in report.tasks])
        for audited in report.tasks:
            self._show_findings(audited, with_survivors=bool(named))
        self.terminal.say(f"\n{report.summary}")
        if report.counts[Grade.UNFAIR] and not self.benchmark.can.be_contributed:
            self.terminal.say("An unfair task stays out of new versions and of evaluations.")
        if not named and any(each.assessment and each.assessment.reasons for each in report.tasks):
            self.terminal.say(f"To edit a spec: fullbench spec {self.benchmark} SHA --file FILE", "dim")
        if not named and any(each.assessment and each.assessment.strength.survivors for each in report.tasks):
            self.terminal.say(f"To see the wrong fixes that pass: fullbench audit {self.benchmark} --commit SHA", "dim")
        return {"tasks": [_fields(audited) for audited in report.tasks], "counts": report.counts}

    def _show_findings(self, audited: AuditedTask, with_survivors: bool) -> None:
        assessment = audited.assessment
        lines = [audited.obstacle] if audited.obstacle else []
        for reason in assessment.reasons if assessment else ():
            lines.append(f"{reason.code}: {one_line(reason.message)} {reason.next_step}")
        for flag in audited.flags:
            lines.append(f"{flag.code}: {flag.message} Attempts: {format_list(list(map(str, flag.attempts)))}.")
        if assessment and with_survivors:
            lines += [
                f"The tests pass the fix {each.description}:\n{each.diff}" for each in assessment.strength.survivors
            ]
        if lines:
            self.terminal.say(f"\n{audited.task}  {shorten(audited.task.commit.subject, 80)}", "bold")
        for line in lines:
            self.terminal.say(f"  {line}")


def _row(audited: AuditedTask) -> tuple[object, ...]:
    assessment = audited.assessment
    subject = shorten(audited.task.commit.subject, 50)
    if not assessment:
        return audited.task, subject, "none", ""
    strength = assessment.strength
    return (
        audited.task,
        subject,
        assessment.grade,
        f"{strength.caught} of {strength.tried}" if strength.tried else "none tried",
    )


def _fields(audited: AuditedTask) -> JsonFields:
    assessment = audited.assessment
    evidence = audited.task.evidence()
    return {
        "sha": audited.task.commit.sha,
        "label": audited.task.commit.label or None,
        "grade": assessment.grade if assessment else None,
        "reasons": [
            {"code": reason.code, "message": reason.message, "next_step": reason.next_step}
            for reason in (assessment.reasons if assessment else ())
        ],
        "strength": {"caught": evidence.strength.caught, "tried": evidence.strength.tried} if evidence else None,
        "survivors": [
            {"description": survivor.description, "diff": survivor.diff}
            for survivor in (evidence.strength.survivors if evidence else ())
        ],
        "flags": [flag.as_json() for flag in audited.flags],
        "problem": audited.obstacle or None,
        "seconds": evidence.seconds if evidence else None,
    }
