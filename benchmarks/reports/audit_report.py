"""The audit of a benchmark: each valid task's grade with its reasons, and the flags that its attempts raise."""

from collections import Counter
from dataclasses import dataclass

from benchmarks.models import Benchmark
from benchmarks.runs.results import run_evidence
from benchmarks.runs.results.task_flags import Flag
from benchmarks.tasks import audits
from benchmarks.tasks.grades import Assessment, Grade
from benchmarks.tasks.models import Task, Validity
from fullbench.util.text import format_count
from fullbench.workspaces.models import Member, Role

_GRAVEST_FIRST = [Grade.UNFAIR, Grade.DOUBTFUL, Grade.SOUND]


@dataclass(frozen=True)
class AuditedTask:
    """A valid task, with its grade or the reason why it has none."""

    task: Task
    assessment: Assessment | None
    flags: list[Flag]
    # Why it has no grade. It is empty if it has one.
    obstacle: str


@dataclass(frozen=True)
class AuditReport:
    """A benchmark's valid tasks that are not excluded, the gravest first."""

    tasks: list[AuditedTask]

    @property
    def counts(self) -> dict[str, int]:
        counts = Counter(each.assessment.grade for each in self.tasks if each.assessment)
        return {grade.value: counts[grade] for grade in Grade}

    @property
    def summary(self) -> str:
        """A sentence with the number of tasks of each grade."""
        if not self.tasks:
            return "No task is valid yet, so there is nothing to audit."
        parts = [f"{count:,} {grade}" for grade, count in self.counts.items()]
        if ungraded := sum(not each.assessment for each in self.tasks):
            parts.append(f"{ungraded:,} with no grade")
        flagged = sum(bool(each.flags) for each in self.tasks)
        flags = f" Attempts raise flags on {format_count(flagged, 'task')}." if flagged else ""
        return f"Of {format_count(len(self.tasks), 'valid task')}: {', '.join(parts)}.{flags}"


def build_audit_report(member: Member, benchmark: Benchmark) -> AuditReport:
    member.require(Role.MEMBER, benchmark.workspace_id)
    flags = run_evidence.flags_by_task(benchmark)
    errors = dict(audits.audit_jobs(benchmark).values_list("validation__task", "error"))
    audited = []
    for task in Task.objects.in_window(benchmark).filter(exclusion=""):
        if task.validity == Validity.VALID:
            assessment = task.assessment()
            obstacle = "" if assessment else _obstacle(task, errors.get(task.pk, ""))
            audited.append(AuditedTask(task, assessment, flags.get(task.pk, []), obstacle))
    return AuditReport(sorted(audited, key=_gravity))


def _obstacle(task: Task, audit_error: str) -> str:
    if not task.evidence():
        return audit_error or "An earlier release validated it, and it has not been audited."
    return "It has no spec yet."


def _gravity(audited: AuditedTask) -> tuple[int, bool]:
    rank = _GRAVEST_FIRST.index(audited.assessment.grade) if audited.assessment else len(_GRAVEST_FIRST)
    return rank, not audited.flags
