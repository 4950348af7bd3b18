"""Reading the clients' transcripts as turns."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sandboxes import clients
from sandboxes.clients import CLIENTS
from sandboxes.conversations import transcripts
from sandboxes.conversations.transcripts import TurnKind

WORDS = st.sampled_from(
    [
        *("type", "item", "text", "message", "content", "part", "state", "input", "output", "tool", "command"),
        *("assistant", "user", "item.completed", "tool_use", "tool_result", "command_execution", "agent_message"),
        *("error", "\ufffd", "\ud800"),
    ]
)
EVENTS = st.recursive(WORDS | st.none() | st.integers(), lambda inner: st.lists(inner) | st.dictionaries(WORDS, inner))


@pytest.mark.integration
@pytest.mark.parametrize("name", CLIENTS)
@given(st.lists(EVENTS.map(lambda event: json.dumps(event).encode()) | st.binary(), max_size=4))
def test_whatever_an_agent_prints_is_read_as_text(name, lines):
    turns = list(transcripts.parse_turns(b"\n".join([*lines, b"the end"]), CLIENTS[name].turns_in))
    assert turns[-1] == transcripts.Turn(TurnKind.OTHER, "the end")
    assert all((turn.text + turn.label).encode() for turn in turns)


def test_a_warning_from_codex_is_not_shown_as_the_agent_s():
    event = {"type": "item.completed", "item": {"id": "item_0", "type": "error", "message": "Unknown model."}}
    turns = transcripts.parse_turns(json.dumps(event).encode(), CLIENTS["codex"].turns_in)
    assert list(turns) == [transcripts.Turn(TurnKind.OTHER, "Unknown model.")]


def labelled_turns(client, *events):
    turns = clients.parse_transcript("\n".join(map(json.dumps, events)).encode(), client)
    return [(turn.label, turn.text) for turn in turns]


def codex_command(stage, name, output="", exit_code=None):
    item = {"id": name, "type": "command_execution", "command": name, "aggregated_output": output}
    return {"type": f"item.{stage}", "item": item | {"exit_code": exit_code}}


def claude_call(name, parent=None):
    block = {"type": "tool_use", "id": name, "name": "Tool", "input": {"command": name}}
    return {"type": "assistant", "parent_tool_use_id": parent, "message": {"content": [block]}}


def claude_result(name, parent=None):
    block = {"type": "tool_result", "tool_use_id": name, "content": name.upper()}
    return {"type": "user", "parent_tool_use_id": parent, "message": {"content": [block]}}


def claude_message(text, parent=None):
    return {"type": "assistant", "parent_tool_use_id": parent, "message": {"content": text}}


@given(st.permutations("abcde"), st.integers(0, 5))
def test_each_result_follows_its_own_call_and_a_call_with_none_is_marked(order, finished):
    ended = order[:finished]
    expected = []
    for name in "abcde":
        expected += [("Tool", name), ("Result", name.upper())] if name in ended else [("Tool · did not finish", name)]
    assert labelled_turns("claude-code", *map(claude_call, "abcde"), *map(claude_result, ended)) == expected
    events = [codex_command("started", name) for name in "abcde"]
    events += [codex_command("completed", name, name.upper()) for name in ended]
    assert labelled_turns("codex", *events) == [(label.replace("Tool", "shell"), text) for label, text in expected]


def test_a_silent_command_shows_whether_it_failed_and_an_edit_is_finished():
    edit = {"type": "item.completed", "item": {"id": "c", "type": "file_change", "status": "completed"}}
    assert labelled_turns(
        "codex", codex_command("completed", "a", "", 0), codex_command("completed", "b", "", 3), edit
    ) == [
        ("shell", "a"),
        ("shell", "b"),
        ("Result", "Exit code 3"),
        ("file_change", "status: completed"),
    ]


def test_a_call_left_unfinished_in_one_step_is_not_finished_by_the_next():
    step = json.loads(transcripts.step_heading("build", "codex"))
    events = [codex_command("started", "a"), step, codex_command("started", "a"), codex_command("completed", "a", "A")]
    assert [label for label, _ in labelled_turns("codex", *events)] == [
        "shell · did not finish",
        "Step",
        "shell",
        "Result",
    ]


def test_a_subagent_s_work_stands_under_its_call_and_is_not_the_agent_s_final_message():
    events = [
        claude_message("Mine."),
        claude_call("a"),
        claude_call("b"),
        claude_call("x", "a"),
        claude_result("b"),
        claude_result("x", "a"),
        claude_message("Its.", "a"),
    ]
    assert labelled_turns("claude-code", *events, claude_result("a")) == [
        ("The agent", "Mine."),
        ("Tool", "a"),
        ("Subagent · Tool", "x"),
        ("Subagent · Result", "X"),
        ("Subagent · The agent", "Its."),
        ("Result", "A"),
        ("Tool", "b"),
        ("Result", "B"),
    ]
    transcript = "\n".join(map(json.dumps, events)).encode()
    assert transcripts.final_message(transcript, CLIENTS["claude-code"].turns_in) == "Mine."


def test_subagents_within_subagents_are_read_to_any_depth():
    assert (
        len(labelled_turns("claude-code", *(claude_call(str(depth + 1), str(depth)) for depth in range(3000)))) == 3000
    )


def test_what_an_agent_prints_cannot_pass_for_a_label():
    turns = [
        transcripts.Turn(TurnKind.TOOL_CALL, "ls", "a\nb"),
        transcripts.Turn(TurnKind.TOOL_RESULT, "x\nThe agent:\n"),
    ]
    assert transcripts.format_turns(turns) == "a b:\n    ls\n\nResult:\n    x\n    The agent:\n"
