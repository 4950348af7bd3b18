"""Reads a workspace's attempts, and the transcript, log and patch of each try. Tries are numbered from 1."""

from typing import Literal

from django.db.models import QuerySet, prefetch_related_objects

from benchmarks.models import Benchmark
from benchmarks.runs.models import Attempt, DiscardReason, Loss, Try
from fullbench.error_codes import Code
from fullbench.errors import NextStep, Refusal
from fullbench.host import storage
from fullbench.workspaces.models import Member, Role
from sandboxes import clients
from sandboxes.conversations import transcripts
from sandboxes.conversations.transcripts import Turn

# The files that a try leaves.
Part = Literal["transcript", "log", "patch"]

_DISCARD_REASONS = {
    DiscardReason.WITHHELD: "it held something like a key",
    DiscardReason.TOO_LARGE: "it was over 1 MiB",
}


def list_attempts(member: Member, benchmark: Benchmark) -> QuerySet[Attempt]:
    """Returns the attempts of all of a benchmark's runs, oldest first."""
    member.require(Role.MEMBER, benchmark.workspace_id)
    attempts = Attempt.objects.filter(entrant__run__version__benchmark=benchmark).order_by("pk")
    return attempts.select_related("entrant__setup", "entrant__run__version", "task__revision", "graded")


def get_attempt(member: Member, benchmark: Benchmark, attempt_id: int) -> Attempt:
    if attempt := list_attempts(member, benchmark).filter(pk=attempt_id).first():
        return attempt
    next_step = NextStep(command=f"fullbench attempts {benchmark}")
    raise Refusal(Code.NOT_FOUND, f"{benchmark} has no attempt {attempt_id}.", next_step)


def list_tries(attempt: Attempt) -> list[Try]:
    """Returns an attempt's tries. If the attempt reuses an earlier attempt's verdict, it returns that attempt's tries.

    Repeated calls with the same object do not query the database again.
    """
    original = attempt.reused or attempt
    prefetch_related_objects([original], "tries")
    return list(original.tries.all())


def graded_try_number(attempt: Attempt) -> int | None:
    """Returns the number of the try that was graded, or None if none was."""
    graded_id = (attempt.reused or attempt).graded_id
    return next((number for number, try_ in enumerate(list_tries(attempt), 1) if try_.pk == graded_id), None)


def shown_try_number(attempt: Attempt, requested: int | None) -> int:
    """Returns the number of the try to show: the requested one, or else the graded one, or else the last."""
    return requested or graded_try_number(attempt) or len(list_tries(attempt))


def get_try(attempt: Attempt, number: int | None = None) -> Try:
    """Returns an attempt's try by number, which defaults to the graded or the last one. Refuses if there is none."""
    tries = list_tries(attempt)
    if not 1 <= (number or 1) <= len(tries):
        missing = f"try {number}" if number else "try"
        raise Refusal(Code.NOT_FOUND, f"Attempt {attempt.pk} has had no {missing}.")
    return tries[shown_try_number(attempt, number) - 1]


def read_part(member: Member, attempt: Attempt, part: Part, number: int | None = None) -> bytes:
    """Returns a try's transcript, log or patch, or refuses with the reason why it was not kept.

    For a try that is still running, or whose worker was killed, the transcript is as much as has been saved.
    """
    member.require(Role.MEMBER, attempt.entrant.run.workspace.pk)
    try_ = get_try(attempt, number)
    if digest := getattr(try_, part):
        return storage.get(digest)
    if part == "transcript" and (saved_pieces := b"".join(try_.pieces.values_list("content", flat=True))):
        return saved_pieces
    raise Refusal(Code.NOT_KEPT, _explain_missing_part(try_, part))


def read_turns(member: Member, attempt: Attempt, number: int | None = None) -> list[Turn]:
    """Returns a try's transcript as the turns of a conversation."""
    return parse_turns(attempt, read_part(member, attempt, "transcript", number))


def parse_turns(attempt: Attempt, transcript: bytes) -> list[Turn]:
    """Parses a transcript of one of an attempt's tries into conversation turns. For a control the list is empty."""
    agent = attempt.entrant.setup.facts.agent
    return list(clients.parse_transcript(transcript, agent.client)) if agent else []


def read_conversation(member: Member, attempt: Attempt, number: int | None = None) -> str:
    """Returns a try's transcript as plain text that a person can read."""
    text = transcripts.format_turns(read_turns(member, attempt, number))
    return text or f"{explain_empty_part(attempt, 'transcript')}\n"


def explain_empty_part(attempt: Attempt, part: Part) -> str:
    """Returns the sentence to show in place of a transcript, log or patch that is empty."""
    if part == "patch":
        return "It changed nothing."
    if not attempt.entrant.setup.facts.agent:
        return f"A control runs no agent, so it has no {part}."
    return "It said nothing." if part == "transcript" else "The client logged nothing."


def _explain_missing_part(try_: Try, part: Part) -> str:
    if part == "patch" and try_.patch_absent:
        return f"No patch was kept, since {_DISCARD_REASONS[DiscardReason(try_.patch_absent)]}."
    if try_.loss != Loss.INTERRUPTED:
        return f"No {part} was kept, since the try did not get that far."
    if try_.is_under_way:
        return f"There is no {part} until the try ends."
    return f"No {part} was kept, since the try was interrupted."
