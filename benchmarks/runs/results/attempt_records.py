"""What a workspace can read of its own attempts."""

from typing import Literal

from django.db.models import QuerySet, prefetch_related_objects

from benchmarks.models import Benchmark
from benchmarks.runs.models import Attempt, Run, Try
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.host import storage
from fullbench.jobs.models import JobState
from fullbench.workspaces.models import Member, Role
from sandboxes import clients
from sandboxes.clients import transcripts
from sandboxes.clients.transcripts import Turn

Part = Literal["transcript", "log", "patch"]

_ABSENT = {"withheld": "held something like a key", "too_large": "was over 1 MiB"}


def list_attempts(member: Member, benchmark: Benchmark) -> QuerySet[Attempt]:
    member.require(Role.MEMBER, benchmark.workspace_id)
    attempts = Attempt.objects.filter(entrant__run__version__benchmark=benchmark).order_by("pk")
    return attempts.select_related("entrant__setup", "entrant__run__version", "task__revision", "graded")


def get_attempt(member: Member, benchmark: Benchmark, number: int) -> Attempt:
    if attempt := list_attempts(member, benchmark).filter(pk=number).first():
        return attempt
    raise Refusal(
        Code.NOT_FOUND, f"{benchmark} has no attempt {number}.", NextStep(command=f"fullbench attempts {benchmark}")
    )


def last_error(run: Run) -> str:
    """Of the attempts that gave no result. Empty if there are none."""
    failed = run.attempts().filter(state=JobState.FAILED).last()
    return failed.error if failed else ""


def list_tries(attempt: Attempt) -> list[Try]:
    """They are fetched once for each object."""
    prefetch_related_objects([own := attempt.reused or attempt], "tries")
    return list(own.tries.all())


def graded_try_number(attempt: Attempt) -> int | None:
    """Its number, from 1."""
    graded = (attempt.reused or attempt).graded_id
    return next((number for number, go in enumerate(list_tries(attempt), 1) if go.pk == graded), None)


def shown_try_number(attempt: Attempt, asked: int | None) -> int:
    """The number that was asked for; otherwise that of the try that was graded, or of the last."""
    return asked or graded_try_number(attempt) or len(list_tries(attempt))


def get_try(attempt: Attempt, number: int | None = None) -> Try:
    tries = list_tries(attempt)
    if not 1 <= (number or 1) <= len(tries):
        raise Refusal(Code.NOT_FOUND, f"Attempt {attempt.pk} has had no try{f' {number}' if number else ''}.")
    return tries[shown_try_number(attempt, number) - 1]


def read_part(member: Member, attempt: Attempt, part: Part, number: int | None = None) -> bytes:
    member.require(Role.MEMBER, attempt.entrant.run.workspace.pk)
    go = get_try(attempt, number)
    if digest := getattr(go, part):
        return storage.get(digest)
    if part == "transcript" and (so_far := b"".join(go.pieces.values_list("content", flat=True))):
        return so_far
    if part == "patch" and go.patch_absent:
        why = f"it {_ABSENT[go.patch_absent]}"
    elif go.loss != "interrupted":
        why = "the try did not get that far"
    elif go.is_under_way:
        raise Refusal(Code.NOT_KEPT, f"There is no {part} until the try ends.")
    else:
        why = "the try was interrupted"
    raise Refusal(Code.NOT_KEPT, f"No {part} was kept, since {why}.")


def read_turns(member: Member, attempt: Attempt, number: int | None = None) -> list[Turn]:
    return parse_turns(attempt, read_part(member, attempt, "transcript", number))


def parse_turns(attempt: Attempt, transcript: bytes) -> list[Turn]:
    """One of its transcripts, as a person reads it. A control has none."""
    agent = attempt.entrant.setup.facts.agent
    return list(clients.parse_transcript(transcript, agent.client)) if agent else []


def read_conversation(member: Member, attempt: Attempt, number: int | None = None) -> str:
    return (
        transcripts.format_turns(read_turns(member, attempt, number))
        or f"{explain_empty_part(attempt, 'transcript')}\n"
    )


def explain_empty_part(attempt: Attempt, part: Part) -> str:
    if part == "patch":
        return "It changed nothing."
    if not attempt.entrant.setup.facts.agent:
        return f"A control runs no agent, so it has no {part}."
    return "It said nothing." if part == "transcript" else "The client logged nothing."
