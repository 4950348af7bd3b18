"""A try that is interrupted keeps what there was of its transcript."""

import signal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from benchmarks.runs.execution.partial_transcripts import Recording
from tests.benchmarks.runs.helpers import SONNET, only_attempts
from tests.support.cli import eventually


def has_saved_piece(cli, try_id):
    pieces = cli.sql("SELECT content FROM runs_transcriptpiece WHERE go_id = ?", try_id)
    return any(b"sleep 100" in content for (content,) in pieces)


def ctrl_c(cli, process):
    process.send_signal(signal.SIGINT)


def cancel(cli, process):
    cli.json("cancel", "calc")


def lose_the_lease(cli, process):
    cli.sql("UPDATE runs_attempt SET state = 'cancelled', epoch = epoch + 1 WHERE id = 1")


def kill(cli, process):
    process.kill()


@pytest.mark.integration
@pytest.mark.parametrize(
    "interrupt", [ctrl_c, *(pytest.param(way, marks=pytest.mark.slow) for way in (cancel, lose_the_lease, kill))]
)
def test_an_interrupted_try_keeps_its_transcript(paid, interrupt):
    cli, _ = paid
    cli.script = ["echo $((6 * 7))nd", "sleep 100"]
    only_attempts(cli, 1)
    with cli.background(*SONNET) as process:
        eventually(lambda: has_saved_piece(cli, try_id=1))
        interrupt(cli, process)
        process.wait(60)
    conversation = cli.json("attempts", "calc", 1, "--show", "conversation")["conversation"]
    assert "42nd" in conversation
    assert "did not finish:\n    sleep 100" in conversation
    assert cli.sql("SELECT loss FROM runs_try") == [("interrupted",)]
    has_pieces_left = bool(cli.sql("SELECT 1 FROM runs_transcriptpiece"))
    assert has_pieces_left == (interrupt is kill)


@pytest.mark.integration
@pytest.mark.slow
def test_a_try_that_a_stopped_worker_hands_back_keeps_its_transcript(paid):
    cli, _ = paid
    cli.script = ["sleep 100"]
    cli.json("key", "anthropic", stdin=cli.env.pop("ANTHROPIC_API_KEY"))
    only_attempts(cli, 1)
    with cli.background(*SONNET) as process:
        eventually(lambda: cli.sql("SELECT 1 FROM runs_try"))
        process.send_signal(signal.SIGINT)
        process.wait(60)
    cli.sql("UPDATE runs_attempt SET state = 'queued' WHERE id = 1")
    with cli.background("worker", FULLBENCH_DRAIN_SECONDS="1") as worker:
        eventually(lambda: has_saved_piece(cli, try_id=2))
        worker.terminate()
        worker.wait(60)
    assert "sleep 100" in cli.json("attempts", "calc", 1, "--show", "transcript", "--try", 2)["transcript"]


@given(st.lists(st.tuples(st.binary(max_size=3), st.lists(st.binary(max_size=5), max_size=3)), max_size=3))
def test_the_pieces_of_a_transcript_make_the_whole(steps):
    recording = Recording()
    written = b""
    for heading, chunks in steps:
        output = recording.start_step(heading)
        for chunk in chunks:
            output.stdout.extend(chunk)
            written += recording.transcript(len(written))
    written += recording.transcript(len(written))
    assert written == b"\n".join(heading + b"".join(chunks) for heading, chunks in steps)
