"""The agent tools that list attempts and show one."""

import pytest

from benchmarks.runs.models import Try
from tests.support import worlds
from tests.support.worlds import MARKUP

CONVERSATION = f"The agent:\n    {MARKUP}\n\nOther output:\n    {MARKUP}\n"


@pytest.fixture
def attempts(world):
    return world.run.attempts().filter(entrant__setup__data__agent__client="claude-code")


@pytest.fixture
def get_attempt(world, attempts, call):
    """A function that asks for one part of the first attempt by Claude Code."""
    attempt_id = attempts.first().pk
    return lambda part, **more: call(
        "get_attempt", benchmark_id=world.benchmark.pk, attempt_id=attempt_id, part=part, **more
    )


def test_an_attempt_gives_its_conversation(get_attempt):
    assert get_attempt("conversation")["text"]["untrusted_text"] == CONVERSATION


def test_each_try_is_listed_and_an_interrupted_one_says_why_it_has_nothing(attempts, get_attempt):
    attempts.first().tries.create(epoch=0, loss="interrupted", attestation={})
    first = get_attempt("conversation", try_number=1)
    assert first["text"]["untrusted_text"] == CONVERSATION
    assert [row["ended"] for row in first["tries"]] == ["by itself", "interrupted"]
    assert [row["is_graded"] for row in first["tries"]] == [True, False]
    assert [row["is_shown"] for row in first["tries"]] == [True, False]
    assert "was interrupted" in get_attempt("conversation", try_number=2)["error"]["message"]
    assert "was not graded" in get_attempt("tests", try_number=2)["error"]["message"]


@pytest.mark.parametrize(
    ("state", "epoch", "ended", "message"),
    [
        ("running", 1, "under way", "There is no transcript until the try ends."),
        ("running", 2, "interrupted", "No transcript was kept, since the try was interrupted."),
        ("queued", 1, "interrupted", "No transcript was kept, since the try was interrupted."),
    ],
)
def test_an_attempt_with_no_transcript_says_why(attempts, get_attempt, state, epoch, ended, message):
    attempts.first().tries.create(epoch=0, loss="interrupted", attestation={})
    Try.objects.update(loss="interrupted", transcript="")
    attempts.update(state=state, epoch=epoch)
    assert get_attempt("conversation")["error"]["message"] == message
    assert get_attempt("tests")["tries"][0]["ended"] == ended


def test_the_attempts_of_an_evaluation_are_listed(people, mirrors, call):
    private = worlds.add_evaluation(people.primary_owner, mirrors)
    benchmark = {"benchmark_id": private.benchmark.pk}
    total = private.run.attempts().count()
    assert call("list_attempts", **benchmark)["total"] == total
    assert call("list_attempts", **benchmark, evaluation_run=1)["total"] == total
    assert call("list_attempts", **benchmark, evaluation_run=2)["error"]["code"] == "not_found"
    assert call("list_attempts", **benchmark, evaluation_run=1, version=1)["error"]["code"] == "bad_argument"
