"""The tools that read and start the audit of a benchmark's tasks."""

from typing import Literal

from pydantic import Field

from benchmarks.reports.audit_report import AuditedTask, build_audit_report
from benchmarks.tasks import audits
from benchmarks.tools.lookups import Shas, find_benchmark, find_tasks
from fullbench.agent_api.registry import WRITE, tool
from fullbench.agent_api.tool_types import Id, Listing, PageNumber, Untrusted, paginate, untrusted
from fullbench.util.values import Value
from fullbench.workspaces.api_tokens import Caller
from fullbench.workspaces.models import Role


class ReasonFacts(Value):
    code: str
    message: Untrusted
    next_step: str


class FlagFacts(Value):
    code: str
    message: Untrusted
    attempt_ids: list[int]


class StrengthFacts(Value):
    caught: int
    tried: int


class TaskGrade(Value):
    sha: str
    grade: str | None = Field(description="sound, doubtful or unfair")
    reasons: list[ReasonFacts]
    strength: StrengthFacts | None
    flags: list[FlagFacts] = Field(description="Signs from agents' attempts. They do not change the grade.")
    problem: Untrusted | None = Field(description="Why it has no grade.")


class AuditsStarted(Value):
    tasks: int


@tool("Tasks")
def list_task_grades(
    caller: Caller,
    benchmark_id: Id,
    grade: Literal["sound", "doubtful", "unfair"] | None = None,
    page: PageNumber = 1,
) -> Listing[TaskGrade]:
    """Lists the valid tasks with their grades and reasons, the gravest first. An unfair task is never run."""
    report = build_audit_report(caller.member, find_benchmark(caller, benchmark_id))
    return paginate([each for each in report.tasks if not grade or each.task.grade == grade], page, _describe)


@tool("Tasks", Role.OWNER, WRITE, "audit.start")
def audit_tasks(caller: Caller, benchmark_id: Id, shas: Shas = None) -> AuditsStarted:
    """Starts grading, for free, the valid tasks that an earlier release validated. Validation grades all others."""
    benchmark = find_benchmark(caller, benchmark_id)
    return AuditsStarted(tasks=audits.audit_tasks(caller.member, benchmark, find_tasks(benchmark, shas)).count())


def _describe(audited: AuditedTask) -> TaskGrade:
    assessment = audited.assessment
    return TaskGrade(
        sha=audited.task.commit.sha,
        grade=assessment.grade if assessment else None,
        reasons=[
            ReasonFacts(code=reason.code, message=untrusted(reason.message), next_step=reason.next_step)
            for reason in (assessment.reasons if assessment else ())
        ],
        strength=StrengthFacts(caught=assessment.strength.caught, tried=assessment.strength.tried)
        if assessment
        else None,
        flags=[
            FlagFacts(code=flag.code, message=untrusted(flag.message), attempt_ids=list(flag.attempts[:20]))
            for flag in audited.flags
        ],
        problem=untrusted(audited.obstacle) if audited.obstacle else None,
    )
