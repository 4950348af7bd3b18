from typing import Annotated, Literal

from pydantic import Field

from benchmarks.evaluations import actions, run_history
from benchmarks.runs.models import Attempt, Version
from benchmarks.runs.results import attempt_records
from benchmarks.tasks.grading.grader import REASON_DESCRIPTIONS, explain_canary
from benchmarks.tools.lookups import VersionNumber, find_benchmark
from fullbench.agent_api.registry import tool
from fullbench.agent_api.tool_types import Id, Listing, PageNumber, Untrusted, paginate, untrusted
from fullbench.error_codes import Code
from fullbench.errors import Refusal
from fullbench.util.text import sanitize, tail
from fullbench.util.values import Value
from fullbench.workspaces.api_tokens import Caller

_PIECE = 30_000


class AttemptFacts(Value):
    attempt_id: int
    run: int
    entrant: str
    task: str
    arm: str
    repetition: int
    outcome: str
    reason: str
    microdollars: int | None
    reused_from: int | None


class TryFacts(Value):
    try_number: int
    ended: str
    microdollars: int | None
    is_graded: bool
    is_shown: bool


class AttemptPart(Value):
    attempt: AttemptFacts
    text: Untrusted
    next_offset: int | None
    tries: tuple[TryFacts, ...]
    note: str = Field(description="Why the text is empty, if it is.")


@tool("Run")
def list_attempts(
    caller: Caller,
    benchmark_id: Id,
    version: VersionNumber = None,
    page: PageNumber = 1,
    evaluation_run: Annotated[Id | None, Field(description="Default: the newest, if nothing is frozen.")] = None,
) -> Listing[AttemptFacts]:
    """Each attempt on a version, or in an evaluation's run, with its outcome and its cost."""
    if version and evaluation_run:
        raise Refusal(Code.BAD_ARGUMENT, "An evaluation's run is on no frozen version.", "Give one or the other.")
    benchmark = find_benchmark(caller, benchmark_id)
    attempts = attempt_records.list_attempts(caller.member, benchmark)
    is_unfrozen = not version and not Version.objects.frozen(benchmark).exists()
    if evaluation_run or (is_unfrozen and run_history.evaluation_runs(benchmark).exists()):
        return paginate(attempts.filter(entrant__run=actions.get_run(benchmark, evaluation_run)), page, _facts)
    return paginate(attempts.filter(task__version=Version.objects.numbered(benchmark, version)), page, _facts)


@tool("Run")
def get_attempt(
    caller: Caller,
    benchmark_id: Id,
    attempt_id: Id,
    part: Literal["tests", "patch", "conversation", "transcript", "log"] = "tests",
    offset: Annotated[int, Field(ge=0, description="From `next_offset`, to read on.")] = 0,
    try_number: Annotated[int | None, Field(ge=1, description="From 1. Default: the graded try, or the last.")] = None,
) -> AttemptPart:
    """What one attempt left: its failed tests, patch, readable conversation, raw transcript or client's log."""
    attempt = attempt_records.get_attempt(caller.member, find_benchmark(caller, benchmark_id), attempt_id)
    if part == "tests":
        if try_number and try_number != attempt_records.graded_try_number(attempt):
            raise Refusal(Code.NOT_KEPT, f"Try {try_number} was not graded, so it has no test results.")
        verdict = attempt.verdict or {}
        log = tail(verdict.get("log", "") or attempt.error)
        text = "\n".join(filter(None, [*verdict.get("failed_tests", ()), log, explain_canary(log)]))
    elif part == "conversation":
        text = attempt_records.read_conversation(caller.member, attempt, try_number)
    else:
        text = sanitize(attempt_records.read_part(caller.member, attempt, part, try_number))
    end = offset + _PIECE
    return AttemptPart(
        attempt=_facts(attempt),
        text=untrusted(text[offset:end], _PIECE),
        next_offset=end if end < len(text) else None,
        tries=_tries(attempt, try_number),
        note=""
        if text or part == "tests" or part == "conversation"
        else attempt_records.explain_empty_part(attempt, part),
    )


def _tries(attempt: Attempt, asked: int | None) -> tuple[TryFacts, ...]:
    graded, shown = attempt_records.graded_try_number(attempt), attempt_records.shown_try_number(attempt, asked)
    return tuple(
        TryFacts(try_number=n, ended=go.ending, microdollars=go.cost, is_graded=n == graded, is_shown=n == shown)
        for n, go in enumerate(attempt_records.list_tries(attempt), 1)
    )


def _facts(attempt: Attempt) -> AttemptFacts:
    return AttemptFacts(
        attempt_id=attempt.pk,
        run=attempt.entrant.run.number,
        entrant=attempt.entrant.setup.facts.name,
        task=attempt.task.ref,
        arm=attempt.arm,
        repetition=attempt.repetition,
        outcome=attempt.outcome or attempt.state,
        reason=REASON_DESCRIPTIONS[attempt.verdict["reason"]] if attempt.verdict else "",
        microdollars=attempt.graded.cost if attempt.graded else None,
        reused_from=attempt.reused_id,
    )
