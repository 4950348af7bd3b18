"""The tools that list a run's attempts, and read one attempt's tests, patch and transcript."""

from typing import Annotated, Literal

from pydantic import Field

from benchmarks.evaluations import run_history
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

_MAX_CHARACTERS_PER_CALL = 30_000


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
    """Lists each attempt on a version, or in an evaluation's run, with its outcome and its cost."""
    if version and evaluation_run:
        raise Refusal(Code.BAD_ARGUMENT, "An evaluation's run is on no frozen version.", "Give one or the other.")
    benchmark = find_benchmark(caller, benchmark_id)
    attempts = attempt_records.list_attempts(caller.member, benchmark)
    is_unfrozen = not version and not Version.objects.frozen(benchmark).exists()
    if evaluation_run or (is_unfrozen and run_history.evaluation_runs(benchmark).exists()):
        attempts = attempts.filter(entrant__run=run_history.get_run(benchmark, evaluation_run))
    else:
        attempts = attempts.filter(task__version=Version.objects.numbered(benchmark, version))
    return paginate(attempts, page, _describe_attempt)


@tool("Run")
def get_attempt(
    caller: Caller,
    benchmark_id: Id,
    attempt_id: Id,
    part: Literal["tests", "patch", "conversation", "transcript", "log"] = "tests",
    offset: Annotated[int, Field(ge=0, description="From `next_offset`, to read on.")] = 0,
    try_number: Annotated[int | None, Field(ge=1, description="From 1. Default: the graded try, or the last.")] = None,
) -> AttemptPart:
    """Returns one part of an attempt: its failed tests, patch, conversation, raw transcript or client's log."""
    attempt = attempt_records.get_attempt(caller.member, find_benchmark(caller, benchmark_id), attempt_id)
    note = ""
    if part == "tests":
        text = _test_results(attempt, try_number)
    elif part == "conversation":
        text = attempt_records.read_conversation(caller.member, attempt, try_number)
    else:
        text = sanitize(attempt_records.read_part(caller.member, attempt, part, try_number))
        if not text:
            note = attempt_records.explain_empty_part(attempt, part)
    end = offset + _MAX_CHARACTERS_PER_CALL
    return AttemptPart(
        attempt=_describe_attempt(attempt),
        text=untrusted(text[offset:end], _MAX_CHARACTERS_PER_CALL),
        next_offset=end if end < len(text) else None,
        tries=_describe_tries(attempt, try_number),
        note=note,
    )


def _test_results(attempt: Attempt, try_number: int | None) -> str:
    """Returns the names of an attempt's failed tests, followed by the end of the verifier's output.

    Refuses if `try_number` names a try that was not graded.
    """
    if try_number and try_number != attempt_records.graded_try_number(attempt):
        raise Refusal(Code.NOT_KEPT, f"Try {try_number} was not graded, so it has no test results.")
    verdict = attempt.verdict or {}
    log = tail(verdict.get("log", "") or attempt.error)
    lines = [*verdict.get("failed_tests", ()), log, explain_canary(log)]
    return "\n".join(line for line in lines if line)


def _describe_tries(attempt: Attempt, requested_try: int | None) -> tuple[TryFacts, ...]:
    graded = attempt_records.graded_try_number(attempt)
    shown = attempt_records.shown_try_number(attempt, requested_try)
    return tuple(
        TryFacts(
            try_number=number,
            ended=attempt_try.ending,
            microdollars=attempt_try.cost,
            is_graded=number == graded,
            is_shown=number == shown,
        )
        for number, attempt_try in enumerate(attempt_records.list_tries(attempt), 1)
    )


def _describe_attempt(attempt: Attempt) -> AttemptFacts:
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
